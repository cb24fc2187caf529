"""Labels that point into a note in another file: n2c2 2019's `.norm` and ShARe's pipe files."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import LabelledMention, digest_of, gold_ids
from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import Mention
from mcn_uima.text import counted, squeeze

log = logging.getLogger(__name__)

_ROW = re.compile(
    r"(?:(?P<note>[^|]+)\|\|(?P<type>[^|]+)|[^|]+)\|\|(?P<id>[^|]*)"
    r"(?P<offsets>(?:\|\| *[0-9]+ *\|\| *[0-9]+ *)+)\|*\s*"
)


class _Row(NamedTuple):
    line: int
    mention_class: str | None
    label: str
    spans: list[tuple[int, int]]


def is_pipes(head: list[str]) -> bool:
    return any(map(_ROW.fullmatch, head))


def read_pipes(file: TextFile, note: Callable[[str, Path], str]) -> Iterator[LabelledMention]:
    for name, rows in _rows_by_note(file).items():
        text = _aligned(note(name, file.parts[0]), rows)
        digest = digest_of(text)
        for row in rows:
            if not all(begin < end <= len(text) for begin, end in row.spans):
                raise McnError(
                    f"line {row.line}: has offsets that are empty, or past the end of {name}, "
                    f"which has {counted(len(text), 'character')}."
                )
            words = squeeze(" ".join(text[begin:end] for begin, end in row.spans))
            if not words:
                raise McnError(f"line {row.line}: covers no text in {name}.")
            mention = Mention(words, row.mention_class, text)
            yield LabelledMention(
                mention, gold_ids(row.label), str(file), f"line {row.line}", name, digest
            )
        if _misaligned(text, rows) > len(rows) / 4:
            log.warning("%s: many offsets fall inside words. Is %s the right text?", file, name)


def _rows_by_note(file: TextFile) -> dict[str, list[_Row]]:
    own_note = f"{Path(file.name).stem.removesuffix('.txt')}.txt"
    rows: dict[str, list[_Row]] = {}
    for number, line in enumerate(file.lines(), 1):
        if not (match := _ROW.fullmatch(line)):
            if line.strip():
                raise McnError(
                    f"line {number}: is neither id||CUI||start||end nor "
                    "note||type||CUI||start||end."
                )
            continue
        offsets = list(map(int, re.findall("[0-9]+", match["offsets"])))
        spans = sorted(zip(offsets[::2], offsets[1::2], strict=True))
        row = _Row(number, match["type"], match["id"], spans)
        rows.setdefault(Path((match["note"] or own_note).strip()).name, []).append(row)
    return rows


def _aligned(text: str, rows: list[_Row]) -> str:
    """The note with the line ends that the offsets count, which a copy may have changed."""
    unix = text.replace("\r\n", "\n")
    return min(text, unix, unix.replace("\n", "\r\n"), key=lambda own: _misaligned(own, rows))


def _misaligned(text: str, rows: list[_Row]) -> int:
    def is_whole(begin: int, end: int) -> bool:
        cuts = (text[at - 1 : at + 1] for at in (begin, end))
        in_word = any(len(pair) == 2 and pair.isalpha() for pair in cuts)
        return not in_word and len(text[begin:end].strip()) == end - begin

    return sum(not all(is_whole(*span) for span in row.spans) for row in rows)
