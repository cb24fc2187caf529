"""The decision: from a mention's ranking and the producer's concepts to its link.

1. If no concept scores above the threshold, or a sense without a concept wins, it is CUI-less.
2. The producer's concepts stand, except those that are clearly beaten.
3. If none stands, the best concept is the answer, with all that tie with it.

Margins are odds, which mean the same with every encoder. docs/method.md explains them.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from mcn_uima.linking import vetoes
from mcn_uima.linking.candidates import EXACT, MentionCandidate
from mcn_uima.linking.false_hits import CLASS, OTHER_SENSE
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.linking.ranker import Ranking
from mcn_uima.linking.vetoes import Veto
from mcn_uima.records import Candidate, Link
from mcn_uima.text.abbreviations import looks_like_abbreviation

_TIE = math.log(4)
"""The log-odds by which one sense of a name must lead another, not to tie with it."""
_OVERRULING = math.log(30)
"""The log-odds that labels and context must show, to replace a sense of the producer's."""
_UNRELATED = math.log(800)
"""How far behind an exact name a producer's concept must be, if it seems unrelated to the text."""


def decide(model: Model, query: Query, ranking: Ranking, top_k: int) -> Link | None:
    """The link, or None if the mention's existing concepts are to be left as they are."""
    best = next(each for each in ranking.concepts if each.is_own)
    existing = [each for each in ranking.concepts if each.concept_index in query.existing]
    if query.is_spelt_out and not any(each.is_name for each in existing):
        return None  # a definition may choose among the producer's concepts, but overrules none
    like_cuiless = any(
        not each.veto and (each.log_odds >= best.log_odds or best.veto)
        for each in ranking.without_concept
    )
    is_other_sense = _is_other_sense(ranking, best, has_existing=bool(existing))
    if best.score <= model.threshold or like_cuiless or is_other_sense:
        link = _cuiless_link(model, ranking, best, existing, top_k, is_other_sense=is_other_sense)
        return replace(link, like_cuiless=True) if like_cuiless else link

    winners = [each for each in existing if not _is_beaten(each, existing[0], best, query)]
    if not winners:
        senses = (e for e in ranking.concepts if e.group == best.group and e.is_own)
        winners = [e for e in senses if not e.veto and e.log_odds > best.log_odds - _TIE]
    elif len(winners) == len(existing) and not _is_supported(winners[0], best):
        return None
    first, *tied = _listed(model, winners)
    others = [each for each in ranking.concepts if each not in winners]
    return Link(
        concept=first.concept,
        similarity=first.similarity,
        probability=first.probability,
        candidates=_listed(model, [*winners, *others][:top_k]),
        tied=tuple(each.concept for each in tied),
        truncated=ranking.truncated,
    )


def _cuiless_link(
    model: Model,
    ranking: Ranking,
    best: MentionCandidate,
    existing: Sequence[MentionCandidate],
    top_k: int,
    *,
    is_other_sense: bool,
) -> Link:
    """The answer CUI-less, with its reason and the producer's concepts that were found wrong."""
    faults = {
        model.concepts.at(each.concept_index): each.veto.kind
        for each in existing
        if each.veto and each.veto.is_sure
    }
    conflict = OTHER_SENSE if is_other_sense else next(iter(faults.values()), _conflict(ranking))
    # The softmax has left out a sense that the class rules out.
    share = _share_of_other_class(ranking, best) if is_other_sense else 0
    listed = [
        each._replace(probability=each.probability * (1 - share)) for each in ranking.concepts
    ]
    return Link(
        concept=None,
        similarity=best.score,
        probability=share + (1 - share) * ranking.cuiless_probability,
        candidates=_listed(model, listed[:top_k]),
        truncated=ranking.truncated,
        conflict=conflict,
        rejected=() if is_other_sense else tuple(faults),
    )


def _is_beaten(
    existing: MentionCandidate, peer: MentionCandidate, best: MentionCandidate, query: Query
) -> bool:
    """Whether a concept of the producer's must go. `peer` is the best of the producer's."""
    lag = best.log_odds - existing.log_odds
    if existing.veto:
        return True
    if _is_sense(existing):
        is_behind = _is_sense(peer) and existing.log_odds < peer.log_odds - _TIE
        return is_behind or _overrules(best, existing)
    if best.is_name and existing.is_broader:
        return True
    # The producer may know a name that the model lacks, or another sense of an abbreviation.
    if existing.is_near or looks_like_abbreviation(query.text):
        return False
    return bool(best.exactness) and lag > _UNRELATED


def _is_sense(candidate: MentionCandidate) -> bool:
    return candidate.is_name or candidate.group == EXACT


def _is_supported(existing: MentionCandidate, best: MentionCandidate) -> bool:
    """Whether the model agrees with the producer, and does not merely fail to overrule it."""
    return existing.is_name or existing.log_odds >= best.log_odds - math.log(2)


def _overrules(winner: MentionCandidate, loser: MentionCandidate) -> bool:
    return min(winner.evidence - loser.evidence, winner.log_odds - loser.log_odds) > _OVERRULING


def _is_other_sense(ranking: Ranking, best: MentionCandidate, *, has_existing: bool) -> bool:
    """Whether a sense wins to which the mention cannot be linked."""
    for each in (*ranking.without_concept, *ranking.concepts):
        kind = each.veto and each.veto.kind
        if kind == OTHER_SENSE and not has_existing and each.log_odds >= best.log_odds:
            return True
        if kind in (OTHER_SENSE, CLASS) and not best.veto and _overrules(each, best):
            return True
    return False


def _share_of_other_class(ranking: Ranking, best: MentionCandidate) -> float:
    """The probability that a sense of another class is meant, and not the best concept."""
    others = (each.log_odds for each in ranking.concepts if each.veto == Veto(CLASS))
    odds = math.exp(min(max(others, default=-math.inf) - best.log_odds, 30))
    return odds / (1 + odds)


def _conflict(ranking: Ranking) -> str | None:
    """What ruled out the nearest concept. A mention is no false hit for a name that it is not."""
    if not ((candidate := ranking.ruled_out) and candidate.veto):
        return None
    return candidate.veto.kind if candidate.is_name or candidate.veto.kind in vetoes.KINDS else None


def _listed(model: Model, concepts: Sequence[MentionCandidate]) -> tuple[Candidate, ...]:
    return tuple(
        Candidate(model.concepts.at(each.concept_index), each.score, each.probability, each.parts)
        for each in concepts
    )
