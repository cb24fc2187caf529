"""From vocabulary files to concepts."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.records import Concept
from mcn_uima.vocabulary.merge import merge
from mcn_uima.vocabulary.obo import read_obo
from mcn_uima.vocabulary.table import read_table


@dataclass(frozen=True)
class Source:
    name: str
    sha256: str


@dataclass(frozen=True)
class Vocabulary:
    concepts: Sequence[Concept]
    """In the order of their ids."""
    sources: tuple[Source, ...]


def read_vocabulary(paths: Sequence[Path]) -> Vocabulary:
    concepts = merge(concept for path in paths for concept in _read(path))
    return Vocabulary(concepts, tuple(map(_source, paths)))


def _read(path: Path) -> Iterator[Concept]:
    if not path.is_file():  # its checksum takes a second reading
        raise McnError(f"{path}: is not a regular file. Save it as one.")
    reader = read_obo if path.suffix.lower() == ".obo" else read_table
    concept = None
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for concept in reader(lines):
                yield concept
    except UnicodeDecodeError:
        raise McnError(f"{path}: is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
    except McnError as error:
        raise McnError(f"{path}: {error}") from None
    if concept is None:
        raise McnError(f"{path}: holds no concepts.")


def _source(path: Path) -> Source:
    with path.open("rb") as file:
        return Source(path.name, hashlib.file_digest(file, "sha256").hexdigest())
