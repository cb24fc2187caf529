"""Reader for a site's table of abbreviations and their expansions, with optional frequencies."""

import logging
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.cells import is_placeholder, visible
from mcn_uima.files.tables import Table, find_columns
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import Expansion
from mcn_uima.text.terms import key

log = logging.getLogger(__name__)

_HEADINGS = {
    "short": ("abbreviation", "abbrev", "abbr", "acronym", "short", "shortform", "sf"),
    "long": (
        *("expansion", "long", "longform", "lf", "meaning", "definition", "fullform", "sense"),
        "description",
    ),
    "frequency": ("frequency", "freq", "count", "share", "percent", "percentage", "probability"),
}
_LEAST_SHARE = 0.001
"""A sense that is listed can occur, even if its frequency is 0."""


def read_abbreviations(path: Path) -> dict[str, tuple[Expansion, ...]]:
    """Read the senses of each abbreviation. Several rows may give it several."""
    file = TextFile((path,), is_streamed=False)
    rows: dict[str, list[_Row]] = {}
    with file.named_in_errors():
        for row in _rows(file):
            if not row.short or is_placeholder(row.long) or row.long == "NA":
                raise McnError(
                    f"line {row.line}: needs both an abbreviation and its expansion. A cell such "
                    "as #N/A or TBD counts as empty."
                )
            if re.search("[;|]", row.long):
                log.warning(
                    "%s: line %s: is read as one sense. Give each sense a row.", path, row.line
                )
            rows.setdefault(row.short, []).append(row)
        return {short: _expansions(its_rows) for short, its_rows in rows.items()}


class _Row(NamedTuple):
    line: int
    short: str
    long: str
    frequency: str


def _expansions(rows: Sequence[_Row]) -> tuple[Expansion, ...]:
    """The senses of one abbreviation, the commonest first. Repeated rows' frequencies add up."""
    by_key: dict[str, list[_Row]] = {}
    for row in rows:
        by_key.setdefault(key(row.long), []).append(row)
    frequencies = {same[0].long: 1.0 for same in by_key.values()}
    if len(by_key) > 1 and any(row.frequency for row in rows):
        frequencies = {same[0].long: sum(map(_frequency, same)) for same in by_key.values()}
        cells = [row.frequency for row in rows]
        unclear = [row for row in rows if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", row.frequency)]
        if unclear and any(cell.isdecimal() and int(cell) > 1 for cell in cells):
            raise McnError(
                f"line {unclear[0].line}: the dot in its frequency may separate thousands or "
                "decimals. Write a count without a separator."
            )
    total = sum(frequencies.values()) or 1
    senses = (Expansion(long, max(f / total, _LEAST_SHARE)) for long, f in frequencies.items())
    return tuple(sorted(senses, key=lambda sense: (-sense.share, sense.text)))


def _frequency(row: _Row) -> float:
    """Parse a count, a share or a percentage, as a spreadsheet writes it: 1,204 or 0,25 or 25%."""
    number = row.frequency.removesuffix("%").strip()
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:[, ][0-9]{3})+", number):
        number = re.sub("[, ]", "", number)
    if not re.fullmatch(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?", number):
        raise McnError(
            f"line {row.line}: needs a frequency that is a number. Give one for each sense of an "
            "abbreviation, or for none."
        )
    return float(number.replace(",", ".")) / (100 if row.frequency.endswith("%") else 1)


def _rows(file: TextFile) -> Iterator[_Row]:
    columns: dict[str, int] | None
    columns_of = partial(find_columns, accepted=_HEADINGS)
    if table := Table.find(file, lambda headings: {"short", "long"} <= set(columns_of(headings))):
        columns = columns_of(table.headings)
        long, known = table.headings[columns["long"]], _HEADINGS["long"]
        numbered = (name for name in table.headings if name[-1:].isdigit())
        if table.headings.count(long) > 1 or any(n.rstrip("0123456789") in known for n in numbered):
            raise McnError("has several columns of expansions. Give each sense a row of its own.")
    else:
        first = next(filter(str.strip, file.head), "\t")
        if not (separator := next((s for s in "\t;|," if s in first), None)):
            raise McnError("needs a header with `abbreviation` and `expansion`.")
        table, columns = Table(file, separator, list(_HEADINGS)), None
    for number, cells in table.rows(columns):
        row = _Row(number, *(visible(cells.get(name, "")) for name in _HEADINGS))
        if not table.line and len(row.short) > len(row.long) > 0:
            raise McnError(f"line {number}: the abbreviation comes first, or add a header.")
        if not table.line and row.frequency:
            _frequency(row)  # otherwise an unquoted separator has cut the expansion
        yield row
