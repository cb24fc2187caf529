"""Reads a UMLS release in Rich Release Format (RRF): bar-separated, with no header or quoting."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter

log = logging.getLogger(__name__)

RXNORM = "RXNORM"
_CUI = re.compile(r"C[0-9L][0-9]{6,7}")  # the NCI Metathesaurus adds ids that start with CL


class Layout(NamedTuple):
    """The layout of an RRF table."""

    width: int
    first_row: str
    """The pattern of its first line: a row, or the header of a database export."""
    id: re.Pattern[str] = _CUI


_LAYOUTS = {
    "MRCONSO": Layout(18, rf"{_CUI.pattern}(\|[^|]*){{17}}\|?|\W*CUI\W+LAT\W+TS\W.*"),
    "MRSTY": Layout(6, rf"{_CUI.pattern}\|T[0-9]{{3}}(\|[^|]*){{4}}\|?|\W*CUI\W+TUI\W+STN\W.*"),
    "MRCUI": Layout(7, rf"{_CUI.pattern}\|[0-9]{{4}}A[A-Z](\|[^|]*){{5}}\|?|\W*CUI1\W+VER\W.*"),
    "MRREL": Layout(16, rf"{_CUI.pattern}(\|[^|]*){{15}}\|?|\W*CUI1\W+AUI1\W.*"),
}
_TO_INGREDIENTS = {
    "isa": "inverse_isa",
    "tradename_of": "has_tradename",
    "has_ingredient": "ingredient_of",
    "has_ingredients": "ingredients_of",
    "has_precise_ingredient": "precise_ingredient_of",
    "consists_of": "constitutes",
    "form_of": "has_form",
    "has_part": "part_of",
    "contains": "contained_in",
}
"""RxNorm's relations that lead from a product towards its ingredients, each with its inverse."""
_FROM_INGREDIENTS = frozenset(_TO_INGREDIENTS.values())


def is_rrf(file: TextFile) -> bool:
    return file.name.endswith(".rrf") or bool(rrf_table(file))


def rrf_table(file: TextFile) -> str | None:
    """The table of UMLS that a file is."""
    return table_of(file, _LAYOUTS)


def table_of(file: TextFile, layouts: Mapping[str, Layout]) -> str | None:
    """Tell which table a file is, by its name or else by its first row."""
    first = next(filter(None, map(str.strip, file.head)), "")
    by_name = (table for table in layouts if file.name.startswith(f"{table.lower()}.rrf"))
    by_content = (table for table in layouts if re.fullmatch(layouts[table].first_row, first, re.I))
    return next(by_name, None) or next(by_content, None)


def read_rrf(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry | Edge]:
    """Read MRCONSO's names, MRSTY's semantic types, MRCUI's retired CUIs or MRREL's parents."""
    table = rrf_table(file)
    if table is None:
        raise McnError(f"line 1: is not a row of {' or '.join(_LAYOUTS)}. Name the META folder.")
    row_filter.only_describes = table != "MRCONSO"
    rows = rows_of(lines, table, _LAYOUTS[table], row_filter)
    readers = {"MRCONSO": _names, "MRSTY": semantic_types, "MRCUI": _retirements}
    yield from edges(rows, row_filter) if table == "MRREL" else readers[table](rows, row_filter)
    _check_row_count(file, table, row_filter.read)


def rows_of(lines: Iterable[str], table: str, layout: Layout, row_filter: RowFilter) -> Rows:
    width, is_id = layout.width, layout.id.fullmatch
    for number, line in enumerate(lines, 1):
        fields = line.rstrip().split("|")
        if len(fields) < width or any(fields[width:]) or not is_id(fields[0]):
            is_header = fields[0].upper().removeprefix("RX") in ("CUI", "CUI1")  # of an export
            if is_header or not line.strip():
                continue
            fault = "is not" if line.endswith("\n") else "is cut off, or is not"
            raise McnError(
                f"line {number}: {fault} a row of {table}, which has a CUI and {width - 1} more "
                "fields, between bars."
            )
        row_filter.read += 1
        yield number, fields


def _names(rows: Rows, row_filter: RowFilter) -> Iterator[Entry]:
    """`--source` chooses the concepts and their codes. Their names come from all sources."""
    filters = row_filter.filters
    for cui, atoms in groupby(rows, lambda row: row[1][0]):
        names, others, codes, ranked = [], [], [], []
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
            rank = 8 * row_filter.language_rank(lat)
            ranked.append((rank + 4 * (ts != "P") + 2 * (stt != "PF") + (ispref != "Y"), text))
            if not in_source:
                others.append(text)
                continue
            names.append(text)
            if code not in ("NOCODE", ""):
                codes.append((sab, code))
        rank, preferred = min(ranked, key=itemgetter(0), default=(0, ""))
        yield Entry(cui, (*names,), preferred, rank, (*others,), codes=(*codes,), current=True)


def edges(rows: Rows, row_filter: RowFilter) -> Iterator[Edge]:
    """The parents that the chosen sources give, and RxNorm's ingredients.

    A row's relation says what its second concept is to its first.
    """
    for _, (first, _, _, rel, second, _, _, rela, _, _, sab, _, _, _, suppress, *_) in rows:
        if sab == RXNORM:
            is_up, is_down = rela in _FROM_INGREDIENTS, rela in _TO_INGREDIENTS
        else:  # with any other RELA, a parent is a whole or a grouping, and no broader concept
            is_up = rela == "inverse_isa" or (rel == "PAR" and not rela)
            is_down = rela == "isa" or (rel == "CHD" and not rela)
        if not ((is_up or is_down) and first and second):
            row_filter.dropped["other relations"] += 1
        elif row_filter.keeps(
            (sab != RXNORM and not row_filter.wants("source", sab), "from other sources"),
            (suppress not in ("N", "") and not row_filter.filters.keep_suppressed, "suppressed"),
        ):
            child, parent = (first, second) if is_up else (second, first)
            yield Edge(child, parent, "" if sab == RXNORM else sab)


def semantic_types(rows: Rows, _: RowFilter) -> Iterator[Entry]:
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
