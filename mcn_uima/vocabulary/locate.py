"""Finds the vocabulary files that a path stands for."""

import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from string import ascii_lowercase

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_of_other_format
from mcn_uima.files.text_file import TextFile

_COMPANIONS = {
    "MRCONSO.RRF": ("MRSTY.RRF", "MRCUI.RRF"),
    "CONCEPT.csv": ("CONCEPT_SYNONYM.csv",),
}
"""The main file of a UMLS or Athena release, and the files that are read with it."""

_PART = re.compile(r"(.*\.rrf)\.(?!gz)[a-z]{2}(?:\.gz)?", re.IGNORECASE)


def locate(path: Path) -> Iterator[TextFile]:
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
