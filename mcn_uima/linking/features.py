"""The ranker's features of how a mention matches a concept, and of the choice among its senses.

A *sense* is one of the concepts that share the name which the mention matches. Most features are 0
for a perfect match. A cosine enters only as a distance from 1, as a share of the model's `spread`:
that of two unrelated texts. So a weight means the same with any encoder.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product

from mcn_uima.linking.candidates import Match
from mcn_uima.linking.vetoes import Terms, qualifier_kind
from mcn_uima.linking.word_match import resemblance
from mcn_uima.model.names import NOTHING, Lexicon
from mcn_uima.records import Concept
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.spelling import fold
from mcn_uima.text.terms import AND, head_of, sorted_terms, terms_of

Features = dict[str, float]
"""By name. One that is left out is 0."""


def match_features(
    text: str, match: Match, rivals: Sequence[Match], lexicon: Lexicon, spread: float
) -> Features:
    """`rivals` are all the text's candidates."""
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
    """About 5 for unrelated texts, so that it varies about as much as the other features do."""
    return 5 * (1 - cosine) / spread


def _word_features(text: str, match: Match, lexicon: Lexicon) -> Features:
    """How much the terms matter that only the text or only the name has."""
    words, all_names = match.words, " ".join(match.names).casefold()
    text_only, name_only, head = words.text_only, words.name_only, head_of(text)
    text_doubts = {term: _doubt(term, name_only, lexicon) for term in text_only}
    name_doubts = {term: _doubt(term, text_only, lexicon) for term in name_only}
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


def _doubt(term: str, others: Terms, lexicon: Lexicon) -> float:
    """1, or less if the term is like one of the others, or names mean the same without it."""
    return 1 - max(0, *(lexicon.likeness(term, other) for other in (*others, NOTHING)))


def _share(amounts: Mapping[str, float], terms: Terms, lexicon: Lexicon) -> float:
    """The share that these amounts of some terms have in all, with each weighted by its rarity."""
    part = sum(lexicon.weight(term) * amount for term, amount in amounts.items())
    return part / sum(map(lexicon.weight, terms)) if part else 0


def sense_features(
    name: str, concepts: Sequence[Concept | None], votes: Sequence[int], tuis: frozenset[str]
) -> list[Features]:
    """For the concepts that share a name. None stands for the label CUI-less.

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


def cuiless_features(text: str, is_exact: bool) -> Features:
    """The features of the answer CUI-less."""
    if not is_exact:
        return {"cuiless": 1}
    # The shorter a short form, the likelier a sense that the vocabulary lacks.
    shortness = 2 / max(sum(map(str.isalnum, text)), 2) if is_short_form(text) else 0
    return {"cuiless_name": 1, "cuiless_short_form": shortness}
