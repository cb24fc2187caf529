"""The plan of a run: which documents it reads and where it writes each, checked before any work.

The documents come from its arguments or `--files-from`, and a shard takes a part of them.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from mcn_uima.errors import McnError
from mcn_uima.files.documents import (
    is_document,
    is_folder,
    is_hidden,
    is_note,
    real_path,
    unzipped_name,
    walk,
)
from mcn_uima.files.other_formats import first_of_other_format
from mcn_uima.files.permissions import Permissions, permissions_of

NEEDS_FIND = "For notes in plain text, pass --find."


class Task(NamedTuple):
    """One document to annotate."""

    source: str
    """The path of the input."""
    name: str
    """The path of the output, relative to the output folder."""

    @property
    def is_note(self) -> bool:
        """Whether the input is a plain note, whose output has a name of its own."""
        return is_note(Path(self.source)) and not is_note(Path(self.name))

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


@dataclass(frozen=True)
class Shard:
    """One of `count` disjoint parts of the documents, as `--shard I/N` names it."""

    number: int = 1
    """Counted from 1."""
    count: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse "I/N". 0/N means N/N, so that jobs can be numbered from 0 or from 1."""
        match = re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text)
        if not match or not 0 <= int(match[1]) <= int(match[2]) > 0:
            raise ValueError(f"{text!r} is not I/N, with I from 1 to N or from 0 to N-1.")
        return cls(int(match[1]) or int(match[2]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def contains(self, relative: Path) -> bool:
        """Decided by a hash of the path alone, so the answer is the same on every machine."""
        if self.count == 1:
            return True
        digest = hashlib.sha256(os.fsencode(unzipped_name(relative).as_posix())).digest()
        return int.from_bytes(digest[:8]) % self.count == self.number - 1


def make_plan(
    inputs: Sequence[Path],
    listed: Sequence[str] | None,
    output: Path,
    shard: Shard,
    *,
    gunzip: bool,
    takes_notes: bool,
) -> Plan:
    """Find a run's documents, and check that none would be written over an input or another."""
    real_output = real_path(output)
    empty_links: list[Path] = []

    def check_folder(folder: Path) -> None:
        _check_no_overlap(folder, real_output)
        with suppress(OSError):  # the walk reports a folder that cannot be read
            if folder.is_symlink() and not os.listdir(folder):
                empty_links.append(folder)

    sources: dict[str, str] = {}
    passed_over, in_other_shards = 0, False
    for root, relative, is_named in _find_inputs(inputs, listed, check_folder):
        source = root / relative
        is_plain = takes_notes and is_note(source)
        if not shard.contains(relative):
            in_other_shards = in_other_shards or is_named or is_plain or is_document(source)
        elif not (is_named or is_plain or is_document(source)):
            passed_over += 1
        else:
            _check_no_overlap(source, real_output)
            name = unzipped_name(relative).as_posix() + (".xmi" if is_plain else "")
            if not gunzip and unzipped_name(relative) != relative:
                name += relative.suffix
            if sources.setdefault(name, str(source)) != str(source):
                raise McnError(
                    f"{sources[name]} and {source} would both be written to {output / name}. "
                    "Pass a folder above both, use two output folders, or leave one out."
                )
    # An empty list or shard is normal for a nightly job. An empty folder is more likely a mistake.
    if not (sources or in_other_shards or listed is not None):
        files = [root / relative for root, relative, _ in _find_inputs(inputs, None, str)]
        raise McnError(
            f"There is no {'.txt, ' * takes_notes}.xmi, .xml or JSON CAS document in "
            f"{', '.join(map(str, inputs))}."
            + (first_of_other_format(files) or f" {NEEDS_FIND}" * any(map(is_note, files)))
        )
    _check_folders(sources, output)
    return Plan(sources, passed_over, empty_links)


class InputFile(NamedTuple):
    """A file at `root / relative`. Its output has the same relative path in the output folder."""

    root: Path
    relative: Path
    is_named: bool
    """Whether the user named this very file, which makes it a document whatever its extension."""


def read_list(lines: Iterable[str]) -> list[str]:
    """Read the paths of `--files-from`, one on each line, and drop repeats."""
    paths: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise McnError(f"--files-from, line {number}: is not UTF-8 with a path on each line.")
        path = line.strip()
        if len(path) > 1 and path[0] == path[-1] == '"':
            path = path[1:-1]
        paths[path] = None
    return list(filter(None, paths))


def _find_inputs(
    arguments: Sequence[Path], listed: Sequence[str] | None, check_folder: Callable[[Path], object]
) -> Iterator[InputFile]:
    """Yield every file. `check_folder` is called for each folder before it is read.

    If there is a list, `arguments` is either empty or the one folder that the list selects from.
    """
    if listed is not None and arguments:
        [root] = arguments
        for entry in listed:
            relative = _relative_to_root(root, entry)
            if any(map(is_hidden, relative.parts)):
                continue  # `find` lists what a walk leaves out
            path = root / relative
            for file in walk(path, check_folder) if is_folder(path) else [path]:
                yield InputFile(root, file.relative_to(root), is_named=False)
        return
    for path in arguments if listed is None else map(Path, listed):
        if path.is_dir():
            for file in walk(path, check_folder):
                yield InputFile(path, file.relative_to(path), is_named=False)
        else:
            yield InputFile(path.parent, Path(path.name), is_named=True)


def _relative_to_root(root: Path, entry: str) -> Path:
    """A listed path, made relative to the root. It may also be as `find` prints it."""
    roots = (os.path.abspath(root), os.path.realpath(root))
    inside = [
        path.relative_to(root_path)
        for path in (Path(os.path.abspath(entry)), Path(os.path.abspath(root / entry)))
        for root_path in roots
        if path.is_relative_to(root_path)
    ]
    if not inside:
        raise McnError(f"--files-from: {entry} is not inside the input folder {root}.")
    return next((path for path in inside if os.path.lexists(root / path)), inside[0])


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
