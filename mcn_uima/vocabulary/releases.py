"""Finds the files of a release, from its folder or from any path that leads to its main file."""

import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import NoReturn

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_of_other_format
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.rf2 import find_rf2_release

_COMPANIONS = {
    "MRCONSO.RRF": ("MRSTY.RRF", "MRCUI.RRF", "MRREL.RRF"),
    "RXNCONSO.RRF": ("RXNSTY.RRF", "RXNREL.RRF"),
    "CONCEPT.csv": ("CONCEPT_SYNONYM.csv", "CONCEPT_ANCESTOR.csv", "CONCEPT_RELATIONSHIP.csv"),
}
"""The main file of a UMLS, RxNorm or Athena release, and the files that are read with it."""
_SINGLE_FILES = (
    r"loinc\.csv",
    r"loinctablecore\.csv",
    r"icd10c.*tabular.*\.xml",
    r"icd10cm.order(?!.addenda).*\.txt",
    r"icd10cm.codes(?!.addenda).*\.txt",
    r"[^.].*\.script",
)
"""The releases that are read from one file. Of several in a folder, the first here says most."""
_SUBFOLDERS = ("META", "rrf", "LoincTable", "LoincTableCore")
_PART = re.compile(r"(.*\.rrf)\.(?!gz)[a-z]{2}(?:\.gz)?", re.IGNORECASE)


def files_of_release(path: Path) -> Iterator[TextFile]:
    """Yield the main file, then its companion files.

    The path may be a release's folder, a file, or one part of a file, such as MRCONSO.RRF.aa.gz.
    """
    if not (main := _main_file(path) if path.is_dir() else path):
        yield find_rf2_release(path) or _refuse_folder(path)
        return
    part = _PART.fullmatch(main.name)
    name = part[1] if part else main.name
    yield (part and _in_parts(main.parent, name)) or find_rf2_release(main) or TextFile((main,))
    for main_name, companions in _COMPANIONS.items():
        if name.lower().removesuffix(".gz") == main_name.lower():
            found = (_find(main.parent, other) for other in companions)
            yield from (file for file in found if file and file.size)


def _main_file(root: Path) -> Path | None:
    subfolders = (folder for name in _SUBFOLDERS for folder in _matching(root, name))
    for folder in (root, *filter(Path.is_dir, subfolders)):
        for name in _COMPANIONS:
            if file := _find(folder, name):
                return file.parts[0]
        for pattern in _SINGLE_FILES:
            if paths := _matching(folder, rf"{pattern}(\.gz)?"):
                return paths[0] if len(paths) == 1 else None
    return None


def _refuse_folder(root: Path) -> NoReturn:
    archives = _matching(root, r".*\.nlm") + _matching(root, r".*\.(zip|owl|json|xlsx)")
    raise McnError(
        f"{root}: holds no MRCONSO.RRF, CONCEPT.csv or single .script, and no one release of "
        "SNOMED CT, RxNorm, ICD-10-CM or LOINC. Name a folder that does, or the vocabulary's "
        f"files.{first_of_other_format(archives)}"
    )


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
