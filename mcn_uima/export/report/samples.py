"""The page's random samples: of notes to read, and of mentions to judge.

Both go by a hash of names, so a run always gives the same sample, in whatever order it is read.
"""

import heapq
import math
from collections import Counter, defaultdict

from mcn_uima.export.report.entries import AnswerGroup, Example, Mark, Note
from mcn_uima.text.terms import text_hash

_MAX_SIZE = 24_000_000
"""The most characters in the notes: more than a page has room for, even when compressed."""
_MAX_NOTE_SIZE = 2_000_000
_MARK_SIZE = 30
_MENTIONS = 400


class NoteSample:
    """Keeps notes in the order of a hash of their names, for as long as there is room."""

    def __init__(self) -> None:
        self.total = 0
        """The number of notes that were offered."""
        self._size = 0
        self._heap: list[tuple[int, int, Note]] = []

    def add(self, note: Note) -> None:
        self.total += 1
        if _size(note) <= _MAX_NOTE_SIZE:
            rank = text_hash(ascii((note.document, note.view)))
            heapq.heappush(self._heap, (rank, self.total, note))
            self._size += _size(note)
        while self._size > _MAX_SIZE:
            self._size -= _size(heapq.heappop(self._heap)[-1])

    def notes(self) -> list[Note]:
        return [note for *_, note in sorted(self._heap, reverse=True)]


def _size(note: Note) -> int:
    return len(note.text) + _MARK_SIZE * len(note.marks)


class MentionSample:
    """A sample, stratified by outcome, of the mentions with a concept before or after the run."""

    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        """The number of such mentions with each outcome."""
        self._heaps: dict[str, list[tuple[int, int, Example, AnswerGroup]]] = defaultdict(list)

    def add(self, note: Note, mark: Mark) -> None:
        answer = mark.group.answer
        if not (answer.before or answer.after):
            return
        self.totals[answer.outcome] += 1
        heap = self._heaps[answer.outcome]
        rank = text_hash(f"{note.document} {note.key} {mark.begin} {mark.end} {mark.group.case[1]}")
        if len(heap) < _MENTIONS or rank > heap[0][0]:
            push = heapq.heappush if len(heap) < _MENTIONS else heapq.heappushpop
            push(heap, (rank, self.totals[answer.outcome], note.example(mark), mark.group))

    def mentions(self) -> list[tuple[Example, AnswerGroup]]:
        """The sample, in an order in which a reviewer can stop anywhere.

        Each outcome's share goes by the square root of its size, so that rare ones get enough.
        """
        drawn = [
            (place / math.sqrt(self.totals[outcome]), rank, example, group)
            for outcome, heap in self._heaps.items()
            for place, (rank, _, example, group) in enumerate(sorted(heap, reverse=True))
        ]
        drawn.sort(key=lambda each: each[:2])
        return [(example, group) for _, _, example, group in drawn[:_MENTIONS]]
