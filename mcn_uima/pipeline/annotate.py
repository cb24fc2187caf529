"""Link the mentions of several documents in one batch, and write the concepts into them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mcn_uima.pipeline.rules import Outcome, Result, Rules
from mcn_uima.uima.document import Document, Marked

if TYPE_CHECKING:
    from mcn_uima.model.linker import Linker


def annotate(
    documents: Sequence[Document], linker: "Linker", rules: Rules, top_k: int
) -> list[list[Result]]:
    """Edit the documents in place, and return a result for each mention of each."""
    results = [[_left_alone(marked, linker, rules) for marked in d.mentions] for d in documents]
    pending = [
        (document, own, index)
        for document, own in zip(documents, results, strict=True)
        for index, result in enumerate(own)
        if result is None
    ]
    links = linker.link([d.mentions[index].mention for d, _, index in pending], top_k)
    for (document, own, index), link in zip(pending, links, strict=True):
        marked = document.mentions[index]
        link = rules.settle_tie(marked, link)
        outcome, edit = rules.decide(marked, link, linker.device.tolerance)
        if edit:
            document.edit(index, edit)
        own[index] = Result(marked.id, marked.mention, outcome, link)
    return [[result for result in own if result] for own in results]


def _left_alone(marked: Marked, linker: "Linker", rules: Rules) -> Result | None:
    if marked.fault:
        fault = f"mention {marked.id} {marked.fault}"
        return Result(marked.id, marked.mention, Outcome.FAULTY, fault=fault)
    if linker.model.site.override(marked.mention):
        return None
    if not linker.manifest.covers(marked.classes):
        return Result(marked.id, marked.mention, Outcome.NOT_COVERED)
    if rules.protects(marked, linker.model.concepts.knows):
        return Result(marked.id, marked.mention, Outcome.KEPT)
    return None
