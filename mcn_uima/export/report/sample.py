"""The notes that are kept for the review page: all of them, or else a random sample."""

import heapq
from typing import NamedTuple

from mcn_uima.export.report.entries import AnswerGroup
from mcn_uima.text.spelling import text_hash

_MAX_SIZE = 24_000_000
"""In characters. That is more than a page has room for, even when compressed."""
_MAX_NOTE_SIZE = 2_000_000
_MARK_SIZE = 30


class Note(NamedTuple):
    """The text of one view of a document, with its mentions."""

    document: str
    view: str | None
    text: str
    key: str
    """See `note_key`."""
    marks: list[tuple[int, int, AnswerGroup]]
    """Each mention's offsets in code points, and its group."""

    @property
    def size(self) -> int:
        return len(self.text) + _MARK_SIZE * len(self.marks)


class NoteSample:
    """Keeps notes in the order of a hash of their names, for as long as there is room."""

    def __init__(self) -> None:
        self.total = 0
        """The number of notes that were offered."""
        self._size = 0
        self._heap: list[tuple[int, int, Note]] = []

    def add(self, note: Note) -> None:
        self.total += 1
        if note.size <= _MAX_NOTE_SIZE:
            rank = text_hash(ascii((note.document, note.view)))
            heapq.heappush(self._heap, (rank, self.total, note))
            self._size += note.size
        while self._size > _MAX_SIZE:
            self._size -= heapq.heappop(self._heap)[-1].size

    def notes(self) -> list[Note]:
        return [note for *_, note in sorted(self._heap, reverse=True)]
