"""The mention finder: it proposes spans, has the linker link them, and keeps the likely ones.

text ─► proposals ─► features of the text ─► linker ─► features of the link ─► span score
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.finding import span_score
from mcn_uima.finding.spans import Proposer, wording
from mcn_uima.limits import LONGEST_NOTE
from mcn_uima.linking.features import Features
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query, make_query
from mcn_uima.linking.ranker import Ranking
from mcn_uima.model.names import held_out_concepts
from mcn_uima.records import Link, Mention
from mcn_uima.text import Span
from mcn_uima.text.windows import Passages
from mcn_uima.uima.ctakes import UNTYPED_CLASS, class_of

_SYMPTOM_CLASS = "SignSymptomMention"


class Attempt(NamedTuple):
    """A proposal that waits for its link."""

    mention: Mention
    span: Span
    query: Query | Link
    features: Features


class Finding(NamedTuple):
    """A proposal that has a concept. Its mention has that concept's class."""

    mention: Mention
    span: Span
    link: Link
    features: Features


class MentionFinder:
    """Finds mentions with one model. It needs no encoder, so a worker process can have one."""

    def __init__(self, model: Model) -> None:
        check_can_find(model)
        self._model, self._propose = model, Proposer(model)
        self.weights = span_score.START | model.manifest.span_weights
        sample = held_out_concepts(model.manifest.concepts)
        self._typed_share = sum(bool(model.concepts.at(i).tuis) for i in sample) / len(sample)

    def attempts(self, text: str, passages: Passages) -> list[Attempt]:
        """The spans to link. They do not depend on the producer, so neither does a span's score."""
        if len(text) > LONGEST_NOTE:
            raise DocumentError(
                f"has a text of {len(text):,} characters. The limit for finding mentions is "
                f"{LONGEST_NOTE:,}. Save each note as its own file."
            )
        attempts = []
        for proposal in self._propose(text):
            features = span_score.text_features(proposal, self._model.lexicon)
            if span_score.score(features, self.weights) > 0:
                mention = Mention(text[slice(*proposal.span)], None, text, *proposal.span)
                query = found_query(self._model, mention, lambda: passages)
                attempts.append(Attempt(mention, proposal.span, query, features))
        return attempts

    def findings(
        self,
        attempts: Sequence[Attempt],
        links: Mapping[Query, object],
        rankings: Mapping[Query, Ranking],
    ) -> list[Finding]:
        """The attempts that link to a concept of a mention class, with all their features."""
        findings = []
        for attempt in attempts:
            query, features = attempt.query, attempt.features
            link = links[query] if isinstance(query, Query) else query
            if not isinstance(link, Link):
                continue
            if link.overridden and not link.concept:  # it is not added, and nor are its pieces
                findings.append(Finding(attempt.mention, attempt.span, link, features))
            elif mention_class := self._class_of(link):
                if isinstance(query, Query):
                    best = next(each for each in rankings[query].concepts if each.is_own)
                    text = best.name if query.readings else query.text
                    features = features | span_score.link_features(
                        text, link, best, self._model, self._typed_share
                    )
                mention = replace(attempt.mention, mention_class=mention_class)
                findings.append(Finding(mention, attempt.span, link, features))
        return list(_with_padding(findings))

    def choose(self, findings: Iterable[Finding], marked: Iterable[Span] = ()) -> list[Finding]:
        """The findings that stay, in the text's order. Of those that overlap, the longest wins.

        One may hold the producer's `marked` mentions, but overlaps none in any other way.
        """
        scored = ((span_score.score(each.features, self.weights), each) for each in findings)
        producers = _Spans(marked)
        likely = [pair for pair in scored if pair[0] > 0 and not producers.clashes(pair[1].span)]
        likely.sort(key=lambda pair: (-len(pair[1].mention.text.split()), -pair[0], pair[1].span))
        taken, chosen = _Spans(), []
        for _, finding in likely:
            if not taken.overlaps(finding.span):
                taken.add(finding.span)
                chosen += [] if self._is_suppressed(finding) else [finding]
        return sorted(chosen, key=lambda each: each.span)

    def _is_suppressed(self, finding: Finding) -> bool:
        """Whether the site's overrides would leave the mention with no concept."""
        override = self._model.site.overrides.find(finding.mention)
        link = override.link if override else finding.link
        return not (link and link.concept)

    def _class_of(self, link: Link) -> str | None:
        """The class for a link's mention, or None if it is no clinical term or is not covered."""
        if link.concept is None:
            return None
        covered = self._model.manifest.mention_classes
        if not link.concept.tuis:
            return _SYMPTOM_CLASS if _SYMPTOM_CLASS in covered else (*covered, UNTYPED_CLASS)[0]
        name = class_of(link.concept)
        return name if not covered or name in covered else None


def found_query(model: Model, mention: Mention, passages: Callable[[], Passages]) -> Query | Link:
    """The query of a found mention. It is the same in a later run, which so changes nothing."""
    plain = replace(mention, text=wording(mention.text), mention_class=None)
    return model.site.overrides.get(mention) or make_query(model, plain, (), passages)


@lru_cache(maxsize=1)
def finder_of(model: Model) -> MentionFinder:
    """The finder of a model, whose caches last from one batch to the next."""
    return MentionFinder(model)


def check_can_find(model: Model) -> None:
    if not model.manifest.reranks:
        raise McnError(
            f"{model.folder}: has no ranker, which finding mentions needs. Build a model with "
            "--evidence."
        )


def _with_padding(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Mark each inexact finding that holds a shorter, likelier one of the same concept."""
    by_word: dict[tuple[int, object], list[Finding]] = {}
    for finding in findings:
        by_word.setdefault((finding.span[0], finding.link.concept), []).append(finding)
    for finding in findings:
        (begin, end), link = finding.span, finding.link
        inner = (each for at in range(begin, end) for each in by_word.get((at, link.concept), ()))
        is_padded = link.similarity < 1 and any(
            each is not finding and each.span[1] <= end and each.link.similarity >= link.similarity
            for each in inner
        )
        yield finding._replace(features=finding.features | {"padded": is_padded})


class _Spans:
    """A set of spans, which tests another in time that depends only on that one's length."""

    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._spans, self._inside = set[Span](), set[int]()
        for span in spans:
            self.add(span)

    def add(self, span: Span) -> None:
        self._spans.add(span)
        self._inside.update(range(span[0] + 1, span[1]))

    def clashes(self, span: Span) -> bool:
        """Whether the span is one of these, or starts or ends inside one."""
        return span in self._spans or not self._inside.isdisjoint(span)

    def overlaps(self, span: Span) -> bool:
        return span in self._spans or not self._inside.isdisjoint(range(span[0], span[1] + 1))
