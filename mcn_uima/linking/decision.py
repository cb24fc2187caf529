"""The one place that decides a mention's answer. docs/method.md explains these rules.

1. An override of the site's is the answer, and a blank text is CUI-less.
2. If no concept scores above the threshold, or the mention is a false hit, the answer is CUI-less.
   An existing concept that is a false hit, or that contradicts the text, is then rejected.
3. The mention's existing concepts stand, except those that are clearly beaten.
4. If none stands, the best concept is the answer, with all that tie with it.
5. Spelling out an abbreviation never overrules the producer, nor does a doubtful definition
   overrule the vocabulary.

`make_query` applies the first rule, which needs no scores, and `decide` the others.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

from mcn_uima.linking import false_hits
from mcn_uima.linking.conflicts import is_sure_conflict
from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import ExistingScore, Ranking
from mcn_uima.records import Candidate, Concept, Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.windows import Context, Passages
from mcn_uima.uima.semantic_types import likely_tuis

NARROWING_MARGIN = 0.02
"""Of two existing concepts that both have the text as a name, one goes if it is this far behind."""
MARGIN_OVER_A_NAME = 0.1
"""An existing concept that has the text as a name goes if any concept is this far ahead. The class
or a preferred name alone is not enough for that, but labelled mentions are."""
MARGIN_OVER_OTHERS = 0.2
"""An existing concept that is far from the text goes if an exact name is this far ahead."""
_BEATEN_CONFLICTS = ("side", "negation", "direction", "acronym")
"""An existing concept with one of these goes for any concept that passes the threshold."""
_QUALIFIER_CONFLICTS = ("number", "grade", "unit")
"""With one of these it goes only for a name: "adult-onset diabetes" may well be type 2."""

BLANK = Link(concept=None, similarity=0.0, probability=1.0)


def make_query(
    model: Model,
    mention: Mention,
    existing_ids: Iterable[str] = (),
    passages: Callable[[], Passages] = Passages,
    other_classes: Sequence[str | None] = (),
) -> Query | Link:
    """The query to score for this mention, or its link if there is nothing to score.

    `passages` reads its document's sentences and sections.
    `other_classes` are those of any rivals, which are linked together with it.
    """
    if override := model.site.overrides.get(mention):
        return override
    if not (written := squeeze(mention.text)):
        return BLANK
    tuis = frozenset[str]()
    if model.manifest.weights.get("class"):
        tuis = likely_tuis(mention.mention_class)
        tuis = tuis.union(*map(likely_tuis, other_classes)) if other_classes else tuis
    existing = {index for id_ in existing_ids for index in model.concepts.with_id(id_)}
    literal = Query(written, tuis, tuple(sorted(existing)))
    text = model.expand_abbreviations(mention)
    query = literal._replace(text=text, readings=model.readings(mention, text))
    query = _with_context(model, query, mention, passages)
    if text == written:
        return query
    is_doubtful = model.site.is_doubtful(mention, written)
    if existing:
        literal = _with_context(model, literal, mention, passages)
    as_written = literal if existing or is_doubtful else None
    return query._replace(as_written=as_written, is_doubtful=is_doubtful)


def _with_context(
    model: Model, query: Query, mention: Mention, passages: Callable[[], Passages]
) -> Query:
    if not (model.context_weight and mention.document):
        return query
    context = None
    if query.readings or model.may_be_in_doubt(query.text):
        context = Context.of(mention, passages())
    return query._replace(context=context, suspicion=false_hits.suspicion(mention))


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
    if not (link and literal and literal.concept and literal_ranking.is_name):
        return link
    if link.concept in (literal.concept, *literal.tied):
        return link
    if link.concept is None or _is_unsuited(link.concept, query):
        return literal
    # "Paresthesia (PE)" may be a definition or a remark, so both senses stand.
    return _with_tie(literal, link.candidates[0], top_k)


def _decide_one_reading(model: Model, query: Query, ranking: Ranking, top_k: int) -> Link | None:
    scores, ties, concept_at = ranking.scores, ranking.ties, model.concepts.at
    concepts = map(concept_at, ranking.concept_indices[: max(top_k, ties)])
    parts = ranking.score_parts or repeat(())
    candidates = list(map(Candidate, concepts, scores, ranking.probabilities, parts))
    if scores[0] <= model.threshold or ranking.like_cuiless or ranking.is_other_sense:
        faults = {
            concept_at(each.concept_index): fault
            for each in ranking.existing
            if (fault := _fault(query, ranking, each, concept_at(each.concept_index)))
        }
        conflict = false_hits.OTHER_SENSE if ranking.is_other_sense else ranking.conflict
        return Link(
            concept=None,
            similarity=scores[0],
            probability=ranking.cuiless_probability,
            candidates=tuple(candidates[:top_k]),
            truncated=ranking.truncated,
            like_cuiless=ranking.like_cuiless,
            conflict=next(iter(faults.values()), conflict),
            rejected=tuple(faults),
        )

    def is_true_hit(concept: Concept) -> bool:
        return not false_hits.is_false_hit(query, concept, is_labelled=ranking.is_labelled)

    winners = [each for each in candidates[:ties] if is_true_hit(each.concept)]
    standing = _standing(query, ranking)
    if standing := [each for each in standing if is_true_hit(concept_at(each.concept_index))]:
        is_supported = standing[0].is_name or standing[0].score > scores[0] - NARROWING_MARGIN
        if not is_supported and len(standing) == len(query.existing):
            return None
        winners = [Candidate(concept_at(e.concept_index), e.score, e.probability) for e in standing]
    ids = {winner.concept.id for winner in winners}
    candidates = [*winners, *(each for each in candidates if each.concept.id not in ids)]
    link = Link(
        concept=candidates[0].concept,
        similarity=candidates[0].similarity,
        probability=candidates[0].probability,
        candidates=tuple(candidates[:top_k]),
        tied=tuple(winner.concept for winner in winners[1:]),
        truncated=ranking.truncated,
    )
    return link if winners else false_hits.as_false_hit(link, query.suspicion)


def _fault(query: Query, ranking: Ranking, existing: ExistingScore, concept: Concept) -> str | None:
    """Why an existing concept of a CUI-less mention is wrong. None if it only scores low."""
    if false_hits.is_false_hit(query, concept, is_labelled=ranking.is_labelled):
        return query.suspicion
    is_sure = is_sure_conflict(existing.conflict, query.text, concept.names)
    return existing.conflict if is_sure else None


def _standing(query: Query, ranking: Ranking) -> list[ExistingScore]:
    """The existing concepts that are not clearly beaten, best first."""
    existing = sorted(ranking.existing, key=lambda each: -round(each.score, 5))
    best = ranking.scores[0]

    def is_beaten(each: ExistingScore) -> bool:
        if each.is_beaten is not None:
            return each.is_beaten
        if each.is_name:
            return each.score < max(best - MARGIN_OVER_A_NAME, existing[0].score - NARROWING_MARGIN)
        if each.conflict in _BEATEN_CONFLICTS:
            return True
        if ranking.is_name and (each.is_broader or each.conflict in _QUALIFIER_CONFLICTS):
            return True
        # The producer may know a name that the model lacks, or another sense of an abbreviation.
        if each.is_near or looks_like_abbreviation(query.text):
            return False
        return ranking.is_exact and each.score < best - MARGIN_OVER_OTHERS

    return [each for each in existing if not is_beaten(each)]


def _is_unsuited(concept: Concept, query: Query) -> bool:
    return bool(query.likely_tuis and concept.tuis) and query.likely_tuis.isdisjoint(concept.tuis)


def _with_tie(link: Link, other: Candidate, top_k: int) -> Link:
    """The link with one more concept in its tie, which gets an equal share of the probability."""
    ties = 1 + len(link.tied)
    candidates = [
        replace(candidate, probability=candidate.probability * ties / (ties + 1))
        for candidate in link.candidates
        if candidate.concept != other.concept
    ]
    candidates.insert(ties, replace(other, probability=candidates[0].probability))
    return replace(
        link,
        probability=candidates[0].probability,
        candidates=tuple(candidates[:top_k]),
        tied=(*link.tied, other.concept),
    )
