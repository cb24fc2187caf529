"""One concept for each id, however many rows, terms and files speak of it.

Entries wait and are sorted in a temporary database, so memory does not grow with the vocabulary.
"""

import marshal
import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, TypeVar

from mcn_uima.records import Concept
from mcn_uima.text import counted, squeeze
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import RowFilter

T = TypeVar("T")

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE entries (id TEXT, file INTEGER, rank INTEGER, current INTEGER, entry BLOB);
CREATE TABLE aliases (alias TEXT, id TEXT);
CREATE TABLE moves (alias TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID;
CREATE TABLE concepts (id TEXT UNIQUE, concept BLOB);
"""
_PLAN_MOVES = """
INSERT INTO moves SELECT alias, id FROM aliases
WHERE alias != id AND alias NOT IN (SELECT id FROM entries WHERE current)
GROUP BY alias HAVING count(DISTINCT id) = 1
"""
_MOVE = """
UPDATE entries SET id = (SELECT id FROM moves WHERE alias = entries.id)
WHERE id IN (SELECT alias FROM moves)
"""
_LONGEST_CHAIN = 8
"""A successor may have been retired in its turn. The bound is for a file that holds a cycle."""


@dataclass
class Share:
    """What one file gives to the kept concepts."""

    extended: int = 0
    new: int = 0
    example: str = ""

    def __str__(self) -> str:
        example = f", such as {self.example}" if self.new else ""
        return (
            f"adds names to {counted(self.extended, 'concept')} of earlier files, and brings "
            f"{self.new:,} new{example}."
        )


class Merged:
    """`add` each file's entries and `merge` them. It then yields concepts, in order of id."""

    def __init__(self) -> None:
        # With no name, SQLite keeps it in a file that is gone when the process ends.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(_SCHEMA)
        self.shares: list[Share] = []
        """Of each file, in the order of `add`."""
        self.concepts = self.names = self.untyped = 0

    def add(self, entries: Iterable[Entry]) -> int:
        """Returns how many of them give names."""
        file, named, run = len(self.shares), 0, self._database.execute
        self.shares.append(Share())
        with _on_disk():
            for entry in entries:
                named += bool(entry.names)
                row = (entry.id, file, entry.rank, entry.current, marshal.dumps(entry[:]))
                run("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row)
                for alias in entry.aliases:
                    run("INSERT INTO aliases VALUES (?, ?)", (alias, entry.id))
        return named

    def merge(self, tally: RowFilter) -> None:
        run = self._database.execute
        with _on_disk():
            if run(_PLAN_MOVES).rowcount:
                for _ in range(_LONGEST_CHAIN):
                    if not run(_MOVE).rowcount:
                        break
            rows = run("SELECT id, file, entry FROM entries ORDER BY id, file, rank, rowid")
            for id_, group in groupby(rows, itemgetter(0)):
                entries = [(file, Entry._make(marshal.loads(entry))) for _, file, entry in group]
                if fields := self._fields([entry for _, entry in entries], tally):
                    self._credit(id_, {file for file, entry in entries if entry.names})
                    run("INSERT INTO concepts VALUES (?, ?)", (id_, marshal.dumps(fields)))

    def _credit(self, id_: str, files: set[int]) -> None:
        first, *later = (self.shares[file] for file in sorted(files))
        first.new, first.example = first.new + 1, first.example or id_
        for share in later:
            share.extended += 1

    def _fields(self, entries: list[Entry], tally: RowFilter) -> tuple[Any, ...] | None:
        given = list(filter(None, (squeeze(name) for e in entries for name in e.names)))
        synonyms = list(filter(None, (squeeze(name) for e in entries for name in e.synonyms)))
        if not given:
            tally.dropped["synonyms of concepts that are not kept"] += len(synonyms)
            tally.dropped["ids that have no name left"] += not synonyms
            return None
        tuis = _distinct(entry.tuis for entry in entries)
        wanted = [tally.wants("tui", tui) for tui in tuis]
        if not tally.keeps((bool(tuis) and not any(wanted), "concepts of other semantic types")):
            return None
        preferred = next(filter(None, (squeeze(entry.preferred) for entry in entries)), given[0])
        names = _distinct([[preferred], given, synonyms])
        tally.dropped["repeated names"] += len(given + synonyms) - len({*given, *synonyms})
        self.concepts += 1
        self.names += len(names)
        self.untyped += not tuis
        codes = _distinct(entry.codes for entry in entries)
        return names, tuis, codes, _distinct(e.alternate_ids + e.aliases for e in entries)

    def __iter__(self) -> Iterator[Concept]:
        run = self._database.execute
        for id_, fields in run("SELECT id, concept FROM concepts ORDER BY rowid"):
            names, tuis, codes, alternates = marshal.loads(fields)
            # An id with a concept of its own means that concept, and no other.
            free = (
                other
                for other in alternates
                if not run("SELECT 1 FROM concepts WHERE id = ?", (other,)).fetchone()
            )
            yield Concept(
                id=id_,
                name=names[0],
                synonyms=names[1:],
                tuis=tuis,
                codes=codes,
                alternate_ids=tuple(free),
            )


def _distinct(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(
            f"The vocabulary cannot be sorted on disk: {error}. Set TMPDIR to a folder with room."
        ) from error
