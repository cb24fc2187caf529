"""A model's concepts, in an SQLite file, so that a run loads only those that it needs.

A concept's *index* is its place in the order of the ids. The file calls that `position`.
"""

import json
import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from mcn_uima.model.manifest import CONCEPTS, reading
from mcn_uima.records import Concept, is_cui
from mcn_uima.vocabulary.entries import Edge
from mcn_uima.vocabulary.hierarchy import EDGES, INDEXES, Hierarchy

_SCHEMA = f"""
PRAGMA journal_mode = OFF;
CREATE TABLE concepts (position INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE ids (id TEXT, position INTEGER, PRIMARY KEY (id, position)) WITHOUT ROWID;
CREATE TABLE deleted (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE {EDGES};
"""
_CACHED_LOOKUPS = 16_384

_decode_concept = msgspec.json.Decoder(Concept).decode


def write_concepts(
    folder: Path,
    concepts: Iterable[Concept],
    deleted_cuis: Iterable[str] = (),
    edges: Iterable[Edge] = (),
) -> None:
    """Write a model's concepts, which must be in the order of their ids."""
    names = [field.name for field in fields(Concept)]
    to_json = json.JSONEncoder(separators=(",", ":")).encode
    try:
        with closing(sqlite3.connect(folder / CONCEPTS)) as database, database:
            database.executescript(_SCHEMA)
            for index, concept in enumerate(concepts):
                record = to_json({name: getattr(concept, name) for name in names})
                database.execute("INSERT INTO concepts VALUES (?, ?)", (index, record))
                ids = ((id_, index) for id_ in dict.fromkeys(concept.ids + concept.possible_cuis))
                database.executemany("INSERT INTO ids VALUES (?, ?)", ids)
            database.executemany("INSERT INTO deleted VALUES (?)", zip(deleted_cuis))
            database.executemany("INSERT INTO parents VALUES (?, ?, ?)", edges)
            database.executescript(INDEXES)
    except sqlite3.OperationalError as error:
        raise OSError(f"{folder / CONCEPTS}: {error}") from error


class ConceptTable:
    """Looks up a model's concepts by index or by id. Threads may share one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        uri = f"{(folder / CONCEPTS).resolve().as_uri()}?mode=ro&immutable=1"
        self._database = sqlite3.connect(uri, uri=True, check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.execute("PRAGMA mmap_size = 2147483648")
        # A file may lack these tables. SQLite then finds the empty ones.
        self._database.executescript(
            f"ATTACH ':memory:' AS m; CREATE TABLE m.deleted (id TEXT); CREATE TABLE m.{EDGES}"
        )
        self._lock = threading.Lock()
        self.at = lru_cache(_CACHED_LOOKUPS)(self._at)
        self.with_id = lru_cache(_CACHED_LOOKUPS)(self._with_id)
        self.is_deleted = lru_cache(_CACHED_LOOKUPS)(self._is_deleted)
        self.hierarchy = Hierarchy(self._select)

    def __len__(self) -> int:
        return int(self._select("SELECT max(position) + 1 FROM concepts")[0])

    def __iter__(self) -> Iterator[Concept]:
        return map(self._at, range(len(self)))

    def named(self, identifier: str) -> tuple[int, ...]:
        """The index of the concept with this id, or else of all that `with_id` finds."""
        indices = self.with_id(identifier)
        return tuple(index for index in indices if self.at(index).id == identifier) or indices

    def successor(self, identifier: str) -> Concept | None:
        """The concept that a retired CUI now means. None for any other id."""
        if is_cui(identifier) and len(indices := self.with_id(identifier)) == 1:
            concept = self.at(indices[0])
            if concept.supersedes(identifier):
                return concept
        return None

    def under(self, identifiers: Iterable[str]) -> list[Concept]:
        """The concepts with these ids or source codes, and their descendants."""
        ids = sorted(self.hierarchy.under(identifiers, self))
        return [each for id_ in ids for each in map(self.at, self.named(id_)) if each.id == id_]

    def is_broader(self, index: int, other: int) -> bool:
        """Whether the hierarchy has the concept at `index` above the other."""
        return self.hierarchy.is_above(self.at(index).id, self.at(other).id)

    def broadest(self, identifiers: Sequence[str]) -> str | None:
        """Of the ids of several tied concepts, the one that is above all the others, if any."""
        if any(len(self.named(each)) != 1 for each in identifiers):
            return None
        own_ids = [self.at(self.named(each)[0]).id for each in identifiers]
        top = self.hierarchy.broadest(set(own_ids))
        # A term that stands in the tie with two of its possible CUIs is still a tie.
        return identifiers[own_ids.index(top)] if top and own_ids.count(top) == 1 else None

    def count_deleted(self) -> int:
        return int(self._select("SELECT count(*) FROM deleted")[0])

    def _is_deleted(self, identifier: str) -> bool:
        """Whether UMLS retired this CUI with no synonymous successor."""
        is_listed = self._select("SELECT 1 FROM deleted WHERE id = ?", identifier)
        return bool(is_listed) and not self.with_id(identifier)

    def _with_id(self, identifier: str) -> tuple[int, ...]:
        """The indices of all concepts that have this id as their own, alternate or possible."""
        return tuple(self._select("SELECT position FROM ids WHERE id = ?", identifier))

    def _at(self, index: int) -> Concept:
        [record] = self._select("SELECT record FROM concepts WHERE position = ?", index)
        return _decode_concept(record)

    def _select(self, query: str, *parameters: str | int) -> list[Any]:
        # A connection shares its prepared statements. From Python 3.12 on, two threads that run
        # one at the same time can get each other's rows.
        with self._lock, reading(self._folder):
            return [value for [value] in self._database.execute(query, parameters)]
