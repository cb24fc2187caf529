"""Reads a UMLS release in Rich Release Format (RRF): bar-separated, with no header or quoting."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.vocabulary.entries import ENGLISH, Entry, RowFilter

log = logging.getLogger(__name__)

_COLUMNS = {"MRCONSO": 18, "MRSTY": 6, "MRCUI": 7}
_CUI = re.compile(r"C[0-9L][0-9]{6,7}")  # the NCI Metathesaurus adds ids that start with CL
# What each table's first line looks like: a row, or the header of a database export.
_FIRST_ROWS = {
    "MRCONSO": rf"{_CUI.pattern}(\|[^|]*){{17}}\|?|\W*CUI\W+LAT\W+TS\W.*",
    "MRSTY": rf"{_CUI.pattern}\|T[0-9]{{3}}(\|[^|]*){{4}}\|?|\W*CUI\W+TUI\W+STN\W.*",
    "MRCUI": rf"{_CUI.pattern}\|[0-9]{{4}}A[A-Z](\|[^|]*){{5}}\|?|\W*CUI1\W+VER\W.*",
}


def is_rrf(file: TextFile) -> bool:
    return file.name.endswith(".rrf") or bool(rrf_table(file))


def rrf_table(file: TextFile) -> str | None:
    """Tell whether a file is MRCONSO, MRSTY or MRCUI, by its name or else by its first row."""
    first = next(filter(None, map(str.strip, file.head)), "")
    by_name = (table for table in _COLUMNS if file.name.startswith(f"{table.lower()}.rrf"))
    by_content = (table for table, row in _FIRST_ROWS.items() if re.fullmatch(row, first, re.I))
    return next(by_name, None) or next(by_content, None)


def read_rrf(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read MRCONSO's names, MRSTY's semantic types or MRCUI's retired CUIs."""
    table = rrf_table(file)
    if table is None:
        raise McnError("line 1: is not a row of MRCONSO, MRSTY or MRCUI. Name the META folder.")
    row_filter.only_describes = table != "MRCONSO"
    reader = {"MRCONSO": _names, "MRSTY": _semantic_types, "MRCUI": _retirements}[table]
    yield from reader(_rows(lines, table, row_filter), row_filter)
    _check_row_count(file, table, row_filter.read)


def _rows(lines: Iterable[str], table: str, row_filter: RowFilter) -> Rows:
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
        row_filter.read += 1
        yield number, fields


def _names(rows: Rows, row_filter: RowFilter) -> Iterator[Entry]:
    filters = row_filter.filters
    languages = {language: rank for rank, language in enumerate(filters.language)}
    languages.setdefault(ENGLISH, len(languages))
    for cui, atoms in groupby(rows, lambda row: row[1][0]):
        names, codes, ranked = [], [], []
        for number, atom in atoms:
            _, lat, ts, _, stt, _, ispref, _, _, _, _, sab, _, code, text, _, suppress = atom[:17]
            if suppress not in ("N", "O", "E", "Y", ""):
                raise McnError(f"line {number}: is not a row of MRCONSO: SUPPRESS is {suppress!r}.")
            in_source = row_filter.wants("source", sab)
            if not row_filter.keeps(
                (not row_filter.wants("language", lat), "in other languages"),
                (suppress not in ("N", "") and not filters.keep_suppressed, "suppressed"),
                (not text.strip(), "with no name"),
            ):
                continue
            # The preferred name is chosen from all sources, even those that --source drops.
            rank = 8 * languages.get(lat, len(languages))
            ranked.append((rank + 4 * (ts != "P") + 2 * (stt != "PF") + (ispref != "Y"), text))
            if row_filter.keeps((not in_source, "from other sources")):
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


def _retirements(rows: Rows, row_filter: RowFilter) -> Iterator[Entry]:
    for _, (retired, _, relation, _, _, successor, *_) in rows:
        # Any other relation leads to a broader, narrower or merely related concept, or to none.
        if row_filter.keeps((relation != "SY" or not successor, "with no synonymous successor")):
            yield Entry(successor, aliases=(retired,))
        elif relation != "SUBX":  # that CUI is in use, but outside this subset of UMLS
            yield Entry(retired, deleted=True)


def _check_row_count(file: TextFile, table: str, rows: int) -> None:
    """Warn if a file has fewer rows than MRFILES.RRF lists. Nothing else reveals lost lines."""
    inventory = file.parts[0].with_name("MRFILES.RRF")
    if file.name.startswith(f"{table.lower()}.rrf") and inventory.is_file():
        pattern = rb"(?m)^%b\.RRF(?:\|[^|]*){3}\|([0-9]+)\|" % table.encode()
        if (match := re.search(pattern, inventory.read_bytes())) and int(match[1]) > rows:
            log.warning(
                "%s: has %s of the %s rows that MRFILES.RRF lists. Unless you took the others "
                "out, it is cut off or lacks a part.",
                *(file, f"{rows:,}", f"{int(match[1]):,}"),
            )
