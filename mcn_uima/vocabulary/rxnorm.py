"""Reads RxNorm's own release, which has UMLS's format with an RxCUI in place of the CUI."""

import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Rows
from mcn_uima.files.text_file import TextFile
from mcn_uima.uima.coding_schemes import normal_code
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter, coded
from mcn_uima.vocabulary.rrf import RXNORM, Layout, edges, rows_of, semantic_types, table_of

_RXCUI = re.compile(r"[0-9]+")
_LAYOUTS = {
    "RXNCONSO": Layout(18, r"[0-9]+\|[A-Z]{3}(\|[^|]*){16}\|?|\W*RXCUI\W+LAT\W.*", _RXCUI),
    "RXNSTY": Layout(6, r"[0-9]+\|T[0-9]{3}\|[AB][0-9.]*(\|[^|]*){3}\|?", _RXCUI),
    # A relation between atoms has no RxCUI.
    "RXNREL": Layout(16, r"[0-9]*\|[0-9]*\|S?[AC]UI(\|[^|]*){13}\|?", re.compile(r"[0-9]*")),
}
_SYNONYM_TYPES = ("SY", "TMSY", "PSN", "ET")
"""The term types of RxNorm's atoms other than a concept's normal name."""


def is_rxnorm(file: TextFile) -> bool:
    return bool(table_of(file, _LAYOUTS))


def read_rxnorm(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry | Edge]:
    """Read RXNCONSO's names, RXNSTY's semantic types or RXNREL's ingredients."""
    if (table := table_of(file, _LAYOUTS)) is None:
        raise McnError("line 1: is not a row of RXNCONSO, RXNSTY or RXNREL. Name the folder rrf.")
    rows = rows_of(lines, table, _LAYOUTS[table], row_filter)
    row_filter.only_describes = table != "RXNCONSO"
    if table == "RXNCONSO":
        yield from _names(rows, row_filter)
    elif table == "RXNSTY":
        yield from (each._replace(id=_id(each.id)) for each in semantic_types(rows, row_filter))
    else:
        own = (edge for edge in edges(rows, row_filter) if not edge.source)
        yield from (Edge(_id(edge.id), _id(edge.parent)) for edge in own)


def _id(rxcui: str) -> str:
    """A bare number could be a SNOMED CT code or an OMOP id as well, and would merge with it."""
    return f"{RXNORM}:{rxcui}"


def _names(rows: Rows, row_filter: RowFilter) -> Iterator[Entry | Edge]:
    """The concepts that RxNorm itself names, with the names that the other sources give them."""
    filters = row_filter.filters
    for _, atom in rows:
        rxcui, (source, term_type, code, name, _, suppress) = atom[0], atom[11:17]
        is_wanted = row_filter.wants("source", source)
        if not row_filter.keeps(
            (suppress not in ("N", "") and not filters.keep_suppressed, "suppressed"),
            (not name.strip(), "with no name"),
        ):
            continue
        rank = 2 * (source != RXNORM) + (term_type in _SYNONYM_TYPES)
        if is_wanted and (filters.source or source == RXNORM):
            entry = coded(_id(rxcui), RXNORM, rxcui, (name,))
            yield entry._replace(rank=rank, alternate_ids=(rxcui,))
        else:
            yield Entry(_id(rxcui), preferred=name, rank=rank, synonyms=(name,))
        if source == "SNOMEDCT_US":  # in a model of both, RxNorm's drug stands for SNOMED CT's
            yield Entry(f"{source}:{code}", code_key=normal_code(source, code))
            yield Edge(f"{source}:{code}", _id(rxcui))
