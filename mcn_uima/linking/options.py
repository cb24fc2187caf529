"""Turns the concepts that were found for a text into candidates with features.

`of_text` does all that depends on the text alone, which the linker caches. `of_mention` adds what
depends on the mention's class and place.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mcn_uima.linking import false_hits
from mcn_uima.linking.candidates import CandidateGenerator, Found
from mcn_uima.linking.features import (
    Features,
    cuiless_features,
    is_unsuited,
    match_features,
    sense_features,
)
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query
from mcn_uima.linking.ranker import EXACT, FEATURES, Candidates, Option, as_matrix
from mcn_uima.linking.vetoes import Veto
from mcn_uima.model.labels import read_label_counts
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.spelling import key
from mcn_uima.text.terms import sorted_terms

_NEAR_SHARE = 0.05
"""In a small vocabulary, only this share of the concepts count as near to a text."""
_SAME_TEXT = 0.999
"""In the paper's model, a cosine above this counts as an exact name."""


class OptionMaker:
    """Makes a model's `Candidates`."""

    def __init__(self, model: Model, generator: CandidateGenerator) -> None:
        self._model, self._generator, self._labels = model, generator, generator.labels
        self._label_counts = read_label_counts(model.folder, model.manifest)

    def of_text(self, query: Query, found: Found) -> Candidates:
        manifest = self._model.manifest
        near = found.neighbours.concept_indices[: int(_NEAR_SHARE * manifest.concepts)].tolist()
        if not manifest.reranks:
            return self._by_cosine(query, found, near)
        own, others = self._generator.matches(query, found)
        options, rows = [], []
        for number, match in enumerate([*own, *others]):
            words, index = match.words, match.concept_index
            option = Option(
                index,
                match.cosine,
                match.name,
                EXACT if match.exactness else sorted_terms(match.name) or match.name,
                match.exactness,
                is_name=bool(match.exactness) or words.is_reworded,
                is_broader=bool(words.text_only and words.name_terms) and not words.name_only,
                is_near=index in near,
                is_own=number < len(own),
                veto=words.veto,
            )
            options.append(option)
            rows.append(
                match_features(query.text, match, own, self._model.lexicon, manifest.spread)
            )
        features = as_matrix([*rows, {}])
        if exact := [n for n, each in enumerate(options) if each.exactness]:
            centre = FEATURES.index("centre")
            features[exact, centre] -= features[exact, centre].min()
        return Candidates(options, features, found.truncated, top_score=1.0)

    def of_mention(self, query: Query, candidates: Candidates) -> Candidates:
        if not self._model.manifest.reranks:
            return candidates
        options = self._with_vetoes(query, candidates.options)
        exactness = max((each.exactness for each in options if not each.veto), default=0)
        rows = [self._choice_features(query, each, exactness) for each in options]
        groups = defaultdict(list)
        for number, option in enumerate(options):
            if option.is_own and not option.veto:
                groups[option.group].append(number)
        for numbers in (each for each in groups.values() if len(each) > 1):
            senses = self._sense_features(query, [options[n] for n in numbers])
            for number, features in zip(numbers, senses, strict=True):
                rows[number] |= features
        added = as_matrix([*rows, cuiless_features(query.text, bool(exactness))])
        candidates = candidates._replace(options=options, features=candidates.features + added)
        is_short = exactness and is_short_form(query.text)
        return _with_producers_senses(candidates, query.existing) if is_short else candidates

    def _by_cosine(self, query: Query, found: Found, near: Sequence[int]) -> Candidates:
        """The paper's model. Only equal cosines tie."""
        indices, cosines, log_rest = found.neighbours
        own = dict(zip(indices.tolist(), cosines.tolist(), strict=True))
        others = {i: self._generator.cosine(i, found.embedding) for i in query.existing}
        temperature, options = self._model.manifest.temperature, []
        for index, cosine in (others | own).items():
            is_exact, offset = cosine > _SAME_TEXT, (cosine - 1) / temperature
            flags = (is_exact, is_exact, False, index in near, index in own)
            options.append(Option(index, cosine, "", str(cosine), *flags, None, offset))
        features = np.zeros((len(options) + 1, len(FEATURES)), np.float32)
        features[-1, FEATURES.index("cuiless")] = 1
        return Candidates(options, features, found.truncated, log_rest=float(log_rest))

    def _with_vetoes(self, query: Query, options: Sequence[Option]) -> list[Option]:
        votes, vetoed = self._labels.votes(query.text, query.likely_tuis), []
        for option in options:
            if concept := self._model.concept_or_none(index := option.concept_index):
                mention = query.text, query.likely_tuis, query.suspicion
                veto = false_hits.veto(*mention, concept, option.name, index in votes)
                option = option._replace(veto=veto or option.veto)
            vetoed.append(option)
        # What is a false hit for every concept that it names is not some other concept instead.
        named = [each.veto for each in vetoed if each.exactness]
        if named and all(named) and any(veto and veto.kind in false_hits.KINDS for veto in named):
            unproven = Veto(str(query.suspicion), is_sure=False)
            return [each._replace(veto=each.veto or unproven) for each in vetoed]
        return vetoed

    def _choice_features(self, query: Query, option: Option, exactness: int) -> Features:
        """`exactness` is that of the best candidate."""
        concept = self._model.concept_or_none(option.concept_index)
        documents = self._label_counts[option.concept_index] - _is_hidden(query, option)
        is_other_case = 0 < option.exactness < exactness
        features: Features = {
            "inexact": exactness and not option.exactness,
            "other_case": is_other_case,
            # Many vocabularies write all in one case. But "CNs" is not "CNS".
            "mixed_case": is_other_case and not (option.name.islower() or option.name.isupper()),
        }
        if not concept:
            return features | {"labelled_cuiless": not option.exactness}
        return features | {
            "other_class": not option.exactness and is_unsuited(concept, query.likely_tuis),
            "prior": math.log1p(documents),
            "seen": documents > 0,
        }

    def _sense_features(self, query: Query, senses: Sequence[Option]) -> list[Features]:
        def votes(option: Option) -> int:
            count = self._labels.votes(option.name, query.likely_tuis)[option.concept_index]
            is_own_label = _is_hidden(query, option) and key(option.name) == key(query.text)
            return max(count - is_own_label, 0)

        concepts = [self._model.concept_or_none(each.concept_index) for each in senses]
        name = query.text if senses[0].exactness else senses[0].name
        return sense_features(name, concepts, list(map(votes, senses)), query.likely_tuis)


def _with_producers_senses(candidates: Candidates, existing: Sequence[int]) -> Candidates:
    """A short form means one of its listed senses, or one that only the producer knows."""
    options, features = list(candidates.options), candidates.features
    for number, option in enumerate(options):
        if not option.exactness:
            options[number] = option._replace(is_own=False)
            if option.concept_index in existing and not option.veto:
                options[number] = options[number]._replace(group=EXACT)
                features[number] = as_matrix([{"producers_sense": 1}])
    return candidates._replace(options=options)


def _is_hidden(query: Query, option: Option) -> bool:
    return query.hidden == (Hidden.LABEL, option.concept_index)
