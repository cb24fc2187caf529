"""Joins the rows of a mention table with the text of their documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import open_document
from mcn_uima.pipeline.policy import LEFT_ALONE, Outcome
from mcn_uima.tables.read import read_table
from mcn_uima.tables.rows import TEXT, Row
from mcn_uima.text import squeeze
from mcn_uima.uima.document import MentionFault
from mcn_uima.uima.xmi import Xmi, offset

_SNIPPET_CONTEXT = 80
_OUTCOMES = frozenset(Outcome)

Snippet = tuple[str, str, str, str]
"""A mention in context: its document's name, the text before it, its text, and the text after."""


@dataclass
class Note:
    """The text of one view of a document, with the table's rows for its mentions."""

    document: str
    view: str | None
    utf16: bytes = field(repr=False)
    """The text as UTF-16, because offsets count UTF-16 units, both in UIMA and in a browser."""
    rows: list[Row] = field(default_factory=list, repr=False)
    """Each row has a `text`, taken from the document."""

    def __len__(self) -> int:
        return len(self.utf16) // 2

    def between(self, begin: int, end: int) -> str:
        return self.utf16[2 * max(begin, 0) : 2 * end].decode("utf-16-le", "ignore")

    def snippet(self, row: Row) -> Snippet:
        begin, end = row["begin"], row["end"]
        before, after = (
            self.between(begin - _SNIPPET_CONTEXT, begin),
            self.between(end, end + _SNIPPET_CONTEXT),
        )
        if begin > _SNIPPET_CONTEXT:
            before = "…" + before.split(" ", 1)[-1]
        if end + _SNIPPET_CONTEXT < len(self):
            after = after.rsplit(" ", 1)[0] + "…"
        return self.document, before, row[TEXT], after


def rows_by_document(tables: Sequence[Path]) -> Iterator[tuple[str, list[Row]]]:
    """Yield each document's name and rows. A document's rows must be adjacent in one table."""
    seen: set[str] = set()
    for table in tables:
        for document, group in groupby(read_table(table), itemgetter("document")):
            rows = list(group)
            if not (document and all(map(_is_valid, rows))):
                raise McnError(
                    f"{table}: a row's document, outcome or probability is not as it was written."
                )
            if document in seen:
                raise McnError(
                    f"{table}: has a second group of rows for {document}. Give the tables of "
                    "one run, each once, with their rows in the order they were written."
                )
            seen.add(document)
            yield document, rows


def _is_valid(row: Row) -> bool:
    if row["outcome"] in LEFT_ALONE:
        return row["concept_id"] is row["probability"] is None
    scored = isinstance(row["probability"], int | float) and 0 <= row["probability"] <= 1
    return scored and row["outcome"] in _OUTCOMES


def read_notes(folder: Path, document: str, rows: Sequence[Row]) -> list[Note]:
    """Read a note for each view of a document, leaving out faulty mentions.

    Raises `DocumentError` if any other row does not match a mention in the document.
    """
    if Path(document).is_absolute() or ".." in Path(document).parts:
        raise DocumentError("is not below the folder of documents.")
    with open_document(folder / document) as file:
        xmi = Xmi(file.read())
    notes: dict[str | None, Note] = {}
    for row in rows:
        if row["outcome"] != Outcome.FAULTY:
            text, view_text = _texts(xmi, row)
            if (view := row["view"]) not in notes:
                notes[view] = Note(document, view, view_text.encode("utf-16-le"))
            notes[view].rows.append(row | {TEXT: text})
    return list(notes.values())


def _texts(xmi: Xmi, row: Row) -> tuple[str, str]:
    """The text of a row's mention, and the whole text of its view."""
    location = squeeze(row["view"] or ""), row["begin"], row["end"]
    try:
        for element in xmi.find(row["mention_id"]):
            view = squeeze(xmi.view_names.get(element.get("sofa"), ""))
            if (view, offset(element, "begin"), offset(element, "end")) == location:
                text, view_text = xmi.covered_text(element, row["begin"], row["end"])
                if squeeze(row.get(TEXT) or text) != squeeze(text):
                    raise MentionFault("has a different text in the table.")
                return squeeze(text), view_text
        raise MentionFault("is not where the table has it.")
    except MentionFault as fault:
        raise DocumentError(
            f"mention {row['mention_id']} {fault} Is the table from another run?"
        ) from None
