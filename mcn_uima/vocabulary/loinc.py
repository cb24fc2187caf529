"""Reads LOINC's table, and gives its laboratory terms the names that people write.

"Potassium [Moles/volume] in Serum or Plasma" names an analyte, a property and a specimen. A note
says "serum potassium", "potassium level" or just "potassium". Many terms imply such a name, and the
most usual test gets it.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn
from mcn_uima.files.tables import Table
from mcn_uima.files.text_file import TextFile
from mcn_uima.text.terms import sorted_terms
from mcn_uima.vocabulary.entries import Entry, RowFilter, coded

_NAMES = ("longcommonname", "shortname", "displayname")
_LONG_NAME = re.compile(
    r"(?P<analyte>.+(?= \[)|.+?)(?: \[(?P<property>[^]]+)\])?"
    r"(?: (?:in|of) (?P<specimen>.+?))?(?: by (?P<method>.+?))?(?: --(?P<challenge>.+))?"
)
_SHORT_NAME = re.compile(
    r"(.+?)(?: (?:#|[MNV]Fr|Q[ln]))? (?:SerPl(?:Bld)?|Ser|Plas|Bld[ACV]?|Ur|CSF|PPP|RBC)\b.*"
)
_DISPLAY_NAME = re.compile(r"(.+?)(?: Auto)?(?: Q[ln])?(?: \([^)]*\))?(?: \[[^]]*\])?")
_SHARE_OF_TOTAL = re.compile(r"^((.+) [^/]+)/\2\.total$")
"""As in "Hemoglobin A1c/Hemoglobin.total", which people call by its first part."""
_WITH_SYNONYM = re.compile(r"(.+) \((.+)\)")
"""As in "Prothrombin time (PT)"."""
_USUAL_SPECIMENS = {"", "serum", "plasma", "blood", "platelet poor plasma", "red blood cells"}
"""The specimens that go without saying."""
_NOT_LABORATORY = ("2", "3", "4")
"""The CLASSTYPEs of clinical terms, claims attachments and surveys."""


class _Claim(NamedTuple):
    """How good a term's claim to an implied name is. The lowest wins."""

    is_discouraged: bool
    rank: float
    """Its place among the tests that laboratories report most."""
    has_method: bool
    is_qualitative: bool


def find_loinc_table(file: TextFile) -> Table | None:
    """The file as LOINC's table. One that maps a site's `id` or `code` to LOINC is a name table."""
    table = Table.find(file, {"loincnum", "longcommonname"}.issubset)
    return table if table and {"id", "code", "cui"}.isdisjoint(table.headings) else None


def read_loinc(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read Loinc.csv or LoincTableCore.csv."""
    if (table := find_loinc_table(file)) is None:
        raise McnError("lacks the header of Loinc.csv, with LOINC_NUM and LONG_COMMON_NAME.")
    claims: dict[str, list[tuple[_Claim, str, str]]] = defaultdict(list)
    ids, taken = IdColumn(), set[str]()
    for number, row in table.rows(lines=lines):
        row_filter.read += 1
        if not re.fullmatch(r"[0-9]+-[0-9]", code := ids.parse_one(row["loincnum"], number)):
            raise McnError(f"line {number}: {code!r} is not a LOINC code, such as 2823-3.")
        names = tuple(filter(None, map(row.get, _NAMES)))
        is_deprecated = row.get("status", "").upper() == "DEPRECATED"
        if not row_filter.keeps(
            (is_deprecated and not row_filter.filters.keep_suppressed, "deprecated"),
            (not names, "with no name"),
        ):
            continue
        yield coded(code, "LNC", code, names)
        taken.add(sorted_terms(names[0]))
        parts = _LONG_NAME.fullmatch(row["longcommonname"])
        if parts and not row.get("classtype", "").startswith(_NOT_LABORATORY):
            claim = _claim(row, parts)
            for name in _implied_names(row, parts):
                claims[sorted_terms(name)].append((claim, code, name))
    for key, rivals in claims.items():
        best = min(rivals)[0]
        if key not in taken:
            yield from (Entry(code, synonyms=(name,)) for own, code, name in rivals if own == best)


def _claim(row: dict[str, str], parts: re.Match[str]) -> _Claim:
    rank = row.get("commontestrank", "").removesuffix(".0")
    return _Claim(
        is_discouraged=row.get("status", "").upper() in ("DISCOURAGED", "DEPRECATED"),
        rank=(int(rank) if rank.isdecimal() else 0) or float("inf"),
        has_method=bool(parts["method"]),
        is_qualitative=parts["property"] == "Presence",
    )


def _implied_names(row: dict[str, str], parts: re.Match[str]) -> Iterator[str]:
    analyte = _SHARE_OF_TOTAL.sub(r"\1", parts["analyte"])
    analyte = f"{analyte} {parts['challenge'] or ''}".strip()
    short = _SHORT_NAME.fullmatch(row.get("shortname", ""))
    display = _DISPLAY_NAME.fullmatch(row.get("displayname", ""))
    specimens = re.split(r", | or ", (parts["specimen"] or "").lower())
    if (parts["method"] or "").lower().endswith("culture"):  # it is known by its specimen
        kind = "" if analyte == "Bacteria identified" else analyte.removesuffix(" identified")
        yield from (f"{specimen} {kind} culture" for specimen in specimens)
        return
    matches = filter(None, (_WITH_SYNONYM.fullmatch(analyte), short, display))
    for name in dict.fromkeys([analyte, *(name for match in matches for name in match.groups())]):
        if "/" in analyte and "/" not in name:  # a short name may leave out that it is a ratio
            continue
        yield from (f"{specimen} {name}" for specimen in specimens if specimen)
        if not _USUAL_SPECIMENS.isdisjoint(specimens):
            yield name
            if (parts["property"] or "").endswith("/volume"):
                is_count = parts["property"].startswith("#")
                yield f"{name.removesuffix('s')} count" if is_count else f"{name} level"
