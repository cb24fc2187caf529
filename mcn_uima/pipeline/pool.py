"""XMI documents that are linked together, and of which each fails alone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from mcn_uima.errors import DocumentError, McnError, describe_crash
from mcn_uima.linking.model import Model
from mcn_uima.linking.ranking import Query, Ranking
from mcn_uima.pipeline.batch import Batch
from mcn_uima.pipeline.mention_record import MentionRecord, make_record
from mcn_uima.pipeline.policy import UpdatePolicy
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.xmi_document import XmiDocument

POOL_BYTES, POOL_DOCUMENTS = 8 * 2**20, 256
"""A pool is linked once it reaches either. Parsed, XMI takes many times its size."""


class Edited(NamedTuple):
    xmi: bytes
    records: list[MentionRecord]


class Pool:
    def __init__(self, model: Model, policy: UpdatePolicy, config: AnnotationConfig) -> None:
        self._model, self._policy, self._config = model, policy, config
        self._documents: list[XmiDocument] = []

    def add(self, xmi: bytes) -> XmiDocument:
        with _failing_alone():
            self._documents.append(XmiDocument(xmi, self._config))
        return self._documents[-1]

    def ask(self) -> list[Query]:
        """Once all documents are added."""
        self._batch = Batch(self._documents, self._model, self._policy, self._config.candidates)
        return self._batch.queries

    def finish(
        self, rankings: Mapping[Query, Ranking], tolerance: float
    ) -> Iterator[Edited | DocumentError]:
        """For each document that was added, in order."""
        for number, links in enumerate(self._batch.links(rankings)):
            document = self._documents[number]
            try:
                with _failing_alone():
                    results = self._batch.apply(number, links, tolerance)
                    records = list(map(make_record, document.mentions, results))
                    edited = Edited(document.to_bytes(), records)
            except DocumentError as error:
                yield error
            else:
                yield edited


@contextmanager
def _failing_alone() -> Iterator[None]:
    """One odd document must not stop a million."""
    try:
        yield
    except McnError:
        raise
    except Exception as error:
        raise DocumentError(f"could not be processed: {describe_crash(error)}") from None
