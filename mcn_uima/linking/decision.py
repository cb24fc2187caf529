"""The one place that decides a mention's answer. The first of these rules that applies wins:

1. An override of the site's is the answer.
2. A blank text is CUI-less.
3. If no concept scores above CUI-less, the answer is CUI-less.
4. The best concept is the answer. Of concepts that tie, one that the mention already has wins, and
   otherwise the one whose id sorts first.

`make_query` applies the rules that need no scores, and `decide` the others.
"""

from collections.abc import Iterable

from mcn_uima.linking.mention_features import Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import Ranking
from mcn_uima.records import Candidate, Link, Mention
from mcn_uima.uima.semantic_types import likely_tuis

_BLANK = Link(concept=None, similarity=0.0, probability=1.0)


def make_query(model: Model, mention: Mention, existing_ids: Iterable[str] = ()) -> Query | Link:
    """The query to score for this mention, or its link if there is nothing to score."""
    if override := model.site.override(mention):
        return override
    if not (text := model.expand_abbreviations(mention)):
        return _BLANK
    mention_class = mention.mention_class if model.manifest.weights.get("class") else None
    existing = {index for id_ in existing_ids for index in model.concepts.with_id(id_)}
    return Query(text, likely_tuis(mention_class), tuple(sorted(existing)))


def decide(model: Model, query: Query, ranking: Ranking, top_k: int) -> Link:
    indices, scores = ranking.concept_indices, ranking.scores
    is_linked = scores[0] > ranking.cuiless_score
    ties = scores.count(scores[0]) if is_linked else 1
    ranks = list(range(len(indices)))
    ranks[:ties] = sorted(ranks[:ties], key=lambda rank: indices[rank] not in query.existing)

    concept_at, parts = model.concepts.at, ranking.score_parts
    candidates = tuple(
        Candidate(
            concept_at(indices[rank]),
            scores[rank],
            ranking.probabilities[rank],
            parts[rank] if parts else (),
        )
        for rank in ranks[:top_k]
    )
    best = candidates[0]
    return Link(
        concept=best.concept if is_linked else None,
        similarity=best.similarity,
        probability=best.probability if is_linked else ranking.cuiless_probability,
        candidates=candidates,
        tied=tuple(concept_at(indices[rank]) for rank in ranks[1:ties]),
        truncated=ranking.truncated,
        like_cuiless=ranking.like_cuiless,
    )
