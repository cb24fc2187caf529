"""Reader for pipe-delimited labels: n2c2 2019's `.norm` files, and ShARe's."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from mcn_uima.corpora.labelled import LabelledMention, gold_ids
from mcn_uima.corpora.standoff import SpanLabel, locate_labels, parse_spans
from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile

_ROW = re.compile(
    r"(?:(?P<note>[^|]+)\|\|(?P<type>[^|]+)|[^|]+)\|\|(?P<id>[^|]*)"
    r"(?P<offsets>(?:\|\| *[0-9]+ *\|\| *[0-9]+ *)+)\|*\s*"
)


def is_pipes(head: list[str]) -> bool:
    return any(map(_ROW.fullmatch, head))


def read_pipes(file: TextFile, read_note: Callable[[str, Path], str]) -> Iterator[LabelledMention]:
    for name, labels in _labels_by_note(file).items():
        yield from locate_labels(labels, str(file), name, read_note(name, file.parts[0]))


def _labels_by_note(file: TextFile) -> dict[str, list[SpanLabel]]:
    default_note = f"{Path(file.name).stem.removesuffix('.txt')}.txt"
    labels: dict[str, list[SpanLabel]] = {}
    for number, line in enumerate(file.lines(), 1):
        if not (match := _ROW.fullmatch(line)):
            if line.strip():
                raise McnError(
                    f"line {number}: is neither id||CUI||start||end nor "
                    "note||type||CUI||start||end."
                )
            continue
        spans = parse_spans(match["offsets"])
        label = SpanLabel(f"line {number}", spans, match["type"], gold_ids(match["id"]))
        labels.setdefault(Path((match["note"] or default_note).strip()).name, []).append(label)
    return labels
