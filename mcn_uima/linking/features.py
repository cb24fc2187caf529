"""The ranker's features: what each is worth at the start, and how it is computed.

To add one, give it a starting weight in one of the four tables, and set its value in:

- `_match_features`, if it compares the text with a name. An exact name returns early there, and so
  does a reworded one. `--explain` adds up the features with "distance" in their names.
- `_choice_features` or `_sense_features`, if it chooses among concepts by their class or labels.
- context.py, if it reads the words around the mention.

Weights are in log-odds. A fit moves a weight only as far as its examples ask, so a model with few
examples keeps these.

A *sense* is one of the concepts that share the name which the mention matches. Most features are 0
for a perfect match. A cosine enters only as a distance from 1, as a share of the model's `spread`:
that of two unrelated texts. So a weight means the same with any encoder.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking import false_hits
from mcn_uima.linking.candidates import (
    EXACT,
    CandidateGenerator,
    Candidates,
    Match,
    MentionCandidate,
)
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query
from mcn_uima.linking.retrieval import Found
from mcn_uima.linking.vetoes import Terms, Veto, qualifier_kind
from mcn_uima.linking.word_match import resemblance
from mcn_uima.model.learnt import read_label_counts
from mcn_uima.model.names import NOTHING, Lexicon
from mcn_uima.records import Concept
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.terms import AND, fold, head_of, key, sorted_terms, terms_of

MATCH = {
    "cuiless": -5.0,
    "squared_distance": -0.8,
    "log_distance": -0.5,
    "unshared_distance": -2.0,
    "reworded_distance": -0.4,
    "centre": -0.4,
    "crowding": -2.0,
    "subtype": -5.0,
    "respelt": -0.3,
    "short_text": -1.7,
    "short_name": -5.0,
    "look_alike": -4.0,
    "coordination": -4.5,
    "less_specific": -2.0,
    "text_words": -2.5,
    "name_words": -1.5,
    "rare_name_word": -1.5,
    "name_qualifier": -0.5,
    "broader": -0.8,
    "other_head": -4.0,
    "narrower": -4.8,
    "exchange": -0.5,
    "hidden_exchange": -4.5,
    "contrast": -1.0,
    "added_code": -3.0,
}
"""How well a mention matches a concept. The vocabulary's own names teach these."""
CHOICE = {
    "cuiless_name": -4.2,
    "cuiless_short_form": 3.0,
    "inexact": -3.0,
    "other_case": -0.7,
    "mixed_case": -4.5,
    "producers_sense": -0.7,
    "synonym": -2.0,
    "qualified_names": -5.0,
    "names": 0.5,
    "unlisted": -5.5,
    "class": -6.0,
    "other_class": -1.0,
    "by_label": 0.0,
    "labelled_cuiless": 0.0,
}
"""Which of the concepts that match is meant. Only labels teach these."""
LABELS = {
    "prior": 0.3,
    "seen": 0.5,
    "votes": 2.5,
    "label_window": 1.6,
    "label_neighbours": 0.4,
    "word_label_context": 0.4,
}
"""What the labelled mentions say. Only labels teach these."""
CONTEXT = {
    "window": 1.4,
    "words": 0.45,
    "other_windows": 0.25,
    "long_form": 1.5,
    "condition": 2.0,
    "unit_or_title": -5.0,
    "note_window": 1.5,
    "note_neighbours": 0.7,
    "word_window": 0.5,
    "frequency": 0.2,
}
"""The words around the mention. Notes teach those for short forms, and labels teach all."""
START = MATCH | CHOICE | LABELS | CONTEXT
FEATURES = tuple(START)
"""The features' names, in the order of a matrix's columns."""
_COLUMN = {name: column for column, name in enumerate(FEATURES)}
Features = dict[str, float]
"""Feature values by name. One that is left out is 0."""
_NEAR_SHARE = 0.05
"""The largest share of a vocabulary's concepts that count as near to a text."""
_SAME_TEXT = 0.999
"""The cosine above which the paper's model takes a text for an exact name."""


def as_matrix(rows: Sequence[Mapping[str, float]]) -> NDArray[np.float32]:
    """Features by name, as a matrix with a column for each of `FEATURES`."""
    matrix = np.zeros((len(rows), len(FEATURES)), np.float32)
    for row, features in enumerate(rows):
        for name, value in features.items():
            if value:
                matrix[row, _COLUMN[name]] = value
    return matrix


class FeatureMaker:
    """Turns the concepts that were found for a text into `Candidates`, with their features."""

    def __init__(self, model: Model) -> None:
        self._model, self._generator, self._labels = model, CandidateGenerator(model), model.labels
        self._label_counts = read_label_counts(model.folder, model.manifest)

    def of_text(self, query: Query, found: Found) -> Candidates:
        """Compute all that depends on the text alone, which the linker caches."""
        manifest = self._model.manifest
        near = found.neighbours.concept_indices[: int(_NEAR_SHARE * manifest.concepts)].tolist()
        if not manifest.reranks:
            return self._by_cosine(query, found, near)
        matches = self._generator.matches(query, found)
        own, items, rows = [each for each in matches if each.is_own], [], []
        for match in matches:
            words, index = match.words, match.concept_index
            candidate = MentionCandidate(
                index,
                match.cosine,
                match.name,
                EXACT if match.exactness else sorted_terms(match.name) or match.name,
                match.exactness,
                is_name=bool(match.exactness) or words.is_reworded,
                is_broader=bool(words.text_only and words.name_terms) and not words.name_only,
                is_near=index in near,
                is_own=match.is_own,
                veto=words.veto,
            )
            items.append(candidate)
            rows.append(
                _match_features(query.text, match, own, self._model.lexicon, manifest.spread)
            )
        features = as_matrix([*rows, {}])
        if exact := [n for n, each in enumerate(items) if each.exactness]:
            centre = FEATURES.index("centre")
            features[exact, centre] -= features[exact, centre].min()
        return Candidates(items, features, found.truncated, top_score=1.0)

    def of_mention(self, query: Query, candidates: Candidates) -> Candidates:
        """Add the vetoes and features that depend on the mention's class and place."""
        if not self._model.manifest.reranks:
            return candidates
        items = self._with_vetoes(query, candidates.items)
        exactness = max((each.exactness for each in items if not each.veto), default=0)
        rows = [self._choice_features(query, each, exactness) for each in items]
        groups = defaultdict(list)
        for number, candidate in enumerate(items):
            if candidate.is_own and not candidate.veto:
                groups[candidate.group].append(number)
        for numbers in (each for each in groups.values() if len(each) > 1):
            senses = self._features_of_senses(query, [items[n] for n in numbers])
            for number, features in zip(numbers, senses, strict=True):
                rows[number] |= features
        added = as_matrix([*rows, _cuiless_features(query.text, bool(exactness))])
        candidates = candidates._replace(items=items, features=candidates.features + added)
        is_short = exactness and is_short_form(query.text)
        return _with_producers_senses(candidates, query.existing) if is_short else candidates

    def _by_cosine(self, query: Query, found: Found, near: Sequence[int]) -> Candidates:
        """The paper's model. Only equal cosines tie."""
        indices, cosines, log_rest = found.neighbours
        own = dict(zip(indices.tolist(), cosines.tolist(), strict=True))
        others = {i: self._generator.cosine(i, found.embedding) for i in query.existing}
        temperature, items = self._model.manifest.temperature, []
        for index, cosine in (others | own).items():
            is_exact, offset = cosine > _SAME_TEXT, (cosine - 1) / temperature
            items.append(
                MentionCandidate(
                    index,
                    cosine,
                    name="",
                    group=str(cosine),
                    exactness=is_exact,
                    is_name=is_exact,
                    is_near=index in near,
                    is_own=index in own,
                    offset=offset,
                )
            )
        features = np.zeros((len(items) + 1, len(FEATURES)), np.float32)
        features[-1, FEATURES.index("cuiless")] = 1
        return Candidates(items, features, found.truncated, log_rest=float(log_rest))

    def _with_vetoes(
        self, query: Query, items: Sequence[MentionCandidate]
    ) -> list[MentionCandidate]:
        votes, vetoed = self._labels.votes(query.text, query.likely_tuis), []
        for candidate in items:
            if concept := self._model.concept_or_none(index := candidate.concept_index):
                mention = query.text, query.likely_tuis, query.suspicion
                if veto := false_hits.veto(*mention, concept, candidate.name, index in votes):
                    candidate = candidate._replace(veto=veto)
            vetoed.append(candidate)
        # What is a false hit for every concept that it names is not some other concept instead.
        named = [each.veto for each in vetoed if each.exactness]
        if named and all(named) and any(veto and veto.kind in false_hits.KINDS for veto in named):
            unproven = Veto(str(query.suspicion), is_sure=False)
            return [each._replace(veto=each.veto or unproven) for each in vetoed]
        return vetoed

    def _choice_features(
        self, query: Query, candidate: MentionCandidate, exactness: int
    ) -> Features:
        """The features of choosing one candidate. `exactness` is that of the best candidate."""
        concept = self._model.concept_or_none(candidate.concept_index)
        documents = self._label_counts[candidate.concept_index] - _is_hidden(query, candidate)
        is_other_case = 0 < candidate.exactness < exactness
        features: Features = {
            "inexact": exactness and not candidate.exactness,
            "other_case": is_other_case,
            # Many vocabularies write all in one case. But "CNs" is not "CNS".
            "mixed_case": is_other_case
            and not (candidate.name.islower() or candidate.name.isupper()),
        }
        if not concept:
            return features | {"labelled_cuiless": not candidate.exactness}
        return features | {
            "other_class": not candidate.exactness and is_unsuited(concept, query.likely_tuis),
            "prior": math.log1p(documents),
            "seen": documents > 0,
        }

    def _features_of_senses(
        self, query: Query, senses: Sequence[MentionCandidate]
    ) -> list[Features]:
        def votes(candidate: MentionCandidate) -> int:
            count = self._labels.votes(candidate.name, query.likely_tuis)[candidate.concept_index]
            is_own_label = _is_hidden(query, candidate) and key(candidate.name) == key(query.text)
            return max(count - is_own_label, 0)

        concepts = [self._model.concept_or_none(each.concept_index) for each in senses]
        name = query.text if senses[0].exactness else senses[0].name
        return _sense_features(name, concepts, list(map(votes, senses)), query.likely_tuis)


def _match_features(
    text: str, match: Match, rivals: Sequence[Match], lexicon: Lexicon, spread: float
) -> Features:
    """The features of how a text matches one concept. `rivals` are all its candidates."""
    if match.exactness:
        return {} if is_short_form(text) else {"centre": _distance(match.centre_cosine, spread)}
    words, distance = match.words, _distance(match.cosine, spread)
    features: Features = {
        "centre": _distance(match.centre_cosine, spread) - distance,
        "respelt": bool(words.forms or words.typos),
        "short_text": is_short_form(text),
        # An abbreviation's letters match a word by chance, as "ACHS" does "aches".
        "short_name": is_short_form(match.name) and fold(text) != f"{fold(match.name)}s",
        # A vocabulary may list "lung infections" as a name of "recurrent lung infections".
        "subtype": not (match.is_label or _is_qualified(text)) and _is_qualified(match.names[0]),
        "by_label": match.is_label,
    }
    if words.is_reworded:  # an encoder makes little of a typo
        return features | {"reworded_distance": distance}
    others = [each.cosine for each in rivals if each.name != match.name]
    lead = _distance(sum(others) / len(others), spread) - distance if others else 0
    pairs = product(words.text_only, words.name_only)
    features |= {
        "squared_distance": distance**2 / 2,
        "log_distance": math.log1p(5 * distance),
        # How little nearer it is than the other candidates are.
        "crowding": max(1 - lead, 0),
        "look_alike": max((resemblance(*pair) for pair in pairs), default=0),
        "coordination": bool(words.text_only) and AND in terms_of(text),
    }
    if words.shares_a_term:
        # Whether the name leaves out a part of the text that another candidate's name has.
        is_covered = any(not (each.words.text_only or each.words.veto) for each in rivals)
        features["less_specific"] = is_covered and bool(words.text_only)
        return features | _word_features(text, match, lexicon)
    # Only the encoder can tell. The fit shows how far it can be trusted.
    return features | {"unshared_distance": features["log_distance"]}


def _distance(cosine: float, spread: float) -> float:
    """A cosine as a distance. Unrelated texts have about 5, which suits the other features."""
    return 5 * (1 - cosine) / spread


def _word_features(text: str, match: Match, lexicon: Lexicon) -> Features:
    """How much the terms matter that only the text or only the name has."""
    words, all_names = match.words, " ".join(match.names).casefold()
    text_only, name_only, head = words.text_only, words.name_only, head_of(text)
    text_doubts = {term: term_doubt(term, name_only, lexicon) for term in text_only}
    name_doubts = {term: term_doubt(term, text_only, lexicon) for term in name_only}
    text_doubt, name_doubt = (max(each.values(), default=0) for each in (text_doubts, name_doubts))
    # A text with a grade added, as "severe cough", still names the concept.
    unseen = {
        term: term[:5] not in all_names for term in text_only if qualifier_kind(term) != "grade"
    }
    rarest = max((lexicon.weight(term) * doubt for term, doubt in name_doubts.items()), default=0)
    likeness = min((lexicon.likeness(*pair) for pair in product(text_only, name_only)), default=0)
    shared = len(words.text_terms) - len(text_only)
    return {
        # The share of the text that none of the concept's names has.
        "text_words": _share(unseen, words.text_terms, lexicon),
        "name_words": _share(name_doubts, words.name_terms, lexicon),
        "rare_name_word": rarest / lexicon.weight(NOTHING),
        "name_qualifier": any(map(qualifier_kind, name_only)),
        "broader": 0 if name_only else text_doubt,
        # "Aspirin allergy" is no kind of aspirin.
        "other_head": 0 if name_only or qualifier_kind(head) else text_doubts.get(head, 0),
        "narrower": 0 if text_only else min(sum(name_doubts.values()) / len(words.text_terms), 1),
        "exchange": min(text_doubt, name_doubt),
        # The more terms the two share, the less the encoder notices that one was exchanged.
        "hidden_exchange": min(text_doubt, name_doubt) * any(unseen.values()) * min(shared / 3, 1),
        "contrast": max(-likeness, 0),
        # Letters that may make another product or subtype, as in "Tylenol PM".
        "added_code": any(len(term) < 3 and term.isalpha() for term in text_only),
    }


def _is_qualified(text: str) -> bool:
    return any(qualifier_kind(term) in ("side", "grade") for term in terms_of(text))


def term_doubt(term: str, others: Terms, lexicon: Lexicon) -> float:
    """How much a missing term matters: 1, or less if it is like another or names do without it."""
    return 1 - max(0, *(lexicon.likeness(term, other) for other in (*others, NOTHING)))


def _share(amounts: Mapping[str, float], terms: Terms, lexicon: Lexicon) -> float:
    """The share that these amounts of some terms have in all, with each weighted by its rarity."""
    part = sum(lexicon.weight(term) * amount for term, amount in amounts.items())
    return part / sum(map(lexicon.weight, terms)) if part else 0


def _sense_features(
    name: str, concepts: Sequence[Concept | None], votes: Sequence[int], tuis: frozenset[str]
) -> list[Features]:
    """The features that tell apart the concepts that share a name. None stands for CUI-less.

    `votes` says in how many documents the name has each as its label. `tuis` suit the class.
    """
    is_short, terms = is_short_form(name), sorted_terms(name)
    has_name = [bool(each and terms in map(sorted_terms, each.names)) for each in concepts]
    any_suits = any(each and not tuis.isdisjoint(each.tuis) for each in concepts)
    most_names = max(len(each.names) if each else 1 for each in concepts)
    # One label says little of an abbreviation's other uses.
    unseen, all_features = 4 if is_short else 0.5, []
    for concept, count, is_listed in zip(concepts, votes, has_name, strict=True):
        features: Features = {
            "votes": math.log((count + unseen) / (max(votes) + unseen)),
            # Only labels give it this name, and the vocabulary gives the name to another.
            "unlisted": not (is_listed or is_short) and any(has_name),
            "class": any_suits and not count and is_unsuited(concept, tuis),
        }
        if concept and is_listed and not is_short:
            features["synonym"] = sorted_terms(concept.name) != terms
            # Many of Cancer's names have "malignant", so it is narrower than its name "tumor".
            qualified = sum(map(_is_qualified, concept.names)) / len(concept.names)
            features["qualified_names"] = (
                qualified * features["synonym"] * (not _is_qualified(name))
            )
            # A concept with more names tends to be the commoner one.
            features["names"] = math.log(len(concept.names) / most_names)
        all_features.append(features)
    return all_features


def is_unsuited(concept: Concept | None, tuis: frozenset[str]) -> bool:
    return bool(concept and tuis and concept.tuis and tuis.isdisjoint(concept.tuis))


def _cuiless_features(text: str, is_exact: bool) -> Features:
    """The features of the answer CUI-less."""
    if not is_exact:
        return {"cuiless": 1}
    # The shorter a short form, the likelier a sense that the vocabulary lacks.
    shortness = 2 / max(sum(map(str.isalnum, text)), 2) if is_short_form(text) else 0
    return {"cuiless_name": 1, "cuiless_short_form": shortness}


def _with_producers_senses(candidates: Candidates, existing: Sequence[int]) -> Candidates:
    """Limit a short form's candidates to its listed senses, and any that the producer gave it."""
    items, features = list(candidates.items), candidates.features
    for number, candidate in enumerate(items):
        if not candidate.exactness:
            items[number] = candidate._replace(is_own=False)
            if candidate.concept_index in existing and not candidate.veto:
                items[number] = items[number]._replace(group=EXACT)
                features[number] = as_matrix([{"producers_sense": 1}])
    return candidates._replace(items=items)


def _is_hidden(query: Query, candidate: MentionCandidate) -> bool:
    return query.hidden == (Hidden.LABEL, candidate.concept_index)
