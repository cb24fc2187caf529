"""Reads a name table: a site's own delimited file of ids and names."""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_cui, is_tui
from mcn_uima.vocabulary.filters import RowFilter
from mcn_uima.vocabulary.merge import Entry

log = logging.getLogger(__name__)

_HEADINGS = {
    "id": ("id", "conceptid", "code"),
    "cui": ("cui",),
    "name": ("name", "conceptname", "preferredname", "term", "text"),
    "synonyms": ("synonyms", "synonym"),
    "alt_ids": ("altids", "altid", "alternateids"),
    "tuis": ("tuis", "tui"),
    "scheme": ("codingscheme", "codesystem", "sab"),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_FALLBACK_NAME_HEADINGS = (
    "preferredterm",
    "preferredtext",
    "label",
    "display",
    "str",
    "description",
)
# The first row of a table without a header. The digit tells an id from a name or a column name.
_ID_AND_NAME = re.compile(
    r" *[^\s,;]*[0-9][^\s,;]*(?<!code)(?<!id) *([\t,;|])"
    r"(?!\W*(name|term|text|label|description)?\W*$)",
    re.IGNORECASE,
)
# How spreadsheets, databases and R write a missing value. Each maps to the columns in which it
# may be a real value, and so is kept.
_MISSING: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["#N/A", "#REF!", "#VALUE!", "#NAME?", "\\N"], ()),
    "NULL": ("name",),
    "NA": ("id", "name", "synonyms"),
}


def _find_header(head: list[str]) -> Header | None:
    def accepts(headings: list[str]) -> bool:
        columns = set(_columns(headings))
        return bool(columns & {"id", "cui"} and columns & {"name", "synonyms"})

    if header := find_header(head, accepts):
        return header
    first = next((line for line in head if line.strip("\t,; \n")), None)
    if first is None:
        return Header("\t", ["id", "name"], 0)
    match = _ID_AND_NAME.match(first)
    return Header(match[1], ["id", "name"], 0) if match else None


def read_name_table(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    header = _find_header(file.head())
    if header is None:
        raise McnError(
            "has no header with the columns `id` and `name`, and does not start with an id and a "
            "name. If it is not a table, pass --format."
        )
    columns = _columns(list(map(heading, header.cells)))
    _check_header(file, header, columns)
    unnamed_columns = [index for index, cell in enumerate(header.cells) if not cell]
    schemes: dict[str, str] = {}
    for number, cells in read_rows(lines, header):
        pairs = zip(columns, cells, strict=False)
        row = {column: cell for column, cell in pairs if column in _MISSING.get(cell, [column])}
        # Concatenated tables repeat their header.
        may_be_header = heading(row.get("cui") or row.get("id", "")) in _COLUMNS
        if may_be_header and _columns(list(map(heading, cells))) == columns:
            continue
        row_filter.read += 1
        row_filter.dropped["cells under no heading"] += sum(
            any(cells[i : i + 1]) for i in unnamed_columns
        )
        entry = _entry(row, number)
        for scheme, code in entry.codes:
            if code == entry.id and schemes.setdefault(code, scheme).lower() != scheme.lower():
                raise McnError(
                    f"line {number}: {code} is a code of both {schemes[code]} and {scheme}. Give "
                    "each id its scheme as a prefix."
                )
        yield entry


def _columns(headings: list[str]) -> list[str]:
    columns = [_COLUMNS.get(heading, "") for heading in headings]
    fallbacks = [heading for heading in _FALLBACK_NAME_HEADINGS if heading in headings]
    if fallbacks and "name" not in columns:
        columns[headings.index(fallbacks[0])] = "name"
    return columns


def _check_header(file: TextFile, header: Header, columns: list[str]) -> None:
    for column in _HEADINGS:
        if columns.count(column) > 1:
            raise McnError(f"line {header.line}: several columns could be `{column}`. Rename one.")
    unread = [cell for cell, column in zip(header.cells, columns, strict=True) if not column]
    if any(unread):
        log.warning("%s: columns that are not read: %s.", file, ", ".join(filter(None, unread)))


def _entry(row: dict[str, str], number: int) -> Entry:
    def values(column: str, separators: str = r"[|]") -> list[str]:
        return list(filter(None, map(str.strip, re.split(separators, row.get(column, "")))))

    cui, local_id = (identifier(row.get(column, ""), number) for column in ("cui", "id"))
    name, scheme = row.get("name", ""), row.get("scheme")
    names = tuple(filter(None, (name, *values("synonyms"))))
    tuis = tuple(tui.upper() for tui in values("tuis", r"[|,; ]"))
    if not (cui or local_id) or not names:
        raise McnError(f"line {number}: needs both an id and a name.")
    if "|" in local_id:
        raise McnError(f"line {number}: has several ids. Put all but one in `alt_ids`.")
    if cui and not is_cui(cui):
        raise McnError(f"line {number}: {cui!r} is not a CUI, which is C and seven digits.")
    for tui in tuis:
        if not is_tui(tui):
            raise McnError(f"line {number}: {tui!r} is not a TUI, which is T and three digits.")
    ids = tuple(filter(None, (cui, local_id, *(identifier(i, number) for i in values("alt_ids")))))
    codes = ((scheme, local_id),) if scheme and local_id and not is_cui(local_id) else ()
    # A plain number is not an alias: it may be a row number, with another meaning in another file.
    aliases = (
        (local_id,) if cui and local_id and not (is_cui(local_id) or local_id.isdecimal()) else ()
    )
    return Entry(
        ids[0], names, name, tuis=tuis, codes=codes, alternate_ids=ids[1:], aliases=aliases
    )


def identifier(cell: str, line: int) -> str:
    """Parse an id, undoing a spreadsheet's quoting and refusing an id that it rounded."""
    if re.fullmatch(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+", cell):
        raise McnError(f"line {line}: a spreadsheet rounded the id to {cell}. Save it as text.")
    if cell.startswith('="') and cell.endswith('"'):  # how an export keeps leading zeros
        cell = cell[2:-1]
    cui = cell.upper().removeprefix("UMLS:")
    return cui if is_cui(cui) else cell
