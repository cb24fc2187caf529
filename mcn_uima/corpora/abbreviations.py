"""Reader for a site's table of abbreviations and their expansions, with optional frequencies."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.cells import is_placeholder, visible
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import Expansion
from mcn_uima.text.spelling import key

log = logging.getLogger(__name__)

_SHORT = ("abbreviation", "abbrev", "abbr", "acronym", "short", "shortform", "sf")
_LONG = (
    "expansion",
    "long",
    "longform",
    "lf",
    "meaning",
    "definition",
    "fullform",
    "sense",
    "description",
)
_FREQUENCY = ("frequency", "freq", "count", "share", "percent", "percentage", "probability")
_LEAST_SHARE = 0.001
"""A sense that is listed can occur, even if its frequency is 0."""


def read_abbreviations(path: Path) -> dict[str, tuple[Expansion, ...]]:
    """Each abbreviation's senses. Several rows may give it several."""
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
    """A count, a share or a percentage, as a spreadsheet may write it: 1,204 or 0,25 or 25%."""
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
    def columns(headings: list[str]) -> list[int]:
        """Of several headings for one column, the earliest listed is read."""
        matches = ([name for name in known if name in headings] for known in (_SHORT, _LONG))
        return [headings.index(names[0]) for names in matches if names]

    head = file.head()
    if header := find_header(head, lambda headings: len(columns(headings)) == 2):
        headings = list(map(heading, header.cells))
        short, long = columns(headings)
        if headings.count(headings[long]) > 1 or any(
            name != headings[long] and name.rstrip("0123456789") in _LONG and name[-1].isdigit()
            for name in headings
        ):
            raise McnError("has several columns of expansions. Give each sense a row of its own.")
        frequency = next((headings.index(name) for name in _FREQUENCY if name in headings), None)
    else:
        first = next(filter(str.strip, head), "\t")
        if not (separator := next((s for s in "\t;|," if s in first), None)):
            raise McnError("needs a header with `abbreviation` and `expansion`.")
        header, short, long, frequency = Header(separator, [""] * 3, 0), 0, 1, 2
    for number, cells in read_rows(file.lines(), header):
        cells = [*map(visible, cells), *[""] * len(header.cells)]
        if not header.line and len(cells[short]) > len(cells[long]) > 0:
            raise McnError(f"line {number}: the abbreviation comes first, or add a header.")
        row = _Row(number, cells[short], cells[long], "" if frequency is None else cells[frequency])
        if not header.line and row.frequency:
            _frequency(row)  # otherwise an unquoted separator has cut the expansion
        yield row
