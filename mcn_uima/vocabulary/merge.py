"""Merges the entries of all vocabulary files into one concept for each id.

Entries are stored and sorted in a temporary SQLite database, so memory does not grow with the
vocabulary.
"""

import marshal
import sqlite3
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, Generic, TypeVar

from mcn_uima.errors import McnError
from mcn_uima.messages import counted
from mcn_uima.records import Concept, is_cui
from mcn_uima.text import squeeze
from mcn_uima.uima.coding_schemes import Code, normal_code
from mcn_uima.vocabulary.conventions import usual_names
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter
from mcn_uima.vocabulary.hierarchy import EDGES, INDEXES, Hierarchy

T = TypeVar("T")
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA temp_store = FILE;
CREATE TABLE entries (id TEXT, file INTEGER, rank INTEGER, current INTEGER, entry BLOB);
CREATE TABLE aliases (alias TEXT, id TEXT);
CREATE TABLE deleted (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE moves (alias TEXT PRIMARY KEY, id TEXT) WITHOUT ROWID;
CREATE TABLE concepts (id TEXT UNIQUE, names INTEGER, tuis INTEGER, concept BLOB);
CREATE TABLE {EDGES};
"""
_PLAN_MOVES = """
INSERT INTO moves SELECT alias, id FROM aliases
WHERE alias != id AND alias NOT IN (SELECT id FROM entries WHERE current)
GROUP BY alias HAVING count(DISTINCT id) = 1
"""
_MOVE = """
UPDATE {0} SET {1} = (SELECT id FROM moves WHERE alias = {0}.{1})
WHERE {1} IN (SELECT alias FROM moves)
"""
_COLUMNS_OF_IDS = (("entries", "id"), ("parents", "id"), ("parents", "parent"))
_EDGES_ABOVE_CONCEPTS = """
WITH RECURSIVE above (id) AS (
    SELECT id FROM concepts UNION SELECT parent FROM above JOIN parents USING (id)
)
SELECT DISTINCT id, parent, source FROM parents WHERE id IN above AND id != parent ORDER BY 1, 2, 3
"""
_COUNT_CONCEPTS = "SELECT count(*), total(names), total(tuis = 0) FROM concepts"
_COUNT_CHILDREN = """
SELECT count(*) FROM concepts
WHERE EXISTS (SELECT 1 FROM parents WHERE id = concepts.id AND parent != id)
"""
_DELETED = """
SELECT id FROM deleted
EXCEPT SELECT alias FROM aliases EXCEPT SELECT id FROM entries WHERE current
"""
_ALIASES_OF_DELETED_CUI = f"SELECT rowid, alias FROM aliases WHERE id IN ({_DELETED})"
_WITH_DELETED_CUI = f"SELECT rowid, id, file, entry FROM entries WHERE id IN ({_DELETED})"
_MAX_ALIAS_CHAIN = 8
"""The longest chain of retired ids that is followed. The limit stops a cycle of aliases."""
_SNOMED = "snomed"
_SHORTEST_SNOMED_CODE = 6


class ConceptMerger:
    """Merges entries into concepts.

    Call `add` for each file, then `merge` and `prune`. Iterating then yields the concepts, by id.
    """

    def __init__(self) -> None:
        # An empty name gives a temporary file, which is deleted when the process ends.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        self._database.executescript(_SCHEMA)
        self._files = 0
        self._has_code_keys = False
        self.code_joins = CodeJoins()
        self._with_conventions: set[int] = set()
        self.deleted_cuis = _Selection(self._database, _DELETED, str)
        self.edges = _Selection(self._database, _EDGES_ABOVE_CONCEPTS, Edge)
        self.deleted_by_file: dict[int, set[str]] = defaultdict(set)
        """The deleted CUIs that each file gives names to."""
        # By file: how many concepts it is the first to name, and how many it adds names to.
        self._new, self._extended = Counter[int](), Counter[int]()
        self._first_new_id: dict[int, str] = {}
        self.concepts = self.names = self.without_tui = 0

    def add(self, entries: Iterable[Entry | Edge], *, has_conventions: bool) -> int:
        """Store one file's entries, and return how many of them have names."""
        file, named, execute = self._files, 0, self._database.execute
        self._files += 1
        if has_conventions:
            self._with_conventions.add(file)
        with _explain_disk_errors():
            for entry in entries:
                if isinstance(entry, Edge):
                    execute("INSERT INTO parents VALUES (?, ?, ?)", entry)
                    continue
                if entry.deleted:
                    execute("INSERT OR IGNORE INTO deleted VALUES (?)", (entry.id,))
                    continue
                named += bool(entry.names)
                self._has_code_keys |= bool(entry.code_key)
                row = (entry.id, file, entry.rank, entry.current, marshal.dumps(entry[:]))
                execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row)
                for alias in entry.aliases:
                    execute("INSERT INTO aliases VALUES (?, ?)", (alias, entry.id))
        return named

    def merge(self, row_filter: RowFilter) -> None:
        """Move the entries of aliases to their concepts, then make one concept of each id."""
        execute = self._database.execute
        with _explain_disk_errors():
            self._drop_deleted_cuis()
            if execute(_PLAN_MOVES).rowcount + self._plan_code_joins():
                for column in _COLUMNS_OF_IDS:
                    for _ in range(_MAX_ALIAS_CHAIN):
                        if not execute(_MOVE.format(*column)).rowcount:
                            break
            self._database.executescript(INDEXES)
            rows = execute("SELECT id, file, entry FROM entries ORDER BY id, file, rank, rowid")
            for id_, group in groupby(rows, itemgetter(0)):
                entries = [(file, Entry._make(marshal.loads(entry))) for _, file, entry in group]
                if fields := self._concept_fields(entries, row_filter):
                    self._count_for_files(id_, {file for file, entry in entries if entry.names})
                    row = (id_, len(fields[0]), len(fields[1]), marshal.dumps(fields))
                    execute("INSERT INTO concepts VALUES (?, ?, ?, ?)", row)

    def prune(self, row_filter: RowFilter) -> None:
        """Drop the concepts that `--under` leaves out, and count the others."""
        database, under = self._database, row_filter.filters.under
        if under:
            kept = Hierarchy(self._select).under(under, self)
            database.create_function("is_kept", 1, kept.__contains__)
            dropped = database.execute("DELETE FROM concepts WHERE NOT is_kept(id)").rowcount
            row_filter.dropped[f"concepts not under {' or '.join(under)}"] = dropped
        counts = database.execute(_COUNT_CONCEPTS).fetchone()
        self.concepts, self.names, self.without_tui = map(int, counts)
        if under and not self.concepts:
            raise McnError(f"The other filters keep no concept under {' or '.join(under)}.")

    def describe_hierarchy(self) -> Iterator[str]:
        if Hierarchy(self._select):
            yield f"With parents: {counted(self._select(_COUNT_CHILDREN)[0], 'concept')}."

    def _select(self, query: str, *parameters: str) -> list[Any]:
        return [value for [value] in self._database.execute(query, parameters)]

    def _drop_deleted_cuis(self) -> None:
        """Let no file bring back a deleted CUI. An entry that has an id of its own keeps that."""
        execute = self._database.execute
        while aliases := execute(_ALIASES_OF_DELETED_CUI).fetchall():
            for row, alias in aliases:
                execute("DELETE FROM aliases WHERE rowid = ?", (row,))
                if is_cui(alias):  # it was merged into a CUI that was deleted in its turn
                    execute("INSERT OR IGNORE INTO deleted VALUES (?)", (alias,))
        for row, cui, file, stored in execute(_WITH_DELETED_CUI).fetchall():
            if not (entry := Entry._make(marshal.loads(stored))).names:
                continue
            self.deleted_by_file[file].add(cui)
            if not entry.aliases:
                execute("DELETE FROM entries WHERE rowid = ?", (row,))
                continue
            own_id = entry.aliases[0]
            alternates = tuple(id_ for id_ in entry.alternate_ids if id_ not in (own_id, cui))
            codes = tuple(code for code in entry.codes if code[1] != cui)
            entry = entry._replace(
                id=own_id, aliases=entry.aliases[1:], alternate_ids=alternates, codes=codes
            )
            changes = (own_id, marshal.dumps(entry[:]), row)
            execute("UPDATE entries SET id = ?, entry = ? WHERE rowid = ?", changes)

    def _plan_code_joins(self) -> int:
        """Move the entries whose id is another concept's source code. Returns how many ids move."""
        if self._files == 1 or not self._has_code_keys:
            return 0
        rows = partial(self._database.execute, "SELECT file, entry FROM entries")
        for file, entry in ((file, Entry._make(marshal.loads(entry))) for file, entry in rows()):
            if entry.code_key:
                self.code_joins.add_row(file, entry)
        for entry in (Entry._make(marshal.loads(entry)) for _, entry in rows()):
            if not entry.code_key:
                self.code_joins.add_concept(entry.id, entry.codes)
        moves = self.code_joins.resolve().items()
        return self._database.executemany(
            "INSERT OR IGNORE INTO moves VALUES (?, ?)", moves
        ).rowcount

    def _as_joined(self, entry: Entry) -> Entry:
        """An entry that joined by its code adds no second copy of it, but keeps its id."""
        if entry.id not in self.code_joins.targets:
            return entry
        return entry._replace(codes=(), alternate_ids=(entry.id, *entry.alternate_ids))

    def describe_file(self, file: int) -> str:
        """Say what a file adds to the earlier ones. Files count from 0, in the order of `add`."""
        example = f", such as {self._first_new_id[file]}" if self._new[file] else ""
        return (
            f"adds names to {counted(self._extended[file], 'concept')} of earlier files, and "
            f"brings {self._new[file]:,} new{example}."
        )

    def _count_for_files(self, id_: str, files: set[int]) -> None:
        first, *later = sorted(files)
        self._new[first] += 1
        self._first_new_id.setdefault(first, id_)
        for file in later:
            self._extended[file] += 1

    def _concept_fields(
        self, by_file: list[tuple[int, Entry]], row_filter: RowFilter
    ) -> tuple[Any, ...] | None:
        """A concept's names, TUIs, codes and alternate ids, or None if it is dropped."""
        entries = [self._as_joined(entry) for _, entry in by_file]
        main_names = list(filter(None, (squeeze(name) for e in entries for name in e.names)))
        synonyms = list(filter(None, (squeeze(name) for e in entries for name in e.synonyms)))
        if not main_names:
            row_filter.dropped["synonyms of concepts that are not kept"] += len(synonyms)
            row_filter.dropped["ids that have no name left"] += not synonyms
            return None
        tuis = _distinct(entry.tuis for entry in entries)
        wanted = [row_filter.wants("tui", tui) for tui in tuis]
        if not row_filter.keeps(
            (bool(tuis) and not any(wanted), "concepts of other semantic types")
        ):
            return None
        preferred = next(
            filter(None, (squeeze(entry.preferred) for entry in entries)), main_names[0]
        )
        names = _distinct([[preferred], main_names, synonyms])
        row_filter.dropped["repeated names"] += len(main_names + synonyms) - len(
            {*main_names, *synonyms}
        )
        if any(file in self._with_conventions for file, _ in by_file):
            as_written = (e.names for file, e in by_file if file not in self._with_conventions)
            own = filter(None, map(squeeze, chain.from_iterable(as_written)))
            names = _distinct([usual_names(names), own])
        codes = _distinct(entry.codes for entry in entries)
        return names, tuis, codes, _distinct(e.alternate_ids + e.aliases for e in entries)

    def __iter__(self) -> Iterator[Concept]:
        execute = self._database.execute
        for id_, fields in execute("SELECT id, concept FROM concepts ORDER BY rowid"):
            names, tuis, codes, alternates = marshal.loads(fields)
            # An id that is a concept itself cannot be another concept's alternate id.
            unclaimed = (
                other
                for other in alternates
                if not execute("SELECT 1 FROM concepts WHERE id = ?", (other,)).fetchone()
            )
            yield Concept(
                id=id_,
                name=names[0],
                synonyms=names[1:],
                tuis=tuis,
                codes=codes,
                alternate_ids=tuple(unclaimed),
            )


class _Selection(Generic[T]):
    """What `make` makes of each row that a query selects. It can be iterated more than once."""

    def __init__(self, database: sqlite3.Connection, query: str, make: Callable[..., T]) -> None:
        self._database, self._query, self._make = database, query, make

    def __iter__(self) -> Iterator[T]:
        return (self._make(*row) for row in self._database.execute(self._query))


def _distinct(groups: Iterable[Iterable[T]]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(groups)))


@contextmanager
def _explain_disk_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise OSError(
            f"The vocabulary cannot be sorted on disk: {error}. Set TMPDIR to a folder with room."
        ) from error


class CodeJoins:
    """Finds the concept for each row's code. Add all rows, then all concepts, and then `resolve`.

    A plain number without a scheme may be a SNOMED CT code, or a site's own id that equals one by
    chance. So such numbers join only if at least half of those in their file are SNOMED CT codes.
    If only rows have a code, the first with a name stands for the concept.
    """

    def __init__(self) -> None:
        self._rows: set[tuple[str, Code, int | None]] = set()
        """Each id, its code, and for a plain number its file."""
        self._concepts: dict[Code, set[str]] = {}
        self._first_ids: dict[Code, str] = {}
        self._numbers: dict[int, set[str]] = defaultdict(set)
        self._shared: set[str] = set()
        self._doubtful: set[str] = set()
        self.targets: dict[str, str] = {}
        """The id of the concept that each row's id joins."""

    def add_row(self, file: int, row: Entry) -> None:
        assert row.code_key
        id_, code = row.id, row.code_key
        if code[0]:
            self._rows.add((id_, code, None))
            if row.names:
                self._first_ids.setdefault(code, id_)
        elif id_.isdecimal():
            self._numbers[file].add(id_)
            if len(id_) < _SHORTEST_SNOMED_CODE:
                return
            self._rows.add((id_, code := (_SNOMED, id_), file))
        self._concepts.setdefault(code, set())

    def add_concept(self, id_: str, codes: Iterable[tuple[str, str]]) -> None:
        for code in codes:
            if (ids := self._concepts.get(normal_code(*code))) is not None:
                ids.add(id_)

    def resolve(self) -> dict[str, str]:
        """Decide which concept each row joins, and return their ids by the rows' ids."""
        for code, id_ in self._first_ids.items():
            self._concepts[code] = self._concepts[code] or {id_}
        known = Counter(file for _, code, file in self._rows if self._concepts[code])
        targets: dict[str, set[str]] = defaultdict(set)
        for id_, code, file in self._rows:
            concepts = self._concepts[code]
            if not concepts or id_ in concepts:
                continue
            if file is None or 2 * known[file] >= len(self._numbers[file]):
                targets[id_] |= concepts
            else:
                self._doubtful.add(id_)
        self._shared = {id_ for id_, concepts in targets.items() if len(concepts) > 1}
        self.targets = {id_: min(targets[id_]) for id_ in targets.keys() - self._shared}
        return self.targets

    def report(self) -> Iterator[str]:
        if self.targets:
            first = min(self.targets)
            yield (
                f"Joined by source code: {counted(len(self.targets), 'id')}, such as {first} to "
                f"{self.targets[first]}."
            )
        if self._shared:
            yield (
                f"Not joined, since several concepts have the code: "
                f"{counted(len(self._shared), 'id')}, such as {min(self._shared)}. To choose one, "
                "give the row its CUI."
            )
        if self._doubtful:
            yield (
                f"Not joined, since most numbers in the table are no SNOMED CT codes: "
                f"{counted(len(self._doubtful), 'id')}, such as {min(self._doubtful)}. If they "
                "are meant as codes, add the column `coding scheme`."
            )
