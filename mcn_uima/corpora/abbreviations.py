"""Reader for a site's table of abbreviations and their expansions."""

from collections.abc import Iterator
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.cells import is_placeholder, visible
from mcn_uima.files.delimited import Header, find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.text.spelling import key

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


def read_abbreviations(path: Path) -> dict[str, str]:
    file = TextFile((path,))
    long_forms: dict[str, str] = {}
    with file.named_in_errors():
        for number, short, long in _pairs(file):
            if not short or is_placeholder(long) or long == "NA":
                raise McnError(
                    f"line {number}: needs both an abbreviation and its expansion. A cell such as "
                    "#N/A or TBD counts as empty."
                )
            if key(long_forms.setdefault(short, long)) != key(long):
                raise McnError(
                    f"line {number}: gives an abbreviation a second expansion. Keep one."
                )
    return long_forms


def _pairs(file: TextFile) -> Iterator[tuple[int, str, str]]:
    def columns(headings: list[str]) -> list[int]:
        matches = ([i for i, h in enumerate(headings) if h in known] for known in (_SHORT, _LONG))
        return [indices[0] for indices in matches if len(indices) == 1]

    head = file.head()
    if header := find_header(head, lambda headings: len(columns(headings)) == 2):
        short, long = columns(list(map(heading, header.cells)))
    else:
        first = next(filter(str.strip, head), "\t")
        if not (separator := next((s for s in "\t;|," if s in first), None)):
            raise McnError("needs a header with `abbreviation` and `expansion`.")
        header, short, long = Header(separator, ["", ""], 0), 0, 1
    for number, cells in read_rows(file.lines(), header):
        cells = [*map(visible, cells), *[""] * len(header.cells)]
        if not header.line and len(cells[short]) > len(cells[long]) > 0:
            raise McnError(f"line {number}: the abbreviation comes first, or add a header.")
        yield number, cells[short], cells[long]
