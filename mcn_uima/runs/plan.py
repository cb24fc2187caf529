"""The plan of a run: which documents it reads and where it writes each, checked before any work."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_document, real_path, unzipped_name
from mcn_uima.files.other_formats import first_of_other_format
from mcn_uima.files.permissions import Permissions, permissions_of
from mcn_uima.runs.inputs import find_inputs
from mcn_uima.runs.shard import Shard


class Task(NamedTuple):
    """One document to annotate."""

    source: str
    """The path of the input."""
    name: str
    """The path of the output, relative to the output folder."""

    def permissions(self) -> Permissions:
        """Who can read the input, through the folders from the run's input folder down."""
        return permissions_of(self.source, folders=self.name.count("/") + 1)


@dataclass(frozen=True)
class Plan:
    """The tasks of a run, in order."""

    sources: dict[str, str]
    """`Task.source` by `Task.name`. Strings take far less memory than `Path` objects."""
    passed_over: int
    """The number of input files that are not documents."""
    empty_links: list[Path]
    """The input folders that are links to an empty folder, as a lost mount leaves them."""

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Task]:
        return (Task(source, name) for name, source in self.sources.items())


def make_plan(
    inputs: Sequence[Path], listed: Sequence[str] | None, output: Path, shard: Shard, gunzip: bool
) -> Plan:
    real_output = real_path(output)
    empty_links: list[Path] = []

    def check_folder(folder: Path) -> None:
        _check_no_overlap(folder, real_output)
        with suppress(OSError):  # the walk reports a folder that cannot be read
            if folder.is_symlink() and not os.listdir(folder):
                empty_links.append(folder)

    sources: dict[str, str] = {}
    passed_over, in_other_shards = 0, False
    for root, relative, is_named in find_inputs(inputs, listed, check_folder):
        source = root / relative
        if not shard.contains(relative):
            in_other_shards = in_other_shards or is_named or is_document(source)
        elif not (is_named or is_document(source)):
            passed_over += 1
        else:
            _check_no_overlap(source, real_output)
            name = (unzipped_name(relative) if gunzip else relative).as_posix()
            if sources.setdefault(name, str(source)) != str(source):
                raise McnError(
                    f"{sources[name]} and {source} would both be written to {output / name}. "
                    "Pass the folder that holds both, or use two output folders."
                )
    # An empty list or shard is normal for a nightly job. An empty folder is more likely a mistake.
    if not (sources or in_other_shards or listed is not None):
        files = (root / relative for root, relative, _ in find_inputs(inputs, None, str))
        raise McnError(
            f"There is no .xmi, .xml or JSON CAS document in {', '.join(map(str, inputs))}."
            + first_of_other_format(files)
        )
    _check_folders(sources, output)
    return Plan(sources, passed_over, empty_links)


def _check_no_overlap(path: Path, real_output: Path) -> None:
    """Refuse an input that is inside the output folder, or that contains it."""
    real = real_path(path)
    parent = real_path(path.parent) if path.is_symlink() else real
    inside = real.is_relative_to(real_output) or parent.is_relative_to(real_output)
    if inside or real_output.is_relative_to(real):
        raise McnError(
            f"The output folder {real_output} overlaps the input {path}. Choose another one."
        )


def _check_folders(sources: dict[str, str], output: Path) -> None:
    # A link inside the output folder could lead back to the input.
    for folder in {os.path.dirname(name) for name in sources}:
        if not real_path(output / folder).is_relative_to(real_path(output)):
            raise McnError(f"{output / folder}: is a link that leaves the output folder.")
        for name in map(Path.as_posix, (Path(folder), *Path(folder).parents)):
            if name in sources or (output / name).is_file():
                raise McnError(f"{output / name}: would be both a file and a folder.")
