"""A site's own table of ids and names."""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_cui, is_tui
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import RowFilter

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
_NAME_IF_NO_OTHER = ("preferredterm", "preferredtext", "label", "display", "str", "description")
# Without a header, the digit tells an id from a heading that we do not know, or from a name.
_ID_AND_NAME = re.compile(
    r" *[^\s,;]*[0-9][^\s,;]*(?<!code)(?<!id) *([\t,;|])"
    r"(?!\W*(name|term|text|label|description)?\W*$)",
    re.IGNORECASE,
)
# How spreadsheets, databases and R write a missing value, except where that may be a real one.
_MISSING: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(["#N/A", "#REF!", "#VALUE!", "#NAME?", "\\N"], ()),
    "NULL": ("name",),
    "NA": ("id", "name", "synonyms"),
}


def table_header(head: list[str]) -> Header | None:
    def accepts(headings: list[str]) -> bool:
        columns = set(_columns(headings))
        return bool(columns & {"id", "cui"} and columns & {"name", "synonyms"})

    if header := find_header(head, accepts):
        return header
    first = next((line for line in head if line.strip("\t,; \n")), None)
    if first is None:
        return Header("\t", ["id", "name"], 0)
    bare = _ID_AND_NAME.match(first)
    return Header(bare[1], ["id", "name"], 0) if bare else None


def read_table(file: TextFile, lines: Iterable[str], tally: RowFilter) -> Iterator[Entry]:
    header = table_header(file.head())
    if header is None:
        raise McnError(
            "has no header with the columns `id` and `name`, and does not start with an id and a "
            "name. If it is not a table, pass --format."
        )
    columns = _columns(list(map(heading, header.cells)))
    _check_header(file, header, columns)
    unheaded = [index for index, cell in enumerate(header.cells) if not cell]
    schemes: dict[str, str] = {}
    for number, cells in read_rows(lines, header):
        pairs = zip(columns, cells, strict=False)
        row = {column: cell for column, cell in pairs if column in _MISSING.get(cell, [column])}
        # Tables that were joined end to end repeat their header.
        suspect = heading(row.get("cui") or row.get("id", "")) in _COLUMNS
        if suspect and _columns(list(map(heading, cells))) == columns:
            continue
        tally.read += 1
        tally.dropped["cells under no heading"] += sum(any(cells[i : i + 1]) for i in unheaded)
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
    stand_ins = [heading for heading in _NAME_IF_NO_OTHER if heading in headings]
    if stand_ins and "name" not in columns:
        columns[headings.index(stand_ins[0])] = "name"
    return columns


def _check_header(file: TextFile, header: Header, columns: list[str]) -> None:
    for column in _HEADINGS:
        if columns.count(column) > 1:
            raise McnError(f"line {header.line}: several columns could be `{column}`. Rename one.")
    others = [cell for cell, column in zip(header.cells, columns, strict=True) if not column]
    if any(others):
        log.warning("%s: columns that are not read: %s.", file, ", ".join(filter(None, others)))


def _entry(row: dict[str, str], number: int) -> Entry:
    def values(column: str, separators: str = r"[|]") -> list[str]:
        return list(filter(None, map(str.strip, re.split(separators, row.get(column, "")))))

    cui, own_id = (identifier(row.get(column, ""), number) for column in ("cui", "id"))
    name, scheme = row.get("name", ""), row.get("scheme")
    names = tuple(filter(None, (name, *values("synonyms"))))
    tuis = tuple(tui.upper() for tui in values("tuis", r"[|,; ]"))
    if not (cui or own_id) or not names:
        raise McnError(f"line {number}: needs both an id and a name.")
    if "|" in own_id:
        raise McnError(f"line {number}: has several ids. Put all but one in `alt_ids`.")
    if cui and not is_cui(cui):
        raise McnError(f"line {number}: {cui!r} is not a CUI, which is C and seven digits.")
    for tui in tuis:
        if not is_tui(tui):
            raise McnError(f"line {number}: {tui!r} is not a TUI, which is T and three digits.")
    ids = tuple(filter(None, (cui, own_id, *(identifier(i, number) for i in values("alt_ids")))))
    codes = ((scheme, own_id),) if scheme and own_id and not is_cui(own_id) else ()
    # A plain number may be a row's, and mean something else in another file.
    aliases = (own_id,) if cui and own_id and not (is_cui(own_id) or own_id.isdecimal()) else ()
    return Entry(
        ids[0], names, name, tuis=tuis, codes=codes, alternate_ids=ids[1:], aliases=aliases
    )


def identifier(cell: str, line: int) -> str:
    """An id as it was before a spreadsheet held it."""
    if re.fullmatch(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]+", cell):
        raise McnError(f"line {line}: a spreadsheet rounded the id to {cell}. Save it as text.")
    if cell.startswith('="') and cell.endswith('"'):  # how an export keeps leading zeros
        cell = cell[2:-1]
    cui = cell.upper().removeprefix("UMLS:")
    return cui if is_cui(cui) else cell
