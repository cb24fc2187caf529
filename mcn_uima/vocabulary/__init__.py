"""From vocabulary files to concepts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import SourceFile, TextFile
from mcn_uima.progress import progress
from mcn_uima.records import Concept
from mcn_uima.text import counted
from mcn_uima.vocabulary.filters import Filters, RowFilter, check_matched
from mcn_uima.vocabulary.formats import AUTO, READERS, recognise
from mcn_uima.vocabulary.locate import locate
from mcn_uima.vocabulary.merge import Merged

_BYTES_WORTH_A_BAR = 10**7


@dataclass(frozen=True)
class Vocabulary:
    concepts: Iterable[Concept]
    """In the order of their ids. It can be gone through again."""
    sources: tuple[SourceFile, ...]
    filters: tuple[str, ...] = ()
    report: tuple[str, ...] = ()
    """Lines that say what was kept and dropped."""


def read_vocabulary(
    paths: Sequence[Path], formats: Sequence[str] = (), filters: Filters | None = None
) -> Vocabulary:
    """`formats` has one for each path, or none."""
    filters = filters or Filters()
    files, merged = _files(paths, formats or [AUTO] * len(paths)), Merged()
    tallies = {file: _read(file, format_, filters, merged) for file, format_ in files.items()}
    check_matched(filters, tallies.values(), "source", "language", "domain")
    for file, tally in tallies.items():
        if not (tally.named or tally.only_describes):
            raise McnError(f"{file}: holds no concepts. {tally}{tally.values()}")
    report = [f"{file} ({files[file]}): {tally}" for file, tally in tallies.items()]

    whole = RowFilter(filters)
    merged.merge(whole)
    if not any(tally.named for tally in tallies.values()):
        raise McnError(
            f"{', '.join(map(str, files))}: only describes concepts. Add the file that names them."
        )
    check_matched(filters, [whole], "tui")
    # A local synonym under a mistyped id would otherwise become a concept unnoticed.
    naming = [(number, file) for number, file in enumerate(files) if tallies[file].named]
    report += [f"{file}: {merged.shares[number]}" for number, file in naming[1:]]
    report.append(
        f"Kept: {counted(merged.concepts, 'concept')} with "
        f"{counted(merged.names, 'name')}. {whole.losses()}"
    )
    if merged.untyped and (filters.tui or "rrf" in files.values()):
        hint = " UMLS has them in MRSTY.RRF." if merged.untyped == merged.concepts else ""
        report.append(f"Kept with no TUI: {counted(merged.untyped, 'concept')}.{hint}")
    sources = tuple(source for file in files for source in file.sources())
    return Vocabulary(merged, sources, filters.options(), tuple(report))


def _files(paths: Sequence[Path], formats: Sequence[str]) -> dict[TextFile, str]:
    """Each file with its format, once, though it be named and also found beside another."""
    files: dict[Path, tuple[TextFile, str]] = {}
    for path, format_ in zip(paths, formats, strict=True):
        for file in locate(path):
            with file.named_in_errors():
                found = recognise(file) if format_ == AUTO else format_
            files.setdefault(file.parts[0].resolve(), (file, found))
            if found not in ("rrf", "omop"):
                break  # a site's own concept.csv has no companions
    return dict(files.values())


def _read(file: TextFile, format_: str, filters: Filters, merged: Merged) -> RowFilter:
    tally, title = RowFilter(filters), f"Reading {file.parts[0].name}"
    shown = file.size > _BYTES_WORTH_A_BAR
    bar = progress(title, shown, total=file.size, unit="B", unit_scale=True, leave=False)
    with bar, file.named_in_errors():
        tally.named = merged.add(READERS[format_](file, file.lines(bar.update), tally))
    return tally
