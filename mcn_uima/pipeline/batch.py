"""Link the mentions of several documents in one batch, and write the concepts into them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model, queries_of
from mcn_uima.linking.ranking import Query, Ranking
from mcn_uima.pipeline.policy import Outcome, Result, UpdatePolicy
from mcn_uima.records import Link
from mcn_uima.uima.document import Document, MentionAnnotation


def annotate(
    documents: Sequence[Document], linker: Linker, policy: UpdatePolicy, top_k: int
) -> list[list[Result]]:
    """Edit the documents in place, and return a result for each mention of each."""
    batch = Batch(documents, linker.model, policy, top_k)
    links = batch.links(linker.rank(batch.queries))
    return [batch.apply(number, own, linker.device.tolerance) for number, own in enumerate(links)]


class Batch:
    """The steps before and after the arithmetic, which another process may do."""

    def __init__(
        self, documents: Sequence[Document], model: Model, policy: UpdatePolicy, top_k: int
    ) -> None:
        self._documents, self._model, self._policy = documents, model, policy
        self._alone = [list(map(self._left_alone, document.mentions)) for document in documents]
        mentions = [
            annotation.mention
            for document, alone in zip(documents, self._alone, strict=True)
            for annotation, result in zip(document.mentions, alone, strict=True)
            if result is None
        ]
        self._asked = model.ask(mentions, top_k)
        self.queries = queries_of(self._asked)

    def links(self, rankings: Mapping[Query, Ranking]) -> list[list[Link]]:
        """For each document, those of the mentions that are not left alone."""
        links = iter(self._model.links(self._asked, rankings))
        return [list(islice(links, sum(one is None for one in alone))) for alone in self._alone]

    def apply(self, number: int, links: list[Link], tolerance: float) -> list[Result]:
        return list(self._results(number, iter(links), tolerance))

    def _results(self, number: int, links: Iterator[Link], tolerance: float) -> Iterator[Result]:
        document = self._documents[number]
        for index, annotation in enumerate(document.mentions):
            if alone := self._alone[number][index]:
                yield alone
                continue
            link = self._policy.settle_tie(annotation, next(links))
            outcome, edit = self._policy.decide(annotation, link, tolerance)
            if edit:
                document.edit(index, edit)
            yield Result(annotation.id, annotation.mention, outcome, link)

    def _left_alone(self, annotation: MentionAnnotation) -> Result | None:
        if annotation.fault:
            fault = f"mention {annotation.id} {annotation.fault}"
            return Result(annotation.id, annotation.mention, Outcome.FAULTY, fault=fault)
        if self._model.site.override(annotation.mention):
            return None
        if not self._model.manifest.covers(annotation.classes):
            return Result(annotation.id, annotation.mention, Outcome.NOT_COVERED)
        if self._policy.protects(annotation, self._model.concepts.knows):
            return Result(annotation.id, annotation.mention, Outcome.KEPT)
        return None
