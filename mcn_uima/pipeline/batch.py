"""The pipeline for a batch of documents, which every front end uses.

Its steps are: read the documents and make their queries, rank the queries, and write the links.
`annotate` runs all three. The command line runs the first and last in worker processes.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from weakref import WeakSet

from mcn_uima.errors import DocumentCrash, DocumentError, McnError, OutOfMemory, describe_crash
from mcn_uima.linking.decision import decide, make_query
from mcn_uima.linking.linker import Linker, distinct_queries
from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import Ranking
from mcn_uima.pipeline.mention_record import MentionRecord, lacking_warning, make_record
from mcn_uima.pipeline.policy import Outcome, Result, Update, UpdatePolicy
from mcn_uima.records import Link
from mcn_uima.text.windows import Passages
from mcn_uima.uima.cas_document import CasDocument
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.document import Document, MentionAnnotation
from mcn_uima.uima.json_document import FileDocument, parse_document

if TYPE_CHECKING:
    from cassis import Cas

log = logging.getLogger(__name__)

BATCH_BYTES, BATCH_DOCUMENTS = 8 * 2**20, 256
"""A batch is full once it reaches either. Parsed XMI takes many times its size in memory."""

Item = TypeVar("Item")

_warned: WeakSet[Linker] = WeakSet()
"""The linkers that have warned of concepts without a CUI or a TUI. Each does so once."""


class AnnotatedDocument(NamedTuple):
    """A document that has been through the pipeline."""

    xmi: bytes
    """Empty for a CAS, which is changed in place."""
    results: list[Result]
    records: list[MentionRecord]


def annotate(
    sources: Sequence["bytes | Cas"], linker: Linker, policy: UpdatePolicy, config: AnnotationConfig
) -> list[AnnotatedDocument | DocumentError]:
    """Annotate XMI documents or CASes as one batch. One that fails gives its error."""
    batch, errors = DocumentBatch(linker.model, policy, config), list[DocumentError | None]()
    for source in sources:
        try:
            batch.add_xmi(source) if isinstance(source, bytes) else batch.add_cas(source)
            errors.append(None)
        except DocumentError as error:
            errors.append(error)
    annotated = batch.finish(
        linker.rank(batch.queries(), config.candidates), linker.device.tolerance
    )
    documents = [error or next(annotated) for error in errors]
    if linker not in _warned:
        written = (each for each in documents if isinstance(each, AnnotatedDocument))
        if lacks := {record.lacks for each in written for record in each.records if record.lacks}:
            _warned.add(linker)
            log.warning("%s", lacking_warning(lacks))
    return documents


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

    def __init__(self, model: Model, policy: UpdatePolicy, config: AnnotationConfig) -> None:
        self._model, self._policy, self._config = model, policy, config
        self._documents: deque[tuple[Document, list[Query | Link | Outcome]]] = deque()
        """Each document, with what `_prepare` made of each of its mentions."""

    def add_xmi(self, xmi: bytes) -> FileDocument:
        with _as_document_error():
            self._add(document := parse_document(xmi, self._config))
        return document

    def add_cas(self, cas: "Cas") -> None:
        with _as_document_error():
            self._add(CasDocument(cas, self._config))

    def queries(self) -> list[Query]:
        """The distinct queries of all documents, for `Linker.rank`."""
        return distinct_queries(query for _, prepared in self._documents for query in prepared)

    def finish(
        self, rankings: Mapping[Query, Ranking], tolerance: float
    ) -> Iterator[AnnotatedDocument | DocumentError]:
        """Write the links into each document that was added, in order. This empties the batch."""
        top_k = self._config.candidates
        links = {
            query: decide(self._model, query, rankings, top_k) or Outcome.KEPT for query in rankings
        }
        while self._documents:
            # Each tree is freed right after it is written, while it is still in the CPU's cache.
            document, prepared = self._documents.popleft()
            answers = [links[each] if isinstance(each, Query) else each for each in prepared]
            try:
                with _as_document_error():
                    annotated = self._write(document, answers, tolerance)
            except DocumentError as error:
                yield error
            else:
                yield annotated

    def _add(self, document: Document) -> None:
        prepared = [
            self._prepare(annotation, partial(document.passages, index))
            for index, annotation in enumerate(document.mentions)
        ]
        self._documents.append((document, prepared))

    def _prepare(
        self, annotation: MentionAnnotation, passages: Callable[[], Passages]
    ) -> Query | Link | Outcome:
        """A mention's query, or its link if it needs no scores, or why it is left alone."""
        model, policy = self._model, self._policy
        if annotation.fault:
            return Outcome.FAULTY
        override = model.site.overrides.find(annotation.mention)
        if override and not override.link:
            return override.narrow(annotation) or Outcome.KEPT
        if not override:
            if not model.manifest.covers(annotation.classes):
                return Outcome.NOT_COVERED
            if policy.protects(annotation, model.concepts):
                return Outcome.KEPT
        existing_ids = policy.preferred_ids(annotation, model.concepts)
        return make_query(model, annotation.mention, existing_ids, passages)

    def _write(
        self, document: Document, answers: Sequence[Link | Outcome], tolerance: float
    ) -> AnnotatedDocument:
        results, records = [], []
        for index, (annotation, answer) in enumerate(zip(document.mentions, answers, strict=True)):
            if isinstance(answer, Outcome):
                link, update, fault = None, Update(answer), annotation.fault
            else:
                link, fault = answer, None
                update = self._policy.plan_update(annotation, answer, tolerance)
            update = self._policy.follow_retirements(annotation, update, self._model.concepts)
            if update.edit:
                document.edit(index, update.edit)
                link = update.edit.link
            elif update.outcome is Outcome.NO_CODE:
                link, fault = None, "links to a concept that has no code for the IRI prefix."
            fault = fault and f"mention {annotation.id} {fault}"
            results.append(Result(annotation.id, annotation.mention, update.outcome, link, fault))
            records.append(make_record(annotation, results[-1], update))
        xmi = document.to_bytes() if isinstance(document, FileDocument) else b""
        return AnnotatedDocument(xmi, results, records)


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
