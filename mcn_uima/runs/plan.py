"""Which files a run reads and where each goes. Its refusals come before any work."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_document, real_path, unzipped_name
from mcn_uima.runs.inputs import find_inputs
from mcn_uima.runs.shard import Shard


class Task(NamedTuple):
    source: str
    name: str
    """Below the output folder."""


@dataclass(frozen=True)
class Plan:
    sources: dict[str, str]
    """Each document's path, by its name. Strings take far less room than Paths."""
    passed_over: int

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[Task]:
        return (Task(source, name) for name, source in self.sources.items())


def make_plan(
    inputs: Sequence[Path], listed: Sequence[str] | None, output: Path, shard: Shard, gunzip: bool
) -> Plan:
    check_apart = partial(_check_apart, real_output=real_path(output))
    sources: dict[str, str] = {}
    passed_over, in_other_shards = 0, False
    for root, relative, named in find_inputs(inputs, listed, check_apart):
        source = root / relative
        if not shard.takes(relative):
            in_other_shards = in_other_shards or named or is_document(source)
        elif not (named or is_document(source)):
            passed_over += 1
        else:
            check_apart(source)
            name = (unzipped_name(relative) if gunzip else relative).as_posix()
            if sources.setdefault(name, str(source)) != str(source):
                raise McnError(
                    f"{sources[name]} and {source} would both be written to {output / name}. "
                    "Name the folder above them, or run them apart."
                )
    # An empty list or shard is a night with nothing new. An empty folder is more likely a mistake.
    if not (sources or in_other_shards or listed is not None):
        raise McnError(f"There is no .xmi or .xml document in {', '.join(map(str, inputs))}.")
    _check_folders(sources, output)
    return Plan(sources, passed_over)


def _check_apart(path: Path, real_output: Path) -> None:
    real = real_path(path)
    place = real_path(path.parent) if path.is_symlink() else real
    inside = real.is_relative_to(real_output) or place.is_relative_to(real_output)
    if inside or real_output.is_relative_to(real):
        raise McnError(
            f"The output folder {real_output} overlaps the input {path}. Name a folder apart."
        )


def _check_folders(sources: dict[str, str], output: Path) -> None:
    # A link inside the output folder could lead back to the input.
    for folder in {os.path.dirname(name) for name in sources}:
        if not real_path(output / folder).is_relative_to(real_path(output)):
            raise McnError(f"{output / folder}: is a link that leaves the output folder.")
        for name in map(Path.as_posix, (Path(folder), *Path(folder).parents)):
            if name in sources or (output / name).is_file():
                raise McnError(f"{output / name}: would be both a file and a folder.")
