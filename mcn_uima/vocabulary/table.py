"""A table of ids and names, as a script writes it or a spreadsheet saves it."""

import csv
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from mcn_uima.errors import McnError
from mcn_uima.records import Concept, is_cui
from mcn_uima.text import squeeze

log = logging.getLogger(__name__)

# Each column's headings, in lower case and without spaces or punctuation.
_HEADINGS = {
    "id": ("id", "conceptid", "code"),
    "cui": ("cui",),
    "name": ("name", "conceptname", "preferredname", "term", "text"),
    "synonyms": ("synonyms", "synonym"),
    "alt_ids": ("altids", "altid", "alternateids"),
    "tuis": ("tuis", "tui"),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_SEPARATORS = "\t,;|"
_LINES_ABOVE_HEADER = 20
_ID_AND_NAME = re.compile(
    r" *\S*[0-9]\S* *\t(?!\W*(name|term|text|label|description)\W*$)", re.IGNORECASE
)
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def read_table(lines: Iterable[str]) -> Iterator[Concept]:
    lines = iter(lines)
    head = list(islice(lines, _LINES_ABOVE_HEADER + 1))
    separator, columns, skipped = _layout(head)
    for number, cells in _rows(chain(head[skipped:], lines), separator, skipped):
        # Tables that were joined end to end repeat their header.
        if not any(cells) or _columns(cells) == columns:
            continue
        if any(cells[len(columns) :]):
            raise McnError(
                f"line {number}: has more than {len(columns)} columns. Quote a name that holds "
                "the separator, and name every column in a header."
            )
        yield _concept(dict(zip(columns, cells, strict=False)), number)


def _layout(head: list[str]) -> tuple[str, list[str], int]:
    """Find the separator, the columns, and how many lines come before the data."""
    for number, line in enumerate(head, 1):
        for separator in _SEPARATORS:
            cells = line.split(separator)
            columns = _columns(cells)
            if "name" in columns and ("id" in columns or "cui" in columns):
                _check_header(cells, columns, number)
                return separator, columns, number
    # Without a header, the digit tells an id from a heading that we do not know, or from a name.
    first = next((line for line in head if line.strip()), None)
    if first is None or _ID_AND_NAME.match(first):
        return "\t", ["id", "name"], 0
    raise McnError(
        "has no header with the columns `id` and `name`, and does not start with an id, a tab and "
        "a name. An OBO file's name must end in .obo."
    )


def _columns(cells: list[str]) -> list[str]:
    return [_COLUMNS.get(re.sub(r"[\W_]", "", cell.lower()), "") for cell in cells]


def _check_header(cells: list[str], columns: list[str], number: int) -> None:
    for column in _HEADINGS:
        if columns.count(column) > 1:
            raise McnError(f"line {number}: several columns could be `{column}`. Rename one.")
    others = [squeeze(cell) for cell, column in zip(cells, columns, strict=True) if not column]
    if any(others):
        log.warning("Columns that are not read: %s.", ", ".join(filter(None, others)))


def _rows(lines: Iterable[str], separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    # Between tabs, a quote is mostly part of a name, and must not swallow the lines after it.
    tabs = separator == "\t"
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if tabs else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=True,
    )
    try:
        for cells in reader:
            yield skipped + reader.line_num, [squeeze(_unquote(c) if tabs else c) for c in cells]
    except csv.Error as error:
        raise McnError(f"line {skipped + reader.line_num}: {error}. Check the quotes.") from None


def _unquote(cell: str) -> str:
    match = _QUOTED.fullmatch(cell.strip())
    return match[1].replace('""', '"') if match else cell


def _concept(row: dict[str, str], number: int) -> Concept:
    def values(column: str, separators: str = r"[|]") -> list[str]:
        return list(filter(None, map(str.strip, re.split(separators, row.get(column, "")))))

    cui, own_id = _identifier(row.get("cui", "")), _identifier(row.get("id", ""))
    tuis = [tui.upper() for tui in values("tuis", r"[|,; ]")]
    if not (cui or own_id) or not row.get("name"):
        raise McnError(f"line {number}: needs both an id and a name.")
    if "|" in own_id:
        raise McnError(f"line {number}: has several ids. Put all but one in `alt_ids`.")
    if cui and not is_cui(cui):
        raise McnError(f"line {number}: {cui!r} is not a CUI, which is C and seven digits.")
    if re.fullmatch(r"[0-9][.,][0-9]+E\+[0-9]+", own_id):
        raise McnError(f"line {number}: a spreadsheet rounded the id to {own_id}. Save it as text.")
    for tui in tuis:
        if not re.fullmatch(r"T[0-9]{3}", tui):
            raise McnError(f"line {number}: {tui!r} is not a TUI, which is T and three digits.")
    id_, *alternates = filter(None, (cui, own_id, *map(_identifier, values("alt_ids"))))
    return Concept(
        id=id_,
        name=row["name"],
        synonyms=tuple(values("synonyms")),
        tuis=tuple(tuis),
        alternate_ids=tuple(alternates),
    )


def _identifier(cell: str) -> str:
    cui = cell.upper().removeprefix("UMLS:")
    return cui if is_cui(cui) else cell
