"""Reads SNOMED CT in its Release Format 2 (RF2): tab-separated tables, in a folder or a ZIP file.

A row is one version of a component, and the latest version counts. So a Full release reads as its
Snapshot does, and an extension can retire what the International Edition has.
"""

import logging
import re
import sqlite3
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.conventions import tuis_of_tags
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter, coded, lines_with_progress

log = logging.getLogger(__name__)

_FILE = re.compile(
    r"(?:.*/)?x?(?:sct2_(?P<table>concept|description|relationship)_|der2_crefset_language)"
    r"[^_/]*(?P<type>snapshot|full|delta)[^/]*\.txt(?:\.gz)?",
    re.IGNORECASE,
)
_RELEASE_TYPES = ("snapshot", "full", "delta")
_COLUMNS = {
    "concept": (),
    "description": ("conceptId", "languageCode", "typeId", "term"),
    "relationship": ("sourceId", "destinationId", "typeId"),
    "language": ("refsetId", "referencedComponentId", "acceptabilityId"),
}
"""The columns that are read from each table, besides those that all have."""
_VERSION = ("id", "effectiveTime", "active")
_FULLY_SPECIFIED, _IS_A = "900000000000003001", "116680003"
_PREFERRED, _US_ENGLISH = "900000000000548007", "900000000000509007"
# Beside `max`, SQLite takes the other columns from the row that has it. A version with no date is
# not yet published, and so is the latest.
_LATEST_ACTIVE = """
CREATE TABLE {name} AS SELECT {columns} FROM (
    SELECT *, max(coalesce(nullif(effectiveTime, ''), 'unpublished')) FROM versions GROUP BY id
) WHERE active = '1'
"""
_JOIN = f"""
CREATE TABLE preferred AS
SELECT referencedComponentId AS id, max(refsetId = '{_US_ENGLISH}') + 1 AS preference
FROM language WHERE acceptabilityId = '{_PREFERRED}' GROUP BY 1;
CREATE INDEX preferred_ids ON preferred (id);
"""
_NAMES = f"""
SELECT conceptId, languageCode, typeId = '{_FULLY_SPECIFIED}' AS is_specified, term
FROM description LEFT JOIN preferred USING (id)
WHERE conceptId IN (SELECT id FROM concept)
ORDER BY conceptId, preference IS NULL AND NOT is_specified, is_specified, -preference, id
"""
"""A concept's preferred terms come first, then its fully specified names, then its synonyms."""
_FINDINGS_NAMES = """
SELECT lower(term) FROM description WHERE conceptId IN (
    SELECT conceptId FROM description WHERE term LIKE '% (disorder)' OR term LIKE '% (finding)'
) AND conceptId IN (SELECT id FROM concept)
"""
_MORPHOLOGY = " (morphologic abnormality)"
_PARENTS = f"SELECT sourceId, destinationId FROM relationship WHERE typeId = '{_IS_A}'"
_METADATA = re.compile(
    r".*\((.*metadata.*|linkage concept|link assertion|namespace concept|SNOMED RT\+CTV3)\)"
)
_ROUNDED = re.compile(r"[0-9.,]+E\+[0-9]+")
_LANGUAGES = {"en": "ENG", "es": "SPA", "fr": "FRE", "de": "GER", "nl": "DUT", "sv": "SWE"}
"""UMLS's names for languages, which `--language` takes. Any other keeps its two letters."""


class _Table(NamedTuple):
    """One file of a release."""

    path: str
    """On disk, or within the ZIP file."""
    name: str
    """A key of `_COLUMNS`."""
    release_type: str
    archive: Path | None = None


def find_rf2_release(path: Path) -> TextFile | None:
    """The release that a folder or a ZIP file holds, or that a file is a table of."""
    if path.is_dir():
        tables = _choose(map(Path.as_posix, path.rglob("*")))
    elif named := _choose([path.name]):
        type_ = named[0].release_type
        above = [folder for folder in path.absolute().parents[:3] if folder.name.lower() == type_]
        others = above[0].rglob("*") if above else path.parent.iterdir()
        tables = _choose(map(Path.as_posix, others), [type_])
    else:
        return None
    return TextFile(tuple(Path(table.path) for table in tables)) if tables else None


def is_rf2(file: TextFile) -> bool:
    return any(_tables(file))


def read_rf2(release: TextFile, _: Iterable[str], row_filter: RowFilter) -> Iterator[Entry | Edge]:
    """Read the active concepts, with their active names and their parents."""
    tables = list(_tables(release))
    if {table.release_type for table in tables} == {"delta"}:
        raise McnError("is an RF2 Delta, which has only the latest changes. Pass the Snapshot.")
    if missing := {"concept", "description"} - {table.name for table in tables}:
        raise McnError(
            f"lacks RF2's file sct2_{min(missing).title()}_Snapshot. Pass the release's folder or "
            "ZIP file, with the files' own names."
        )
    if not any(table.name == "relationship" for table in tables):
        log.warning("%s: has no file sct2_Relationship, so it gives no hierarchy.", release)
    with closing(sqlite3.connect("")) as database:
        for name in _COLUMNS:
            _load_active_rows(database, name, tables, row_filter)
        database.executescript(_JOIN)
        findings = {name for [name] in database.execute(_FINDINGS_NAMES)}
        for id_, rows in groupby(database.execute(_NAMES), itemgetter(0)):
            yield from _entry(id_, [row[1:] for row in rows], findings, row_filter)
        yield from (Edge(*ids) for ids in database.execute(_PARENTS))


def _choose(paths: Iterable[str], types: Iterable[str] = _RELEASE_TYPES) -> list[_Table]:
    """The RF2 files among some paths, of the first release type that there is."""
    matches = filter(None, map(_FILE.fullmatch, sorted(paths)))
    tables = [_Table(m[0], (m["table"] or "language").lower(), m["type"].lower()) for m in matches]
    by_type = ([table for table in tables if table.release_type == type_] for type_ in types)
    return next(filter(None, by_type), [])


def _tables(release: TextFile) -> Iterator[_Table]:
    for part in release.parts:
        yield from _choose([part.as_posix()])
        if part.suffix.lower() == ".zip":
            with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(part) as archive:
                yield from (table._replace(archive=part) for table in _choose(archive.namelist()))


def _load_active_rows(
    database: sqlite3.Connection, name: str, tables: Iterable[_Table], row_filter: RowFilter
) -> None:
    """Make the table `name` of the components whose latest version is active."""
    columns, read = (*_VERSION, *_COLUMNS[name]), 0
    listed, marks = ", ".join(columns), ", ".join("?" * len(columns))
    database.execute(f"CREATE TABLE versions ({listed})")
    for table in (each for each in tables if each.name == name):
        path = Path(table.path)
        file = TextFile((table.archive,), member=table.path) if table.archive else TextFile((path,))
        try:
            rows = _rows(file, columns)
            read += database.executemany(f"INSERT INTO versions VALUES ({marks})", rows).rowcount
        except McnError as error:
            raise McnError(f"{path.name}: {error}") from None
    database.execute(_LATEST_ACTIVE.format(name=name, columns=listed))
    database.execute("DROP TABLE versions")
    [[active]] = database.execute(f"SELECT count(*) FROM {name}")
    row_filter.read += read
    row_filter.dropped[f"inactive or outdated {name} rows"] += read - active


def _rows(file: TextFile, columns: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    rows = (
        (number, line.rstrip("\n").split("\t"))
        for number, line in enumerate(lines_with_progress(file), 1)
        if line.strip()
    )
    number, header = next(rows, (1, []))
    header = [cell.strip().lower() for cell in header]
    if not {column.lower() for column in columns} <= set(header):
        raise McnError(f"line {number}: is not a header with {', '.join(columns)}, between tabs.")
    chosen = itemgetter(*(header.index(column.lower()) for column in columns))
    for number, cells in rows:
        if len(cells) != len(header) or (row := chosen(cells))[2] not in ("0", "1"):
            raise McnError(f"line {number}: is cut off, or does not fit the header.")
        if any(map(_ROUNDED.fullmatch, row)):
            raise McnError(f"line {number}: a spreadsheet rounded an id. Use the original file.")
        yield row


def _entry(
    id_: str, rows: list[tuple[str, bool, str]], findings: set[str], row_filter: RowFilter
) -> Iterator[Entry]:
    specified = [term for _, is_specified, term in rows if is_specified]
    if not row_filter.keeps((any(map(_METADATA.fullmatch, specified)), "concepts of metadata")):
        return
    terms = []
    for code, _, term in rows:
        language = _LANGUAGES.get(code, code.upper())
        if row_filter.keeps((not row_filter.wants("language", language), "in other languages")):
            terms.append((row_filter.language_rank(language), term))
    names = [term for _, term in sorted(terms, key=itemgetter(0))]
    if any(term.endswith(_MORPHOLOGY) for term in specified):
        # A note's "fracture" is the disorder, and not the form of lesion that has the same name.
        bare = (name.removesuffix(_MORPHOLOGY) for name in names)
        names = [f"{name} (morphology)" if name.lower() in findings else name for name in bare]
    yield coded(id_, "SNOMEDCT_US", id_, tuple(names))._replace(tuis=tuis_of_tags(specified))
