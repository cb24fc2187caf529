"""The senses of a mention that is in doubt, among which its context chooses.

A *sense* is a possible meaning of the mention's text: mostly a concept that has it as a name.
"""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from itertools import filterfalse
from typing import NamedTuple

import numpy as np

from mcn_uima.linking.conflicts import conflict_code
from mcn_uima.linking.false_hits import is_unit_or_title
from mcn_uima.linking.mention_features import FeatureBatch, Query
from mcn_uima.linking.model import Model
from mcn_uima.linking.reranker import LinearReranker, Ranking
from mcn_uima.records import ScoreParts
from mcn_uima.search import Floats
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.spelling import fold
from mcn_uima.text.terms import terms_of
from mcn_uima.text.windows import Context

_VOTES_WITHOUT_LABEL = 0.1
"""Is added to each sense's number of labelled documents."""
_UNLIKELY = -8.0
"""In log-odds."""
_SMALL_MARGIN = 0.02
"""A candidate whose score is this near to the best is a sense, even if the text is not its name."""


class SenseKind(Enum):
    """What it would mean for a sense to win."""

    CONCEPT = auto()
    LABELLED_CUILESS = auto()
    NO_CONCEPT = auto()
    """An expansion in the site's table that links to no concept."""
    OTHER_CLASS = auto()
    """A concept that the mention's class rules out."""
    EXISTING = auto()
    """A concept of the producer's, of which the model does not know this short form."""


class Sense(NamedTuple):
    """A possible meaning of a mention, with its standing before the context is read."""

    kind: SenseKind
    concept_index: int
    names: tuple[str, ...]
    """Its long forms."""
    prior: float = 0.0
    """In log-odds."""
    score: float = -1.0
    probability: float = 0.0
    score_parts: ScoreParts = ()


class Doubt(NamedTuple):
    """A mention with several senses."""

    text: str
    senses: Sequence[Sense]
    context: Context | None
    is_short_form: bool


def text_senses(
    model: Model,
    reranker: LinearReranker,
    text: str,
    batch: FeatureBatch,
    row: int,
    scores: Floats,
    ranking: Ranking,
) -> list[Sense]:
    """The senses among one mention's candidates, which have these scores."""
    votes = batch.label_votes[row]
    is_exact = batch.is_exact[row] | (votes > 0)
    is_name, has_exact_name = batch.is_name[row] | is_exact, is_exact.any()
    is_near = scores > max(scores.max() - _SMALL_MARGIN, model.threshold)
    is_sense = (is_name & (scores > model.threshold)) | (is_near & ~is_name.any())
    is_other_class = batch.is_exact[row] & (batch.conflicts[row] == conflict_code("class"))
    senses = []
    for column in np.flatnonzero((is_sense | is_other_class) & batch.is_candidate[row]).tolist():
        index, score = int(batch.concept_indices[row, column]), float(scores[column])
        if has_exact_name and not is_exact[column] and not _has_name(model, index, text):
            continue  # "LFTs" is not the plural of "lft"
        prior = (score - float(scores.max())) / reranker.temperature
        if has_exact_name and not is_exact[column] and _has_as_plural(model, index, text):
            prior += _UNLIKELY
        if votes.any():
            prior = math.log((votes[column] + _VOTES_WITHOUT_LABEL) / votes.max())
        if index == reranker.cuiless_index:
            probability = ranking.cuiless_probability
            senses.append(Sense(SenseKind.LABELLED_CUILESS, index, (), prior, score, probability))
        elif is_other_class[column]:
            senses.append(Sense(SenseKind.OTHER_CLASS, index, _long_forms(model, index, text)))
        else:
            parts = reranker.parts(batch, row, column, score) if ranking.score_parts else ()
            standing = (prior, score, reranker.probability(ranking, score), parts)
            senses.append(
                Sense(SenseKind.CONCEPT, index, _long_forms(model, index, text), *standing)
            )
    return senses


def table_senses(model: Model, query: Query, rankings: Mapping[Query, Ranking]) -> list[Sense]:
    """The senses that the site's table gives an abbreviation: each expansion's best concepts."""
    senses: dict[int | str, Sense] = {}
    for reading, (text, share) in zip(query.reading_queries, query.readings, strict=True):
        ranking, prior = rankings[reading], math.log(share)
        if ranking.scores[0] <= model.threshold or ranking.like_cuiless:
            cuiless = model.manifest.concepts
            senses[text] = Sense(SenseKind.NO_CONCEPT, cuiless, (text,), prior, probability=share)
            continue
        for rank, index in enumerate(ranking.concept_indices[: ranking.ties]):
            parts = ranking.score_parts[rank] if ranking.score_parts else ()
            standing = (prior, ranking.scores[rank], share * ranking.probabilities[rank], parts)
            sense = Sense(SenseKind.CONCEPT, index, (text,), *standing)
            if same := senses.get(index):
                sense = same._replace(
                    names=(*same.names, text),
                    prior=float(np.logaddexp(same.prior, prior)),
                    probability=same.probability + sense.probability,
                )
            senses[index] = sense
    return list(senses.values())


def doubt_of(model: Model, query: Query, senses: Sequence[Sense], ranking: Ranking) -> Doubt | None:
    """None if the mention has no concept or only one sense, so that context has nothing to do."""
    if not any(sense.kind is SenseKind.CONCEPT for sense in senses):
        return None
    is_short = bool(query.readings) or is_short_form(query.text)
    if is_short:
        known = {sense.concept_index for sense in senses}
        others = (each.concept_index for each in ranking.existing if not each.conflict)
        senses = [
            *senses,
            *(
                Sense(SenseKind.EXISTING, i, _long_forms(model, i, query.text))
                for i in others
                if i not in known
            ),
        ]
    else:
        senses = [sense for sense in senses if sense.kind is not SenseKind.OTHER_CLASS]
    if len(senses) < 2 and not query.readings:
        return None
    if query.text.isupper() and not query.suspicion:
        senses = [_unless_unit_or_title(model, sense) for sense in senses]
    return Doubt(query.text, senses, query.context, is_short)


def _unless_unit_or_title(model: Model, sense: Sense) -> Sense:
    """Where "MS" does not stand as a unit or a title does, it is hardly "miss" or "millisecond"."""
    is_concept = sense.concept_index < model.manifest.concepts
    if is_concept and is_unit_or_title(model.concepts.at(sense.concept_index)):
        return sense._replace(prior=sense.prior + _UNLIKELY)
    return sense


def _has_name(model: Model, concept_index: int, text: str) -> bool:
    """In any letter case."""
    is_concept = concept_index < model.manifest.concepts
    return is_concept and fold(text) in map(fold, model.concepts.at(concept_index).names)


def _has_as_plural(model: Model, concept_index: int, text: str) -> bool:
    """Whether a text in capitals, as "CNS", is only the concept's plural, as "CNs" for nerves."""
    is_capitals = text.isupper() and text.endswith("S")
    return is_capitals and f"{text[:-1]}s" in model.concepts.at(concept_index).names


def _long_forms(model: Model, concept_index: int, text: str) -> tuple[str, ...]:
    """The concept's other names. Those that repeat a short form, as "LAD type 1", say nothing."""
    preferred, *synonyms = model.concepts.at(concept_index).names
    names, folded = [preferred, *filterfalse(is_short_form, synonyms)], fold(text)
    if is_short_form(text):
        return tuple(name for name in names if f" {folded} " not in f" {fold(name)} ")
    return tuple(name for name in names if terms_of(name) != terms_of(text))
