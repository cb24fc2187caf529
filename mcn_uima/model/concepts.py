"""A model's concepts, on disk, so that a run holds only those that it meets."""

import json
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

from mcn_uima.model.manifest import CONCEPTS, reading
from mcn_uima.records import Concept

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE concepts (position INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE ids (id TEXT, position INTEGER, PRIMARY KEY (id, position)) WITHOUT ROWID;
"""


def write_concepts(folder: Path, concepts: Iterable[Concept]) -> None:
    names = [field.name for field in fields(Concept)]
    to_json = json.JSONEncoder(separators=(",", ":")).encode
    try:
        with closing(sqlite3.connect(folder / CONCEPTS)) as database, database:
            database.executescript(_SCHEMA)
            for concept_index, concept in enumerate(concepts):
                record = to_json({name: getattr(concept, name) for name in names})
                database.execute("INSERT INTO concepts VALUES (?, ?)", (concept_index, record))
                ids = ((id_, concept_index) for id_ in concept.ids)
                database.executemany("INSERT INTO ids VALUES (?, ?)", ids)
    except sqlite3.OperationalError as error:
        raise OSError(f"{folder / CONCEPTS}: {error}") from error


class ConceptTable:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        uri = f"{(folder / CONCEPTS).resolve().as_uri()}?mode=ro&immutable=1"
        self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("PRAGMA mmap_size = 2147483648")
        self.at = lru_cache(maxsize=16_384)(self._at)

    def __len__(self) -> int:
        return int(self._one("SELECT max(position) + 1 FROM concepts")[0])

    def __iter__(self) -> Iterator[Concept]:
        return map(self._at, range(len(self)))

    def knows(self, identifier: str) -> bool:
        """Whether this is the id, or an alternate id, of any concept."""
        return self._one("SELECT 1 FROM ids WHERE id = ?", identifier) is not None

    def named(self, identifier: str) -> tuple[int, ...]:
        """The position of the concept with this id, or else of those with it as an alternate."""
        with reading(self._folder):
            rows = self._database.execute("SELECT position FROM ids WHERE id = ?", (identifier,))
            concept_indices = tuple(concept_index for [concept_index] in rows)
        return tuple(p for p in concept_indices if self.at(p).id == identifier) or concept_indices

    def _at(self, concept_index: int) -> Concept:
        record = json.loads(
            self._one("SELECT record FROM concepts WHERE position = ?", concept_index)[0]
        )
        return Concept(**{name: _frozen(value) for name, value in record.items()})

    def _one(self, query: str, *values: str | int) -> Any:
        with reading(self._folder):
            return self._database.execute(query, values).fetchone()


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
