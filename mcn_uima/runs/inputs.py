"""Finds the input files of a run, from its arguments and `--files-from`."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_folder, is_hidden, walk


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


def find_inputs(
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
    """A listed path may be relative to the root, or to the current folder as `find` prints it."""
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
