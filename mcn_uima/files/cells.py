"""Cells of a user's table, as spreadsheets, pandas and people write them.

A change that can be undone with certainty is undone. Any other is an error that names the line.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from mcn_uima.errors import McnError
from mcn_uima.records import is_cui

# Zero-width spaces, soft hyphens and direction marks. Some scripts need the joiners, which stay.
_INVISIBLE = re.compile(r"[\xad\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069]")
_PLACEHOLDER = re.compile(
    r"(?!\.{5}$)"  # the root of the Read codes
    r"[-\u2010-\u2015\u2212?.#_* ]*|[(<\[]?(n/a|n\.a\.?|nan|null|tbd|tbc|todo)[)>\]]?",
    re.IGNORECASE,
)
# These are real names and expansions, but not real ids.
_NO_ID = re.compile(
    r"\W*(nil|none|unknown|missing|pending|unmapped|no (code|id|match)|"
    r"not (applicable|available|found))\W*",
    re.IGNORECASE,
)

_FLOAT = re.compile(r"([0-9]+)[.,]0+")
_FRACTION = re.compile(r"([0-9]+)\.0*[1-9][0-9]*")
_LONGEST_ICD_CATEGORY = 3
"""ICD-9's 250.0 is a real code. No common scheme has more digits before a final `.0`."""
_EXACT_DIGITS = 15
"""A float holds this many digits."""
# ICD-11 has codes such as 1E30, so a number must have a decimal mark or a sign.
_SCIENTIFIC = re.compile(r"([0-9])(?:[.,]([0-9]+)|(?=E[+-]))E\+?(-?[0-9]+)", re.IGNORECASE)
_GROUPED = re.compile(
    r"[0-9]{1,3}(?:(?:[,' \u2019][0-9]{3})+(?:[.,]0+)?|(?:\.[0-9]{3}){2,}(?:,0+)?)"
)
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"[0-9]{{1,2}}-{_MONTH}(?:-[0-9]+)?|{_MONTH}-[0-9]{{2,4}}|"
    r"[0-3][0-9]\.[01][0-9]\.[0-9]{4}|[0-9]{1,2}\.[0-9]{1,2}\.(?:19|20)[0-9]{2}|"
    r"[0-9]{1,2}/[0-9]{1,2}/(?:[0-9]{2}){1,2}|[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T]00:00:00)?",
    re.IGNORECASE,
)
_CODE = r"(?:[A-Z]+:)?[A-Z]?[0-9][\w.-]{2,}"
_SEVERAL_IDS = re.compile(
    rf".*[|;,].*|{_CODE} *(?:[/+&]| and | or | ) *{_CODE}.*|C[0-9]{{7}}[ /+&(].*", re.IGNORECASE
)
# Ids that only look like several: an IRI, a karyotype such as 46,XX, and an NDC with spaces.
_ONE_ID = re.compile(
    r"https?://(?!.*://)[^\s|]+|[0-9]{2},[XY]+(?:,[^\s|]+)?|[0-9]{4,5} [0-9]{3,4} [0-9]{1,2}"
)
_NUMBERED_HEADING = re.compile(r"[A-Za-z]{3,}[ _-]?[0-9]{1,2}[A-Za-z_ -]*")

IsKnown = Callable[[str], object]
"""Whether a model has exactly this id, which then needs no repair."""


def none_known(id_: str) -> bool:
    return False


def visible(cell: str) -> str:
    """The cell without the invisible characters that come with text from a web page or PDF."""
    return cell if cell.isascii() else _INVISIBLE.sub("", cell).strip()


def is_placeholder(cell: str) -> bool:
    """Whether the cell is empty or stands for a missing value, as `N/A`, `-` and `TBD` do."""
    return _PLACEHOLDER.fullmatch(cell) is not None


def is_placeholder_id(id_: str) -> bool:
    """Whether an id is a placeholder, or a word such as `unknown` that is rarely a real id."""
    return is_placeholder(id_) or _NO_ID.fullmatch(id_) is not None


def looks_like_header(first_row: list[str], id_column: int, other_ids: list[str]) -> bool:
    """Whether a first row such as `ICD10,Diagnosis` or `V1,V2` names columns, despite its digit."""

    def shape(cell: str) -> str:
        return re.sub(r"[0-9]+", "0", cell)

    first_id, shapes = first_row[id_column], [shape(cell) for cell in first_row if cell]
    if len(shapes) > 1 and len(set(shapes)) == 1:
        return True
    is_unlike_others = shape(first_id) not in map(shape, other_ids)
    return is_unlike_others and _NUMBERED_HEADING.fullmatch(first_id) is not None


class IdColumn:
    """Parses the concept ids of one column. It is a class since one cell can tell of another."""

    def __init__(
        self, is_known: IsKnown = none_known, read_cells: Callable[[], Iterable[str]] = tuple
    ) -> None:
        """Start on a column.

        `read_cells` reads the whole column. It is called only if an id is in doubt.
        """
        self._is_known, self._read_cells = is_known, read_cells
        self._first_float: str | None = None
        self._first_doubtful: tuple[int, str] | None = None

    def parse_one(self, cell: str, line: int) -> str:
        """The cell's id, or "" if it has none."""
        id_ = self._repair(_unquoted(cell), line)
        if _SEVERAL_IDS.fullmatch(id_) and not _ONE_ID.fullmatch(id_):
            raise McnError(
                f"line {line}: has several ids in one cell, or an id with a comma or a comment. "
                "Keep one id. A vocabulary takes others in `alt_ids`."
            )
        return id_

    def parse_many(self, cell: str, line: int, separators: str = "|;,\n") -> list[str]:
        """The ids of a cell that may list several."""
        cell = _unquoted(cell)
        is_number = any(form.fullmatch(cell) for form in (_FLOAT, _SCIENTIFIC, _GROUPED))
        parts = [cell] if is_number else re.split(f"[{separators}]", cell.strip("[]"))
        return list(filter(None, (self._repair(_unquoted(part), line) for part in parts)))

    def _repair(self, id_: str, line: int) -> str:
        if is_cui(cui := id_.upper().removeprefix("UMLS:")):
            return cui
        if self._is_known(id_):
            return id_
        if is_placeholder(id_) or (_NO_ID.fullmatch(id_) and not self._has_word_ids):
            return ""
        if match := _FLOAT.fullmatch(id_):
            return self._from_float(id_, match[1], line)
        if match := _SCIENTIFIC.fullmatch(id_):
            digits = match[1] + (match[2] or "")
            if len(digits) == int(match[3]) + 1 <= _EXACT_DIGITS:  # as Java prints a double
                return digits
            raise _changed(line, f"rounded the id to {id_}")
        if _GROUPED.fullmatch(id_):
            raise McnError(
                f"line {line}: {id_} could be one id with grouped digits, or several ids. Save "
                "the column as text, and put `|` between ids."
            )
        if _DATE.fullmatch(id_):
            raise _changed(line, "turned the id into a date")
        return id_

    @cached_property
    def _has_word_ids(self) -> bool:
        """Whether the ids are words, as in HL7's value sets, so that `unknown` is a real one."""
        ids = {cell for cell in self._read_cells() if not is_placeholder_id(cell)}
        return bool(ids) and not any(re.search("[0-9]", id_) for id_ in ids)

    @cached_property
    def _dotted_code_widths(self) -> set[int]:
        """The digits before the point in ids such as 8140.3, which show that 8140.0 is a code."""
        matches = map(_FRACTION.fullmatch, map(_unquoted, self._read_cells()))
        return {len(match[1]) for match in matches if match}

    def _from_float(self, id_: str, digits: str, line: int) -> str:
        if "." in id_ and len(digits) in self._dotted_code_widths:
            return id_
        if len(digits) > _EXACT_DIGITS:
            raise _changed(line, f"rounded the id to {id_}")
        if len(digits) > _LONGEST_ICD_CATEGORY:
            self._first_float, id_ = self._first_float or id_, digits
        elif "," in id_:
            raise _changed(line, f"wrote the id as the number {id_}")
        else:
            self._first_doubtful = self._first_doubtful or (line, id_)
        if self._first_float and self._first_doubtful:
            line, doubtful = self._first_doubtful
            raise McnError(
                f"line {line}: {doubtful} could be a code or a whole number, since its column "
                f"also has the number {self._first_float}. Save the column as text."
            )
        return id_


def _unquoted(cell: str) -> str:
    """The cell without invisible characters, or quoting that keeps it text: `'007`, `="007"`."""
    cell = visible(cell).replace("\u200c", "").replace("\u200d", "").strip()
    if cell.startswith('="') and cell.endswith('"'):
        cell = cell[2:-1]
    return cell.strip("'\u2018\u2019\u201c\u201d\" ")


def _changed(line: int, change: str) -> McnError:
    return McnError(f"line {line}: a spreadsheet {change}. Save the column as text.")
