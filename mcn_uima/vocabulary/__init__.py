"""Reads vocabulary files and merges them into concepts.

A format is a module whose reader yields `Entry`s, and a row in `FORMATS`.
"""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_of_other_format
from mcn_uima.files.text_file import SourceFile, TextFile
from mcn_uima.messages import counted, progress
from mcn_uima.records import Concept
from mcn_uima.vocabulary.ctakes import is_bsv, is_hsqldb, read_bsv, read_hsqldb
from mcn_uima.vocabulary.entries import Entry, Filters, RowFilter, check_matched
from mcn_uima.vocabulary.merge import ConceptMerger
from mcn_uima.vocabulary.obo import is_obo, read_obo
from mcn_uima.vocabulary.omop import find_omop_table, read_omop
from mcn_uima.vocabulary.rrf import is_rrf, read_rrf, rrf_table
from mcn_uima.vocabulary.table import is_name_table, read_name_table
from mcn_uima.vocabulary.usagi import find_usagi_table, read_usagi_names

log = logging.getLogger(__name__)

AUTO = "auto"
"""The format name that asks for the format to be detected."""
_MIN_BYTES_FOR_PROGRESS = 10**7
_COMPANIONS = {
    "MRCONSO.RRF": ("MRSTY.RRF", "MRCUI.RRF"),
    "CONCEPT.csv": ("CONCEPT_SYNONYM.csv",),
}
"""The main file of a UMLS or Athena release, and the files that are read with it."""
_PART = re.compile(r"(.*\.rrf)\.(?!gz)[a-z]{2}(?:\.gz)?", re.IGNORECASE)


class Format(NamedTuple):
    """A format of vocabulary files."""

    matches: Callable[[TextFile], object]
    """Tells from a file's name and first lines whether it has this format."""
    read: Callable[[TextFile, Iterable[str], RowFilter], Iterator[Entry]]
    """Gets the file, its lines, and the filter that chooses and counts its rows."""


FORMATS = {
    "rrf": Format(is_rrf, read_rrf),
    "obo": Format(is_obo, read_obo),
    "hsqldb": Format(is_hsqldb, read_hsqldb),
    "bsv": Format(is_bsv, read_bsv),
    "usagi": Format(find_usagi_table, read_usagi_names),
    "omop": Format(find_omop_table, read_omop),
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


def read_vocabulary(
    paths: Sequence[Path], formats: Sequence[str] = (), filters: Filters | None = None
) -> Vocabulary:
    """Read and merge vocabularies. `formats` has one format for each path, or is empty."""
    filters = filters or Filters()
    files, merger = _find_files(paths, formats or [AUTO] * len(paths)), ConceptMerger()
    row_filters = {file: _read(file, format_, filters, merger) for file, format_ in files.items()}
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
    # Say what each later file adds, so that a synonym under a mistyped id shows as a new concept.
    report += [f"{file}: {merger.describe_file(index)}" for index, file in with_names[1:]]
    report += merger.code_joins.report()
    report.append(
        f"Kept: {counted(merger.concepts, 'concept')} with "
        f"{counted(merger.names, 'name')}. {concept_filter.describe_dropped()}"
    )
    if merger.without_tui and (filters.tui or "rrf" in files.values()):
        hint = " UMLS has them in MRSTY.RRF." if merger.without_tui == merger.concepts else ""
        report.append(f"Kept with no TUI: {counted(merger.without_tui, 'concept')}.{hint}")
    sources = tuple(source for file in files for source in file.sources())
    has_mrcui = any(rrf_table(f) == "MRCUI" for f in files if files[f] == "rrf")
    return Vocabulary(
        merger, sources, filters.options(), tuple(report), merger.deleted_cuis, has_mrcui
    )


def _find_files(paths: Sequence[Path], formats: Sequence[str]) -> dict[TextFile, str]:
    """Map each file to its format. A file that several paths lead to is listed once."""
    files: dict[Path, tuple[TextFile, str]] = {}
    for path, requested in zip(paths, formats, strict=True):
        for file in _locate(path):
            with file.named_in_errors():
                _ = file.head  # this refuses a format that no reader knows
                matching = (name for name, each in FORMATS.items() if each.matches(file))
                format_ = next(matching) if requested == AUTO else requested
            files.setdefault(file.parts[0].resolve(), (file, format_))
            if format_ not in ("rrf", "omop"):
                break  # a site's table that happens to be named concept.csv has no companion files
    return dict(files.values())


def _read(file: TextFile, format_: str, filters: Filters, merger: ConceptMerger) -> RowFilter:
    """Add a file's entries to the merger. The returned filter holds the file's counts."""
    row_filter, title = RowFilter(filters), f"Reading {file.parts[0].name}"
    shown = file.size > _MIN_BYTES_FOR_PROGRESS
    bar = progress(title, shown, total=file.size, unit="B", unit_scale=True, leave=False)
    with bar, file.named_in_errors():
        entries = FORMATS[format_].read(file, file.lines(bar.update), row_filter)
        row_filter.named_entries = merger.add(entries)
    return row_filter


def _locate(path: Path) -> Iterator[TextFile]:
    """Yield the main file, then its companion files.

    The path may be a release's folder, a file, or one part of a file, such as MRCONSO.RRF.aa.gz.
    """
    if path.is_dir():
        path = _main_file(path)
    part = _PART.fullmatch(path.name)
    name = part[1] if part else path.name
    yield (part and _in_parts(path.parent, name)) or TextFile((path,))
    for main, companions in _COMPANIONS.items():
        if name.lower().removesuffix(".gz") == main.lower():
            yield from filter(None, (_find(path.parent, other) for other in companions))


def _main_file(root: Path) -> Path:
    for folder in filter(Path.is_dir, (root, root / "META")):
        for name in _COMPANIONS:
            if file := _find(folder, name):
                return file.parts[0]
    scripts = _matching(root, r"[^.].*\.script(\.gz)?")
    if len(scripts) != 1:
        archives = _matching(root, r".*\.nlm") + _matching(root, r".*\.(zip|owl|json|xlsx)")
        raise McnError(
            f"{root}: holds no MRCONSO.RRF, CONCEPT.csv or single .script. Name a folder that "
            f"does, or the vocabulary's files.{first_of_other_format(archives)}"
        )
    return scripts[0]


def _find(folder: Path, name: str) -> TextFile | None:
    whole = _matching(folder, rf"{re.escape(name)}(\.gz)?")
    return TextFile((whole[0],)) if whole else _in_parts(folder, name)


def _in_parts(folder: Path, name: str) -> TextFile | None:
    """The file that is split into `name`.aa, `name`.ab and so on, if there is one."""

    def letters(part: Path) -> str:
        return part.name[len(name) + 1 :][:2].lower()

    plain = _matching(folder, rf"{re.escape(name)}\.(?!gz)[a-z]{{2}}")
    gzipped = _matching(folder, rf"{re.escape(name)}\.[a-z]{{2}}\.gz")
    present = set(map(letters, plain + gzipped))
    if not present:
        return None
    for expected, _ in zip(map("".join, product(ascii_lowercase, repeat=2)), present, strict=False):
        if expected not in present:
            raise McnError(f"{folder / name}: its part .{expected} is missing.")
    for parts in (plain, gzipped):
        if len(parts) == len(present):
            return TextFile(tuple(sorted(parts, key=letters)))
    raise McnError(f"{folder / name}: some of its parts are gzipped and some not. Unpack them all.")


def _matching(folder: Path, pattern: str) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
