"""The span score: the log-odds that a proposal is a mention, as a weighted sum of its features.

A rare word that is the exact name of one concept has no feature but `mention`. Each other feature
is a doubt, so a span that its text alone puts below 0 need not be linked. `train` fits the weights,
from these starting values.
"""

import math
from collections.abc import Mapping

from mcn_uima.finding.spans import Proposal, is_function_word
from mcn_uima.linking.candidates import MentionCandidate
from mcn_uima.linking.features import Features
from mcn_uima.linking.model import Model
from mcn_uima.linking.vetoes import qualifier_kind
from mcn_uima.linking.word_match import compare
from mcn_uima.records import Link
from mcn_uima.text import language
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.terms import terms_of
from mcn_uima.uima.ctakes import class_of

TEXT = {
    "mention": 3.0,
    "common_word": -1.5,
    "common_words": -0.3,
    "generic": -0.5,
    "qualifier": -3.0,
    "modifier": -2.0,
    "short_form": -1.5,
    "letters": -3.0,
    "capitalized": -0.5,
    "heading": -6.0,
    "before_colon": -0.5,
    "continued": -0.5,
    "modified": -0.5,
}
"""What the span's words, and those beside it, say."""
LINK = {
    "doubt": -1.0,
    "shortfall": -1.0,
    "reordered": -0.5,
    "respelt": -1.0,
    "respelt_word": -2.5,
    "not_a_name": -1.0,
    "one_word": -1.0,
    "broader": -2.0,
    "narrower": -2.0,
    "padded": -4.0,
    "part_of_preferred": -0.5,
    "short_tie": -1.5,
    "untyped": -2.0,
    "body_part": -0.1,
}
"""What its link says."""
START = TEXT | LINK
_EVERYDAY_TERMS = language.SUBSTANCES | language.BODY_PARTS | language.DISORDERS


def score(features: Features, weights: Mapping[str, float]) -> float:
    return sum(weights[name] * value for name, value in features.items())


def text_features(
    model: Model, proposal: Proposal, text: str, *, is_defined: bool, is_heading: bool, rest: str
) -> Features:
    """The features that need no link. `rest` is what follows the span in its document."""
    words, terms, last = proposal.words, terms_of(text), proposal.words[-1]
    is_word, is_short = len(terms) < 2, is_short_form(text) and not is_defined
    is_listed = language.is_listed(last, _EVERYDAY_TERMS)
    commonness = 0 if is_listed or is_defined else min(map(_commonness, words))
    # How many names have the term, as "syndrome" or "distal".
    generic = is_word and max(math.log(1e3 * model.lexicon.share(terms[0]) + 1e-9), 0)
    return {
        "mention": 1,
        "common_word" if is_word else "common_words": commonness,
        "generic": generic,
        "qualifier": all(map(qualifier_kind, terms)) and not is_defined,
        "modifier": not is_listed and _is_modifier(last),
        "short_form": is_short,
        "letters": is_short and max(3 - sum(map(str.isalpha, text)), 0),
        "capitalized": is_word and text.istitle() and proposal.before.islower(),
        "heading": is_heading,
        "before_colon": rest.startswith(":"),
        "continued": _is_content(proposal.after) and not _is_modifier(proposal.after),
        "modified": _is_content(proposal.before) and model.lexicon.knows(_term(proposal.before)),
    }


def link_features(
    model: Model, text: str, link: Link, best: MentionCandidate, typed_share: float
) -> Features:
    """The features of a link to a concept. `text` has its abbreviations spelt out."""
    assert link.concept
    winners = (link.concept, *link.tied)
    probability = sum(each.probability for each in link.candidates if each.concept in winners)
    words, terms = (
        compare(text, text if best.exactness else best.name, model.lexicon),
        terms_of(text),
    )
    is_word, is_respelt = len(terms) < 2, best.is_name and bool(words.forms or words.typos)
    return {
        "doubt": -math.log(min(max(probability, 1e-3), 1)),
        "shortfall": (1 - link.similarity) / max(1 - model.threshold, 1e-3),
        "reordered": best.is_name and not is_respelt and terms != terms_of(best.name),
        "respelt_word" if is_word else "respelt": is_respelt,
        "not_a_name": not best.is_name,
        "one_word": is_word and not best.is_name,
        "broader": best.is_broader,
        "narrower": bool(words.name_only) and not words.text_only,
        # A vocabulary may list "skin" as a name of Skin neoplasm.
        "part_of_preferred": is_word and set(terms) < set(terms_of(link.concept.name)),
        "short_tie": is_short_form(text) and bool(link.tied),
        "untyped": typed_share * (not link.concept.tuis),
        "body_part": class_of(link.concept) == "AnatomicalSiteMention",
    }


def _commonness(word: str) -> float:
    """0 for a rare word, 1 for one that occurs 10 times in a million, 2 for 100, and so on."""
    return math.log10(language.frequency(word) / language.RARE)


def _is_modifier(word: str) -> bool:
    """Whether it ends like an adjective, an adverb or a participle."""
    return len(word) > 4 and word.lower().endswith(language.MODIFIER_ENDINGS)


def _is_content(word: str) -> bool:
    return word[:1].isalpha() and not is_function_word(word)


def _term(word: str) -> str:
    return ("", *terms_of(word))[-1]
