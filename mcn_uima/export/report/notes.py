"""Reads the text of a document, and finds the mention table's rows in it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import DocumentError
from mcn_uima.files.documents import read_unzipped
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import UMLS_CONCEPT
from mcn_uima.uima.document import MentionFault
from mcn_uima.uima.xmi import Xmi, get_feature, offset

Location = tuple[int, str, str | None, int, int, str | None]
"""A row's index among its document's, and its mention id, view, offsets and optional text."""


class View(NamedTuple):
    """One view of a document, with its mentions."""

    name: str | None
    text: str
    has_plain_offsets: bool
    """Whether UIMA's offsets, which count UTF-16 units, also count this text's code points."""
    mentions: list[tuple[int, int, int]]
    """For each mention, the index of its row and its offsets in code points."""


class DocumentText(NamedTuple):
    """What the review page takes from a document."""

    views: list[View]
    concept_names: dict[str, str]
    concept_codes: dict[str, set[str]]
    """For each CUI that has no name, its source codes, such as "SNOMED 39937001"."""


def read_document(folder: Path, name: str, locations: Sequence[Location]) -> DocumentText:
    """Raises `DocumentError` if any location does not match a mention."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise DocumentError("is not below the folder of documents.")
    xmi = Xmi(read_unzipped(folder / name))
    views: dict[str, View] = {}
    for location in locations:
        try:
            _locate(xmi, location, views)
        except MentionFault as fault:
            raise DocumentError(
                f"mention {location[1]} {fault} Is the table from another run?"
            ) from None
    return DocumentText(list(views.values()), *_names_and_codes(xmi))


def _locate(xmi: Xmi, location: Location, views: dict[str, View]) -> None:
    """Add a mention to its view. `views` are by the ids of their sofas."""
    index, mention_id, view_name, begin, end, expected_text = location
    sofa_id = _sofa_of(xmi, mention_id, view_name or "", begin, end)
    view = views.get(sofa_id)
    # Most mentions need no conversion of their offsets, which would double the time taken here.
    if not (view and view.has_plain_offsets and 0 <= begin < end <= len(view.text)):
        mention = xmi.mention(sofa_id, begin, end, None)
        text, begin, end = mention.document or "", mention.begin or 0, mention.end or 0
        view = view or View(view_name, text, len(text.encode("utf-16-le")) == 2 * len(text), [])
        views[sofa_id] = view
    if expected_text and squeeze(expected_text) != squeeze(view.text[begin:end]):
        raise MentionFault("has a different text in the table.")
    view.mentions.append((index, begin, end))


def _sofa_of(xmi: Xmi, mention_id: str, view_name: str, begin: int, end: int) -> str:
    """The sofa id of the element that has this id, view and offsets."""
    for element in xmi.find(mention_id):
        if offset(element, "begin") == begin and offset(element, "end") == end:
            actual_name = xmi.view_names.get(sofa_id := element.get("sofa", ""), "")
            if actual_name == view_name or squeeze(actual_name) == squeeze(view_name):
                return sofa_id
    raise MentionFault("is not where the table has it.")


def _names_and_codes(xmi: Xmi) -> tuple[dict[str, str], dict[str, set[str]]]:
    """The names of the document's cTAKES concepts, and the codes of those that have none."""
    names, codes = dict[str, str](), dict[str, set[str]]()
    for element in xmi.select([UMLS_CONCEPT]):
        cui, code = get_feature(element, "cui"), get_feature(element, "code")
        if name := get_feature(element, "preferredText"):
            names[cui or code] = name
        elif cui and code:
            codes.setdefault(cui, set()).add(
                f"{get_feature(element, 'codingScheme')} {code}".strip()
            )
    return names, codes
