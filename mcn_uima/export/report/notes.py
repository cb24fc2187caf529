"""A table's rows, joined with the text of their documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import open_document
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.read import read_table
from mcn_uima.tables.rows import TEXT, Row
from mcn_uima.text import squeeze
from mcn_uima.uima.document import MentionFault
from mcn_uima.uima.xmi import Xmi, offset

_CONTEXT = 80
_OUTCOMES = frozenset(Outcome)
_LEFT_ALONE = {Outcome.NOT_COVERED, Outcome.KEPT, Outcome.FAULTY}

Snippet = tuple[str, str, str, str]
"""A document's name, and the text before a mention, of it and after it."""


@dataclass
class Note:
    """One view of a document."""

    document: str
    view: str | None
    units: bytes = field(repr=False)
    """Its text in UTF-16, which is what offsets count, here and in a browser."""
    rows: list[Row] = field(default_factory=list, repr=False)
    """Each has its `text`."""

    def __len__(self) -> int:
        return len(self.units) // 2

    def between(self, begin: int, end: int) -> str:
        return self.units[2 * max(begin, 0) : 2 * end].decode("utf-16-le", "ignore")

    def snippet(self, row: Row) -> Snippet:
        begin, end = row["begin"], row["end"]
        before, after = self.between(begin - _CONTEXT, begin), self.between(end, end + _CONTEXT)
        if begin > _CONTEXT:
            before = "…" + before.split(" ", 1)[-1]
        if end + _CONTEXT < len(self):
            after = after.rsplit(" ", 1)[0] + "…"
        return self.document, before, row[TEXT], after


def rows_by_document(tables: Sequence[Path]) -> Iterator[tuple[str, list[Row]]]:
    seen: set[str] = set()
    for table in tables:
        for document, group in groupby(read_table(table), itemgetter("document")):
            rows = list(group)
            if not (document and all(map(_is_sound, rows))):
                raise McnError(
                    f"{table}: a row's document, outcome or probability is not as it was written."
                )
            if document in seen:
                raise McnError(
                    f"{table}: has rows of {document} after those were read. Give the tables of "
                    "one run, each once, with their rows in the order they were written."
                )
            seen.add(document)
            yield document, rows


def _is_sound(row: Row) -> bool:
    if row["outcome"] in _LEFT_ALONE:
        return row["concept_id"] is row["probability"] is None
    scored = isinstance(row["probability"], int | float) and 0 <= row["probability"] <= 1
    return scored and row["outcome"] in _OUTCOMES


def read_notes(folder: Path, document: str, rows: Sequence[Row]) -> list[Note]:
    """Without the faulty mentions. Raises `DocumentError` unless the file has all the others."""
    if Path(document).is_absolute() or ".." in Path(document).parts:
        raise DocumentError("is not below the folder of documents.")
    with open_document(folder / document) as file:
        xmi = Xmi(file.read())
    notes: dict[str | None, Note] = {}
    for row in rows:
        if row["outcome"] != Outcome.FAULTY:
            text, whole = _texts(xmi, row)
            if (view := row["view"]) not in notes:
                notes[view] = Note(document, view, whole.encode("utf-16-le"))
            notes[view].rows.append(row | {TEXT: text})
    return list(notes.values())


def _texts(xmi: Xmi, row: Row) -> tuple[str, str]:
    """The mention's, and its view's."""
    place = squeeze(row["view"] or ""), row["begin"], row["end"]
    try:
        for element in xmi.find(row["mention_id"]):
            view = squeeze(xmi.view_names.get(element.get("sofa"), ""))
            if (view, offset(element, "begin"), offset(element, "end")) == place:
                text, whole = xmi.covered_text(element, row["begin"], row["end"])
                if squeeze(row.get(TEXT) or text) != squeeze(text):
                    raise MentionFault("has another text than in the table.")
                return squeeze(text), whole
        raise MentionFault("is not where the table has it.")
    except MentionFault as fault:
        raise DocumentError(f"mention {row['mention_id']} {fault} Is it of another run?") from None
