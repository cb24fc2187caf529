"""Joins the rows of a mention table with the text of their documents."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.export.report.rows import MentionRow
from mcn_uima.files.documents import open_document
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import UMLS_CONCEPT
from mcn_uima.uima.document import MentionFault
from mcn_uima.uima.xmi import Xmi, get_feature, offset

_FAULTY = str(Outcome.FAULTY)


class View(NamedTuple):
    """One view of a document, with the table's rows for its mentions."""

    name: str | None
    text: str
    has_plain_offsets: bool
    """Whether UIMA's offsets, which count UTF-16 units, also count this text's code points."""
    mentions: list[tuple[MentionRow, int, int]]
    """Each row, with its offsets in code points."""


def read_xmi(folder: Path, document: str) -> Xmi:
    if Path(document).is_absolute() or ".." in Path(document).parts:
        raise DocumentError("is not below the folder of documents.")
    with open_document(folder / document) as file:
        return Xmi(file.read())


def locate_mentions(xmi: Xmi, rows: Sequence[MentionRow]) -> list[View]:
    """Find each row's mention in the document, leaving out faulty mentions.

    Raises `DocumentError` if any other row does not match a mention.
    """
    views: dict[str, View] = {}
    for row in rows:
        if row.outcome != _FAULTY:
            try:
                _locate(xmi, row, views)
            except MentionFault as fault:
                raise DocumentError(
                    f"mention {row.mention_id} {fault} Is the table from another run?"
                ) from None
    return list(views.values())


def _locate(xmi: Xmi, row: MentionRow, views: dict[str, View]) -> None:
    sofa_id, begin, end = _sofa_of(xmi, row), row.begin, row.end
    view = views.get(sofa_id)
    # Most mentions need no conversion of their offsets, which would double the time taken here.
    if not (view and view.has_plain_offsets and 0 <= begin < end <= len(view.text)):
        mention = xmi.mention(sofa_id, begin, end, None)
        text, begin, end = mention.document or "", mention.begin or 0, mention.end or 0
        view = view or View(row.view, text, len(text.encode("utf-16-le")) == 2 * len(text), [])
        views[sofa_id] = view
    if row.text and squeeze(row.text) != squeeze(view.text[begin:end]):
        raise MentionFault("has a different text in the table.")
    view.mentions.append((row, begin, end))


def _sofa_of(xmi: Xmi, row: MentionRow) -> str:
    """The sofa id of the element that has the row's id, view and offsets."""
    for element in xmi.find(row.mention_id):
        sofa_id = element.get(b"sofa", "")  # lxml looks up names faster as bytes
        # Comparing the usual spelling of the numbers first is much faster than parsing them.
        is_usual = element.get(b"begin") == str(row.begin) and element.get(b"end") == str(row.end)
        if is_usual or (offset(element, "begin"), offset(element, "end")) == (row.begin, row.end):
            view_name = xmi.view_names.get(sofa_id, "")
            if view_name == row.view or squeeze(view_name) == squeeze(row.view or ""):
                return sofa_id
    raise MentionFault("is not where the table has it.")


def concept_names(xmi: Xmi) -> Iterator[tuple[str, str]]:
    """The ids and names of the document's cTAKES concepts, for those that have a name."""
    for element in xmi.select([UMLS_CONCEPT]):
        if name := get_feature(element, "preferredText"):
            yield get_feature(element, "cui") or get_feature(element, "code"), name
