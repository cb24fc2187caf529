"""The one place that decides a mention's answer. docs/method.md explains these rules.

1. An override of the site's is the answer, and a blank text is CUI-less.
2. If no concept scores above the threshold, the answer is CUI-less.
3. The mention's existing concepts stand, except those that are clearly beaten.
4. If none stands, the best concept is the answer, with all that tie with it.
5. Spelling out an abbreviation never overrules the producer, nor does a doubtful definition
   overrule the vocabulary.

`make_query` applies the first rule, which needs no scores, and `decide` the others.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import ExistingScore, Ranking
from mcn_uima.records import Candidate, Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.uima.semantic_types import likely_tuis

NARROWING_MARGIN = 0.02
"""Of two existing concepts that both have the text as a name, one goes if it is this far behind."""
MARGIN_OVER_A_NAME = 0.1
"""An existing concept that has the text as a name goes if any concept is this far ahead. The class
or a preferred name alone is not enough for that, but labelled mentions are."""
MARGIN_OVER_OTHERS = 0.2
"""The same for any other existing concept. The producer may know a name that the model lacks."""

_BLANK = Link(concept=None, similarity=0.0, probability=1.0)


def make_query(model: Model, mention: Mention, existing_ids: Iterable[str] = ()) -> Query | Link:
    """The query to score for this mention, or its link if there is nothing to score."""
    if override := model.site.override(mention):
        return override
    if not (written := squeeze(mention.text)):
        return _BLANK
    mention_class = mention.mention_class if model.manifest.weights.get("class") else None
    existing = {index for id_ in existing_ids for index in model.concepts.with_id(id_)}
    query = Query(
        model.expand_abbreviations(mention), likely_tuis(mention_class), tuple(sorted(existing))
    )
    if query.text == written:
        return query
    is_doubtful = model.site.is_doubtful(mention, written)
    as_written = query._replace(text=written) if existing or is_doubtful else None
    return query._replace(as_written=as_written, is_doubtful=is_doubtful)


def decide(
    model: Model, query: Query, rankings: Mapping[Query, Ranking], top_k: int
) -> Link | None:
    """The link, or None if the mention's existing concepts are to be left as they are."""
    link = _decide_one_reading(model, query, rankings[query], top_k)
    if query.as_written is None:
        return link
    literal_ranking = rankings[query.as_written]
    literal = _decide_one_reading(model, query.as_written, literal_ranking, top_k)
    if query.existing:
        existing = set(map(model.concepts.at, query.existing))
        return link if link and link.concept in existing else literal
    assert link and literal
    senses = (literal.concept, *literal.tied)
    if not (literal.concept and literal_ranking.is_name) or (
        link.concept and link.concept in senses
    ):
        return link
    # The brackets may hold a definition or a remark, as in "paresthesia (PE)". So both senses tie.
    suits = link.concept and not (
        query.likely_tuis and link.concept.tuis and query.likely_tuis.isdisjoint(link.concept.tuis)
    )
    if not (link.concept and suits):
        return literal
    share = len(senses) / (len(senses) + 1)
    candidates = [*literal.candidates[: len(senses)], link.candidates[0]]
    candidates += (c for c in literal.candidates[len(senses) :] if c.concept != link.concept)
    halved = [
        replace(c, probability=c.probability * (1 - share if c.concept == link.concept else share))
        for c in candidates
    ]
    return replace(
        literal,
        probability=halved[0].probability,
        candidates=tuple(halved[:top_k]),
        tied=(*literal.tied, link.concept),
    )


def _decide_one_reading(model: Model, query: Query, ranking: Ranking, top_k: int) -> Link | None:
    indices, scores, concept_at = ranking.concept_indices, ranking.scores, model.concepts.at
    parts = ranking.score_parts or [()] * len(scores)
    listed = max(top_k, ties := scores.count(scores[0]))
    candidates = list(
        map(Candidate, map(concept_at, indices[:listed]), scores, ranking.probabilities, parts)
    )
    if scores[0] <= model.threshold or ranking.like_cuiless:
        return Link(
            concept=None,
            similarity=scores[0],
            probability=ranking.cuiless_probability,
            candidates=tuple(candidates[:top_k]),
            truncated=ranking.truncated,
            like_cuiless=ranking.like_cuiless,
            conflict=ranking.conflict,
        )
    winners = candidates[:ties]
    if standing := _standing(query, ranking):
        first = standing[0]
        is_supported = first.is_name or first.score > scores[0] - NARROWING_MARGIN
        if not is_supported and len(standing) == len(query.existing):
            return None
        winners = [Candidate(concept_at(e.concept_index), e.score, e.probability) for e in standing]
        concepts = {winner.concept.id for winner in winners}
        candidates = [*winners, *(c for c in candidates if c.concept.id not in concepts)]
    return Link(
        concept=winners[0].concept,
        similarity=winners[0].similarity,
        probability=winners[0].probability,
        candidates=tuple(candidates[:top_k]),
        tied=tuple(winner.concept for winner in winners[1:]),
        truncated=ranking.truncated,
    )


def _standing(query: Query, ranking: Ranking) -> Sequence[ExistingScore]:
    """The existing concepts that are not clearly beaten, best first."""
    if not ranking.existing:
        return ()
    existing = sorted(ranking.existing, key=lambda each: -round(each.score, 5))
    best, best_existing = ranking.scores[0], existing[0].score

    def is_beaten(each: ExistingScore) -> bool:
        if each.is_name:
            return each.score < max(best - MARGIN_OVER_A_NAME, best_existing - NARROWING_MARGIN)
        # No score can tell that an abbreviation lacks a sense which the producer gave it.
        return not looks_like_abbreviation(query.text) and each.score < best - MARGIN_OVER_OTHERS

    return [each for each in existing if not is_beaten(each)]
