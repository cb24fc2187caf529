"""A UMLS release, in Rich Release Format: fields between bars, with no header and no quoting."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import Rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import ENGLISH, RowFilter

log = logging.getLogger(__name__)

_COLUMNS = {"MRCONSO": 18, "MRSTY": 6, "MRCUI": 7}
_CUI = re.compile(r"C[0-9L][0-9]{6,7}")  # the NCI Metathesaurus adds ids that start with CL
# Or the header, in an export from a database.
_FIRST_ROWS = {
    "MRCONSO": rf"{_CUI.pattern}(\|[^|]*){{17}}\|?|\W*CUI\W+LAT\W+TS\W.*",
    "MRSTY": rf"{_CUI.pattern}\|T[0-9]{{3}}(\|[^|]*){{4}}\|?|\W*CUI\W+TUI\W+STN\W.*",
    "MRCUI": rf"{_CUI.pattern}\|[0-9]{{4}}A[A-Z](\|[^|]*){{5}}\|?|\W*CUI1\W+VER\W.*",
}


def rrf_table(name: str, head: list[str]) -> str | None:
    """Which of the three tables a file is, by its name or else its first row."""
    first = next(filter(None, map(str.strip, head)), "")
    named = (table for table in _COLUMNS if name.startswith(f"{table.lower()}.rrf"))
    shaped = (table for table, row in _FIRST_ROWS.items() if re.fullmatch(row, first, re.I))
    return next(named, None) or next(shaped, None)


def read_rrf(file: TextFile, lines: Iterable[str], tally: RowFilter) -> Iterator[Entry]:
    table = rrf_table(file.name, file.head())
    if table is None:
        raise McnError("line 1: is not a row of MRCONSO, MRSTY or MRCUI. Name the META folder.")
    tally.only_describes = table != "MRCONSO"
    reader = {"MRCONSO": _names, "MRSTY": _semantic_types, "MRCUI": _retirements}[table]
    yield from reader(_rows(lines, table, tally), tally)
    _compare_with_inventory(file, table, tally.read)


def _rows(lines: Iterable[str], table: str, tally: RowFilter) -> Rows:
    width = _COLUMNS[table]
    for number, line in enumerate(lines, 1):
        fields = line.rstrip().split("|")
        if len(fields) < width or any(fields[width:]) or not _CUI.fullmatch(fields[0]):
            if not line.strip() or fields[0].upper() in ("CUI", "CUI1"):  # a database's header
                continue
            fault = "is not" if line.endswith("\n") else "is cut off, or is not"
            raise McnError(
                f"line {number}: {fault} a row of {table}, which has a CUI and {width - 1} more "
                "fields, between bars."
            )
        tally.read += 1
        yield number, fields


def _names(rows: Rows, tally: RowFilter) -> Iterator[Entry]:
    filters = tally.filters
    languages = {language: rank for rank, language in enumerate(filters.language)}
    languages.setdefault(ENGLISH, len(languages))
    for cui, atoms in groupby(rows, lambda row: row[1][0]):
        names, codes, ranked = [], [], []
        for number, atom in atoms:
            _, lat, ts, _, stt, _, ispref, _, _, _, _, sab, _, code, text, _, suppress = atom[:17]
            if suppress not in ("N", "O", "E", "Y", ""):
                raise McnError(f"line {number}: is not a row of MRCONSO: SUPPRESS is {suppress!r}.")
            in_source = tally.wants("source", sab)
            if not tally.keeps(
                (not tally.wants("language", lat), "in other languages"),
                (suppress not in ("N", "") and not filters.keep_suppressed, "suppressed"),
                (not text.strip(), "with no name"),
            ):
                continue
            # The preferred name is the whole Metathesaurus's, whichever sources are kept.
            rank = 8 * languages.get(lat, len(languages))
            ranked.append((rank + 4 * (ts != "P") + 2 * (stt != "PF") + (ispref != "Y"), text))
            if tally.keeps((not in_source, "from other sources")):
                names.append(text)
                if code not in ("NOCODE", ""):
                    codes.append((sab, code))
        rank, preferred = min(ranked, key=itemgetter(0), default=(0, ""))
        yield Entry(cui, tuple(names), preferred, rank, codes=tuple(codes), current=True)


def _semantic_types(rows: Rows, _: RowFilter) -> Iterator[Entry]:
    for number, (cui, tui, *_rest) in rows:
        if not is_tui(tui):
            raise McnError(f"line {number}: {tui!r} is not a TUI, which is T and three digits.")
        yield Entry(cui, tuis=(tui,))


def _retirements(rows: Rows, tally: RowFilter) -> Iterator[Entry]:
    for _, (retired, _, relation, _, _, successor, *_) in rows:
        # Any other relation leads to a broader, narrower or merely related concept.
        if tally.keeps((relation != "SY" or not successor, "with no synonymous successor")):
            yield Entry(successor, aliases=(retired,))


def _compare_with_inventory(file: TextFile, table: str, rows: int) -> None:
    """A file that lost whole lines, or its last part, looks sound. MRFILES.RRF knows better."""
    inventory = file.parts[0].with_name("MRFILES.RRF")
    if file.name.startswith(f"{table.lower()}.rrf") and inventory.is_file():
        pattern = rb"(?m)^%b\.RRF(?:\|[^|]*){3}\|([0-9]+)\|" % table.encode()
        if (listed := re.search(pattern, inventory.read_bytes())) and int(listed[1]) > rows:
            log.warning(
                "%s: has %s of the %s rows that MRFILES.RRF lists. Unless you took the others "
                "out, it is cut off or lacks a part.",
                *(file, f"{rows:,}", f"{int(listed[1]):,}"),
            )
