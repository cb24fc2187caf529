"""An abbreviation that can be spelt out in several ways has the senses of all those *readings*."""

import math
from collections import defaultdict
from collections.abc import Sequence

from mcn_uima.linking.false_hits import OTHER_SENSE
from mcn_uima.linking.features import is_unsuited
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.linking.ranker import EXACT, Candidates, Option, Ranking, as_matrix
from mcn_uima.linking.vetoes import Veto

_LEAST_PROBABILITY = 1e-9


def senses_of_readings(
    model: Model, query: Query, rankings: Sequence[Ranking], as_written: Candidates
) -> Candidates | None:
    """The best concepts of each reading, with that reading's share. None if no reading has one."""
    senses: dict[int | str, Option] = {}
    probabilities: dict[int | str, float] = defaultdict(float)
    top_score, cuiless = -1.0, _LEAST_PROBABILITY
    for (text, share), ranking in zip(query.readings, rankings, strict=True):
        first, sense = ranking.concepts[0], Option(model.manifest.concepts, 0, text, EXACT, 2, True)
        if first.score > model.threshold and first.probability > ranking.cuiless_probability:
            top_score = max(top_score, first.score)
            cuiless += share * ranking.cuiless_probability
            for option, _, probability, *_ in ranking.concepts:
                if option.group == first.option.group and not option.veto:
                    index = option.concept_index
                    senses[index] = sense._replace(concept_index=index, cosine=option.cosine)
                    probabilities[index] += share * probability
        elif not query.has_doubtful_definition:  # a sense without a concept still competes
            senses[text], probabilities[text] = sense._replace(veto=Veto(OTHER_SENSE)), share
    if top_score <= model.threshold:
        return None
    options = [
        option._replace(offset=math.log(max(probabilities[key], _LEAST_PROBABILITY)))
        for key, option in senses.items()
    ]
    # The producer may know a sense that no reading has.
    options += [
        each._replace(is_own=False, is_name=False, offset=math.log(cuiless))
        for each in as_written.options
        if each.concept_index in query.existing and each.concept_index not in senses
    ]
    concepts = (model.concept_or_none(each.concept_index) for each in options)
    features = as_matrix([*({"class": is_unsuited(c, query.likely_tuis)} for c in concepts), {}])
    return Candidates(options, features, as_written.truncated, top_score, math.log(cuiless))
