"""The pipeline for a batch of documents, which every front end uses.

Its steps are: read the documents and make their queries, rank the queries, and write the links.
The function `annotate` runs them on documents in memory, and the command of that name on files.
"""

import logging
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from weakref import WeakSet

from mcn_uima.errors import DocumentCrash, DocumentError, McnError, OutOfMemory, describe_crash
from mcn_uima.finding.finder import Attempt, finder_of, found_query
from mcn_uima.linking.decision import decide
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query, distinct_queries, make_query
from mcn_uima.linking.ranker import Ranking
from mcn_uima.pipeline.assessment import Assessment, assessments_of, with_assertions
from mcn_uima.pipeline.mention_record import MentionRecord, lacking_warning, make_record
from mcn_uima.pipeline.overlaps import find_pieces, find_rivals, share_out, sharing_a_span
from mcn_uima.pipeline.policy import (
    Outcome,
    Result,
    Update,
    as_tie,
    follow_retirements,
    plan_update,
    preferred_ids,
    protects,
    removal,
)
from mcn_uima.records import Link
from mcn_uima.settings import RunSettings
from mcn_uima.text import Span
from mcn_uima.uima.cas_document import CasDocument
from mcn_uima.uima.document import Document, MentionAnnotation
from mcn_uima.uima.file_document import FileDocument, parse_document
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.uima.new_mentions import Note

if TYPE_CHECKING:
    from cassis import Cas


log = logging.getLogger(__name__)

BATCH_BYTES, BATCH_DOCUMENTS = 8 * 2**20, 256
"""The limits at which a batch is full. Parsed XMI takes many times its size in memory."""
BYTES_PER_CHARACTER = 40
"""The bytes of XMI that a character of a plain note counts as, for its proposals."""
Item = TypeVar("Item")
_warned: WeakSet[Linker] = WeakSet()
"""The linkers that have warned of concepts without a CUI or a TUI. Each does so once."""


class AnnotatedDocument(NamedTuple):
    """A document that has been through the pipeline."""

    xmi: bytes
    """The document's bytes. They are empty for a CAS, which is changed in place."""
    results: list[Result]
    records: list[MentionRecord]

    @property
    def texts(self) -> dict[str, str]:
        """The text of each mention, by its id."""
        return {result.id: result.mention.text for result in self.results}


class _OpenDocument(NamedTuple):
    """A document that waits for its queries to be ranked."""

    document: Document
    prepared: list[Query | Link | Outcome]
    """For each mention: its query, its link if it needs no scores, or why it is left alone."""
    rivals: list[list[int]]
    """The indices of each group of mentions that compete for one span."""
    attempts: dict[str, list[Attempt]]
    """The spans that may be missed mentions, by view."""
    name: str | None
    """Its name in a run, by which an override tells it from a copy."""


def annotate(
    sources: Sequence["bytes | Note | Cas"], linker: Linker, settings: RunSettings
) -> list[AnnotatedDocument | DocumentError]:
    """Annotate XMI documents, notes or CASes as one batch. One that fails gives its error."""
    batch, errors = DocumentBatch(linker.model, settings), list[DocumentError | None]()
    for source in sources:
        try:
            batch.add_file(source) if isinstance(source, bytes | Note) else batch.add_cas(source)
            errors.append(None)
        except DocumentError as error:
            errors.append(error)
    annotated = batch.finish(linker)
    documents = [error or next(annotated) for error in errors]
    if linker not in _warned:
        written = (each for each in documents if isinstance(each, AnnotatedDocument))
        if lacks := {record.lacks for each in written for record in each.records if record.lacks}:
            _warned.add(linker)
            log.warning("%s", lacking_warning(lacks))
    return documents


def size_of(source: bytes | Note) -> int:
    """The bytes that a document or a note counts as in a batch."""
    return len(source.text) * BYTES_PER_CHARACTER if isinstance(source, Note) else len(source)


def in_batches(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Cut a stream of documents into batches. `size_of` gives a document's bytes of XML."""
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if size >= BATCH_BYTES or len(batch) >= BATCH_DOCUMENTS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class DocumentBatch:
    """Open documents whose mentions are linked together. A faulty document fails alone."""

    def __init__(self, model: Model, settings: RunSettings) -> None:
        self._model, self._settings = model, settings
        self._documents: deque[_OpenDocument] = deque()

    def add_file(self, source: bytes | Note, name: str | None = None) -> FileDocument:
        """Add XMI or JSON CAS, or a plain note, whose mentions are always found."""
        with _as_document_error():
            document = open_file(source, self._settings)
            self._add(document, name, finds=self._settings.find or isinstance(source, Note))
        return document

    def add_cas(self, cas: "Cas") -> None:
        with _as_document_error():
            self._add(CasDocument(cas, self._settings), finds=self._settings.find)

    def _queries(self) -> list[Query]:
        """The distinct queries of all documents."""
        prepared = [query for each in self._documents for query in each.prepared]
        attempts = (a for each in self._documents for view in each.attempts.values() for a in view)
        return distinct_queries([*prepared, *(attempt.query for attempt in attempts)])

    def finish(self, linker: Linker) -> Iterator[AnnotatedDocument | DocumentError]:
        """Link and write each document that was added, in order. This empties the batch."""
        top_k, tolerance = self._settings.candidates, linker.device.tolerance
        rankings = linker.rank(self._queries(), top_k)
        links: dict[Query, Link | Outcome] = {
            query: decide(self._model, query, ranking, top_k) or Outcome.KEPT
            for query, ranking in rankings.items()
        }
        while self._documents:
            # Each tree is freed right after it is written, while it is still in the CPU's cache.
            opened = self._documents.popleft()
            try:
                with _as_document_error():
                    annotated = self._write(opened, links, rankings, tolerance)
            except DocumentError as error:
                yield error
            else:
                yield annotated

    def _add(self, document: Document, name: str | None = None, *, finds: bool) -> None:
        mentions = document.mentions
        prepared = [self._without_scores(each, name) for each in mentions]
        groups = find_rivals(mentions)
        rivals = {index: group for group in groups for index in group}
        competing = {index for index, answer in enumerate(prepared) if answer is None}
        answers = [
            answer or self._query(document, index, rivals.get(index, ()), competing)
            for index, answer in enumerate(prepared)
        ]
        attempts = self._attempts(document) if finds else {}
        self._documents.append(_OpenDocument(document, answers, groups, attempts, name))

    def _attempts(self, document: Document) -> dict[str, list[Attempt]]:
        """Propose spans in the chosen views, or else in those with mentions, or in the first."""
        marked = {each.view for each in document.mentions}
        sofas, finder = document.sofas(), finder_of(self._model)
        views = [name for name in sofas if name in (self._settings.views or marked)]
        if not (views or self._settings.views):
            views = list(sofas)[:1]
        return {view: finder.attempts(sofas[view].text, document.passages(view)) for view in views}

    def _without_scores(
        self, annotation: MentionAnnotation, name: str | None
    ) -> Link | Outcome | None:
        """A mention's link if the site gives it one, or why it is left alone, or else None."""
        model = self._model
        if annotation.fault:
            return Outcome.FAULTY
        if override := model.site.overrides.find(annotation.mention, name):
            return override.link or override.narrow(annotation) or Outcome.KEPT
        if not model.manifest.covers(annotation.classes):
            return Outcome.NOT_COVERED
        return Outcome.KEPT if protects(self._settings, annotation, model.concepts) else None

    def _query(
        self, document: Document, index: int, rivals: Sequence[int], competing: Container[int]
    ) -> Query | Link:
        """Make a mention's query. Rivals get equal ones, with all their classes and concepts."""
        mentions, concepts = document.mentions, self._model.concepts
        mention, view = mentions[index].mention, mentions[index].view
        passages = partial(document.passages, view)
        if mentions[index].found:
            return found_query(self._model, mention, passages)
        existing_ids = [
            id_
            for each in rivals or [index]
            if each in competing
            for id_ in preferred_ids(mentions[each], concepts)
        ]
        classes = [mentions[each].mention.mention_class for each in rivals]
        return make_query(self._model, mention, existing_ids, passages, classes)

    def _add_found(
        self,
        opened: _OpenDocument,
        links: Mapping[Query, object],
        rankings: Mapping[Query, Ranking],
    ) -> list[Link | Outcome]:
        """Add the mentions that the finder chooses to their document, and return their links."""
        document, finder = opened.document, finder_of(self._model)
        chosen = [
            (MentionAnnotation("", finding.mention, view=view), finding.link)
            for view, attempts in opened.attempts.items()
            for finding in finder.choose(
                finder.findings(attempts, links, rankings), _spans_in(document, view)
            )
        ]
        for annotation in with_assertions(document, [annotation for annotation, _ in chosen]):
            document.add(annotation)
        added = document.mentions[len(opened.prepared) :]
        return [
            self._without_scores(annotation, opened.name) or link
            for annotation, (_, link) in zip(added, chosen, strict=True)
        ]

    def _write(
        self,
        opened: _OpenDocument,
        links: Mapping[Query, Link | Outcome],
        rankings: Mapping[Query, Ranking],
        tolerance: float,
    ) -> AnnotatedDocument:
        document, mentions = opened.document, opened.document.mentions
        answers = [links[each] if isinstance(each, Query) else each for each in opened.prepared]
        answers = share_out(mentions, answers, opened.rivals)
        if opened.attempts:
            answers += self._add_found(opened, links, rankings)
        updates = _plan_updates(
            mentions, answers, self._settings, self._model, tolerance, opened.name
        )

        results, records = [], []
        for index, assessment in enumerate(assessments_of(document)):
            annotation, answer, update = mentions[index], answers[index], updates[index]
            if update.edit:
                document.edit(index, update.edit)
            results.append(_result(annotation, answer, update, assessment))
            override = self._model.site.overrides.number_of(annotation.mention, opened.name)
            records.append(make_record(annotation, results[-1], update, override))
        xmi = document.to_bytes() if isinstance(document, FileDocument) else b""
        return AnnotatedDocument(xmi, results, records)


def open_file(source: bytes | Note, settings: DocumentSettings) -> FileDocument:
    """Parse a file. A note becomes cTAKES's XMI, whatever types the settings name."""
    if isinstance(source, Note):
        return parse_document(source.to_xmi(), DocumentSettings())
    return parse_document(source, settings)


def _spans_in(document: Document, view: str) -> Iterator[Span]:
    mentions = (each.mention for each in document.mentions if each.view == view)
    return ((each.begin or 0, each.end or 0) for each in mentions)


def _result(
    annotation: MentionAnnotation, answer: Link | Outcome, update: Update, assessment: Assessment
) -> Result:
    link, fault = answer if isinstance(answer, Link) else None, annotation.fault
    if update.outcome is Outcome.NO_CODE:
        link, fault = None, "links to a concept that has no code for the IRI prefix."
    elif update.outcome is Outcome.NESTED:
        link = None
    elif update.outcome is Outcome.SUPERSEDED and update.edit:
        link = update.edit.link
    fault = fault and f"mention {annotation.id} {fault}"
    id_, mention, found = annotation.id, annotation.mention, annotation.found
    return Result(id_, mention, update.outcome, link, fault, found, *assessment)


@contextmanager
def _as_document_error() -> Iterator[None]:
    """Turn an unexpected error into one document's, so that it does not stop a whole run."""
    try:
        yield
    except McnError:
        raise
    except MemoryError:
        raise OutOfMemory from None
    except Exception as error:
        raise DocumentCrash(f"could not be processed: {describe_crash(error)}") from None


def _plan_updates(
    mentions: Sequence[MentionAnnotation],
    answers: Sequence[Link | Outcome],
    settings: RunSettings,
    model: Model,
    tolerance: float,
    name: str | None,
) -> list[Update]:
    """Plan the updates of a document's mentions: first each alone, then those that overlap.

    `answers` has each mention's link, or why it is left alone.
    """
    updates = []
    for annotation, answer in zip(mentions, answers, strict=True):
        if isinstance(answer, Outcome):
            update = Update(answer)
        else:
            update = plan_update(settings, annotation, answer, model.concepts, tolerance)
        updates.append(follow_retirements(settings, annotation, update, model.concepts))
    ids = [update.ids_after(each) for update, each in zip(updates, mentions, strict=True)]

    pieces = find_pieces(mentions, lambda i: bool(ids[i])) if settings.nested == "clear" else ()
    for index in pieces:
        annotation = mentions[index]
        is_protected = settings.existing == "skip" and annotation.existing
        if not (is_protected or model.site.overrides.is_for_occurrence(annotation.mention, name)):
            updates[index], ids[index] = Update(Outcome.NESTED, removal(annotation), ()), []

    with_concepts = (index for index, each in enumerate(mentions) if ids[index] and not each.fault)
    for group in sharing_a_span(mentions, with_concepts):
        if len({id_ for index in group for id_ in ids[index]}) > 1:
            for index in group:
                link, is_sole = answers[index], len(ids[index]) == 1
                if is_sole and isinstance(link, Link) and link.concept and not link.overridden:
                    updates[index] = as_tie(mentions[index], updates[index], link)
    return updates
