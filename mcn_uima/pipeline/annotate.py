"""Link the mentions of several documents in one batch, and write the concepts into them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from mcn_uima.model.linker import Linker
from mcn_uima.model.model import Model, queries_of
from mcn_uima.model.ranking import Query, Ranking
from mcn_uima.pipeline.rules import Outcome, Result, Rules
from mcn_uima.records import Link
from mcn_uima.uima.document import Document, Marked


def annotate(
    documents: Sequence[Document], linker: Linker, rules: Rules, top_k: int
) -> list[list[Result]]:
    """Edit the documents in place, and return a result for each mention of each."""
    batch = Batch(documents, linker.model, rules, top_k)
    links = batch.links(linker.rank(batch.queries))
    return [batch.apply(number, own, linker.device.tolerance) for number, own in enumerate(links)]


class Batch:
    """The steps before and after the arithmetic, which another process may do."""

    def __init__(
        self, documents: Sequence[Document], model: Model, rules: Rules, top_k: int
    ) -> None:
        self._documents, self._model, self._rules = documents, model, rules
        self._alone = [list(map(self._left_alone, document.mentions)) for document in documents]
        mentions = [
            marked.mention
            for document, alone in zip(documents, self._alone, strict=True)
            for marked, result in zip(document.mentions, alone, strict=True)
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
        for index, marked in enumerate(document.mentions):
            if alone := self._alone[number][index]:
                yield alone
                continue
            link = self._rules.settle_tie(marked, next(links))
            outcome, edit = self._rules.decide(marked, link, tolerance)
            if edit:
                document.edit(index, edit)
            yield Result(marked.id, marked.mention, outcome, link)

    def _left_alone(self, marked: Marked) -> Result | None:
        if marked.fault:
            fault = f"mention {marked.id} {marked.fault}"
            return Result(marked.id, marked.mention, Outcome.FAULTY, fault=fault)
        if self._model.site.override(marked.mention):
            return None
        if not self._model.manifest.covers(marked.classes):
            return Result(marked.id, marked.mention, Outcome.NOT_COVERED)
        if self._rules.protects(marked, self._model.concepts.knows):
            return Result(marked.id, marked.mention, Outcome.KEPT)
        return None
