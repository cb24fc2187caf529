"""Reads the concepts of a run's output, a document at a time: XMI files, or mention tables."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.documents import is_document, read_xmi_document, walk
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.mention_table import (
    FORMATS,
    TEXT,
    Row,
    implied_concepts_after,
    read_table,
    table_files,
)
from mcn_uima.text import squeeze
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.file_document import InputStats
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.uima.xmi import get_feature

_NOT_CONCEPTS = frozenset({"", CUILESS.id})


class MentionConcepts(NamedTuple):
    """A mention of a run's output, with the ids of the concepts that it holds."""

    view: str | None
    begin: int
    end: int
    """In UTF-16 units, as XMI and the mention table have them."""
    mention_class: str
    ids: frozenset[str]
    text: str | None
    found: bool


class DocumentConcepts(NamedTuple):
    """The mentions of one document of a run's output."""

    name: str
    mentions: list[MentionConcepts]
    texts: dict[str | None, str]
    """Each view's text. A table has none."""


LazyDocument = tuple[str, Callable[[], DocumentConcepts]]
"""A document's name, and a function that reads it or raises `DocumentError`."""


class OutputReader:
    """Reads one run's output: a folder of XMI files, a table, a folder of tables, or one file."""

    def __init__(self, path: Path, settings: DocumentSettings) -> None:
        self.path, self._settings, self._stats = path, settings, InputStats(settings)
        self.mentions = 0
        self._faulty = self._assumed_kept = 0
        files = walk(path) if path.is_dir() else []
        self._xmi_files = list(filter(is_document, files))
        self.is_one_document = path.is_file() and path.suffix.lower() not in FORMATS
        if self.is_one_document and not is_document(path):
            raise McnError(f"{path}: is neither XMI nor a table from `annotate --table`.")

    def documents(self) -> Iterator[LazyDocument]:
        """Yield each document's name, with a function that reads it."""
        if self.is_one_document:
            yield self.path.name, partial(self._read_xmi, self.path, self.path.name)
        elif self._xmi_files:
            for file in self._xmi_files:
                name = file.relative_to(self.path).as_posix()
                yield name, partial(self._read_xmi, file, name)
        else:
            try:
                tables = table_files([self.path])
            except McnError:
                raise McnError(f"{self.path}: holds no XMI file and no table.") from None
            rows = (row for table in tables for row in read_table(table))
            for name, group in groupby(rows, itemgetter("document")):
                yield name or "", partial(self._from_rows, name or "", list(group))

    def warnings(self) -> Iterator[str]:
        yield from self._stats.warnings(writes=False)
        if self._faulty:
            yield f"left out as faulty: {counted(self._faulty, 'mention')}."
        if self._assumed_kept:
            yield (
                "has no column `concepts_after`, so a CUI-less mention is taken to keep its "
                f"concepts ({counted(self._assumed_kept, 'mention')}). If the run had --cuiless "
                "clear or label, compare its XMI."
            )

    def _read_xmi(self, path: Path, name: str) -> DocumentConcepts:
        document = read_xmi_document(path, self._settings)
        self._stats.add(document)
        mentions = []
        for annotation in document.mentions:
            if annotation.fault or annotation.begin is None or annotation.end is None:
                self._faulty += 1
                continue
            mentions.append(
                MentionConcepts(
                    annotation.view,
                    annotation.begin,
                    annotation.end,
                    annotation.mention.mention_class or "none",
                    frozenset(concept.id for concept in annotation.held) - _NOT_CONCEPTS,
                    squeeze(annotation.mention.text),
                    annotation.found,
                )
            )
        self.mentions += len(mentions)
        texts: dict[str | None, str] = {
            view: text
            for sofa_id, view in document.xmi.view_names.items()
            for sofa in document.xmi.find(sofa_id or "")
            if self._settings.reads(view) and (text := get_feature(sofa, "sofaString"))
        }
        return DocumentConcepts(name, mentions, texts)

    def _from_rows(self, name: str, rows: list[Row]) -> DocumentConcepts:
        mentions = []
        for row in rows:
            if row["outcome"] == Outcome.FAULTY or row["begin"] is None or row["end"] is None:
                self._faulty += 1
            elif self._settings.reads(row["view"] or ""):
                mentions.append(
                    MentionConcepts(
                        row["view"],
                        row["begin"],
                        row["end"],
                        row["mention_class"] or "none",
                        frozenset(self._concepts_after(row)) - _NOT_CONCEPTS,
                        squeeze(row.get(TEXT) or "") or None,
                        bool(row.get("found")),
                    )
                )
        self.mentions += len(mentions)
        return DocumentConcepts(name, mentions, {})

    def _concepts_after(self, row: Row) -> list[str]:
        """What the mention's XMI holds. Older tables only imply it."""
        if row.get("concepts_after") is not None:
            return list(row["concepts_after"])
        self._assumed_kept += row["outcome"] == Outcome.CUILESS and bool(row["concepts_before"])
        return implied_concepts_after(row["outcome"], row["concept_id"], row["concepts_before"])
