"""Reads vocabulary files and merges them into concepts.

A format is a module whose reader yields `Entry`s and `Edge`s, and a row in `FORMATS`.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import SourceFile, TextFile
from mcn_uima.messages import counted
from mcn_uima.records import Concept
from mcn_uima.vocabulary.ctakes import is_bsv, is_hsqldb, read_bsv, read_hsqldb
from mcn_uima.vocabulary.entries import (
    Edge,
    Entry,
    Filters,
    RowFilter,
    check_matched,
    lines_with_progress,
)
from mcn_uima.vocabulary.icd10cm import is_icd10cm, read_icd10cm
from mcn_uima.vocabulary.loinc import find_loinc_table, read_loinc
from mcn_uima.vocabulary.medcat import is_medcat, read_medcat
from mcn_uima.vocabulary.merge import ConceptMerger
from mcn_uima.vocabulary.obo import is_obo, read_obo
from mcn_uima.vocabulary.omop import find_omop_table, read_omop
from mcn_uima.vocabulary.releases import files_of_release
from mcn_uima.vocabulary.rf2 import is_rf2, read_rf2
from mcn_uima.vocabulary.rrf import is_rrf, read_rrf, rrf_table
from mcn_uima.vocabulary.rxnorm import is_rxnorm, read_rxnorm
from mcn_uima.vocabulary.scispacy import is_scispacy, read_scispacy
from mcn_uima.vocabulary.table import is_name_table, read_name_table
from mcn_uima.vocabulary.unread import refuse_unread
from mcn_uima.vocabulary.usagi import find_usagi_table, read_usagi_names

log = logging.getLogger(__name__)

AUTO = "auto"
"""The format name that asks for the format to be detected."""


class Format(NamedTuple):
    """A format of vocabulary files."""

    matches: Callable[[TextFile], object]
    """Tells from a file's name and first lines whether it has this format."""
    read: Callable[[TextFile, Iterable[str], RowFilter], Iterator[Entry | Edge]]
    """Gets the file, its lines, and the filter that chooses and counts its rows."""
    has_conventions: bool = False
    """Whether its names may be SNOMED CT's or RxNorm's, and so follow their conventions."""


FORMATS = {
    "rf2": Format(is_rf2, read_rf2, has_conventions=True),
    "scispacy": Format(is_scispacy, read_scispacy, has_conventions=True),
    "rxnorm": Format(is_rxnorm, read_rxnorm, has_conventions=True),
    "rrf": Format(is_rrf, read_rrf, has_conventions=True),
    "icd10cm": Format(is_icd10cm, read_icd10cm),
    "obo": Format(is_obo, read_obo),
    "hsqldb": Format(is_hsqldb, read_hsqldb, has_conventions=True),
    "bsv": Format(is_bsv, read_bsv),
    "usagi": Format(find_usagi_table, read_usagi_names),
    "omop": Format(find_omop_table, read_omop, has_conventions=True),
    "loinc": Format(find_loinc_table, read_loinc),
    "medcat": Format(is_medcat, read_medcat, has_conventions=True),
    "table": Format(is_name_table, read_name_table),
}
"""The formats, by their names in `--format`. A file has the first one that matches."""


@dataclass(frozen=True)
class Vocabulary:
    """The concepts to build a model from, with the files and filters that produced them."""

    concepts: Iterable[Concept]
    """The concepts, sorted by id. They can be iterated more than once."""
    sources: tuple[SourceFile, ...]
    filters: tuple[str, ...] = ()
    """The filters that were applied, as command-line options."""
    report: tuple[str, ...] = ()
    """Lines that say what was kept and dropped."""
    deleted_cuis: Iterable[str] = ()
    """The CUIs that UMLS retired with no synonymous successor."""
    has_mrcui: bool = False
    """Whether the files include MRCUI.RRF, which lists the retired CUIs."""
    edges: Iterable[Edge] = ()
    """The part of the hierarchy that leads up from the concepts."""


def read_vocabulary(
    paths: Sequence[Path], formats: Sequence[str] = (), filters: Filters | None = None
) -> Vocabulary:
    """Read and merge vocabularies. `formats` has one format for each path, or is empty."""
    filters = filters or Filters()
    files, merger = _find_files(paths, formats or [AUTO] * len(paths)), ConceptMerger()
    row_filters = {file: _read(file, FORMATS[files[file]], filters, merger) for file in files}
    check_matched(filters, row_filters.values(), "source", "language", "domain")
    for file, row_filter in row_filters.items():
        if not (row_filter.named_entries or row_filter.only_describes):
            raise McnError(f"{file}: holds no concepts. {row_filter}{row_filter.describe_seen()}")
    report = [f"{file} ({files[file]}): {row_filters[file]}" for file in files]

    concept_filter = RowFilter(filters)
    merger.merge(concept_filter)
    for index, file in enumerate(files):
        if cuis := merger.deleted_by_file.get(index):
            log.warning(
                "%s: UMLS has deleted %s that it names, such as %s. Its rows for them are dropped, "
                "or keep only their own id if they have one. Give them a current CUI.",
                *(file, counted(len(cuis), "CUI"), min(cuis)),
            )
    with_names = [(i, file) for i, file in enumerate(files) if row_filters[file].named_entries]
    if not with_names:
        raise McnError(
            f"{', '.join(map(str, files))}: only describes concepts. Add the file that names them."
        )
    check_matched(filters, [concept_filter], "tui")
    merger.prune(concept_filter)
    # Say what each later file adds, so that a synonym under a mistyped id shows as a new concept.
    report += [f"{file}: {merger.describe_file(index)}" for index, file in with_names[1:]]
    report += merger.code_joins.report()
    report.append(
        f"Kept: {counted(merger.concepts, 'concept')} with "
        f"{counted(merger.names, 'name')}. {concept_filter.describe_dropped()}"
    )
    report += merger.describe_hierarchy()
    if merger.without_tui and (filters.tui or "rrf" in files.values()):
        hint = " UMLS has them in MRSTY.RRF." if merger.without_tui == merger.concepts else ""
        report.append(f"Kept with no TUI: {counted(merger.without_tui, 'concept')}.{hint}")
    sources = tuple(source for file in files for source in file.sources())
    has_mrcui = any(rrf_table(f) == "MRCUI" for f in files if files[f] == "rrf")
    return Vocabulary(
        merger,
        sources,
        filters.options(),
        tuple(report),
        merger.deleted_cuis,
        has_mrcui,
        merger.edges,
    )


def _find_files(paths: Sequence[Path], formats: Sequence[str]) -> dict[TextFile, str]:
    """Map each file to its format. A file that several paths lead to is listed once."""
    files: dict[Path, tuple[TextFile, str]] = {}
    for path, requested in zip(paths, formats, strict=True):
        for file in files_of_release(path):
            with file.named_in_errors():
                format_ = _format_of(file, requested)
            files.setdefault(file.parts[0].resolve(), (file, format_))
            if format_ not in ("rrf", "rxnorm", "omop"):
                break  # a site's table that happens to be named concept.csv has no companion files
    # An extension of SNOMED CT changes the edition that it builds on, so they are read as one.
    parts = [part for file, format_ in files.values() if format_ == "rf2" for part in file.parts]
    snomed = TextFile(tuple(dict.fromkeys(parts)))
    return {snomed if format_ == "rf2" else file: format_ for file, format_ in files.values()}


def _format_of(file: TextFile, requested: str) -> str:
    if is_rf2(file):  # any other reader would take its inactive rows too
        return "rf2"
    if not is_scispacy(file):
        refuse_unread(file)
    if requested != AUTO:
        return requested
    return next(name for name, each in FORMATS.items() if each.matches(file))


def _read(file: TextFile, format_: Format, filters: Filters, merger: ConceptMerger) -> RowFilter:
    """Add a file's entries to the merger. The returned filter holds the file's counts."""
    row_filter = RowFilter(filters)
    with file.named_in_errors(), closing(lines_with_progress(file)) as lines:
        entries = format_.read(file, lines, row_filter)
        row_filter.named_entries = merger.add(entries, has_conventions=format_.has_conventions)
    return row_filter
