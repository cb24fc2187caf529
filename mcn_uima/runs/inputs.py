"""The files that a command names, each with its path below the output folder."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.documents import walk


class Input(NamedTuple):
    root: Path
    relative: Path
    named: bool
    """If so it is a document, whatever its extension."""


def read_list(lines: Iterable[str]) -> list[str]:
    """The paths of `--files-from`, without repeats."""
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
    tops: Sequence[Path], listed: Sequence[str] | None, check: Callable[[Path], object]
) -> Iterator[Input]:
    """With a list, `tops` is the one folder that it chooses from, or is empty."""
    if listed is not None and tops:
        [root] = tops
        for entry in listed:
            path = root / _inside(root, entry)
            for found in walk(path, check) if path.is_dir() else [path]:
                yield Input(root, found.relative_to(root), named=False)
        return
    for top in tops if listed is None else map(Path, listed):
        if top.is_dir():
            yield from (Input(top, path.relative_to(top), named=False) for path in walk(top, check))
        else:
            yield Input(top.parent, Path(top.name), named=True)


def _inside(root: Path, entry: str) -> Path:
    """The entry may start from the current folder, as `find` prints it, or from the root."""
    roots = (os.path.abspath(root), os.path.realpath(root))
    inside = [
        path.relative_to(top)
        for path in (Path(os.path.abspath(entry)), Path(os.path.abspath(root / entry)))
        for top in roots
        if path.is_relative_to(top)
    ]
    if not inside:
        raise McnError(f"--files-from: {entry} is not inside the input folder {root}.")
    return next((path for path in inside if os.path.lexists(root / path)), inside[0])
