"""The span score: the log-odds that a proposal is a mention, as a weighted sum of its features.

A rare word that is the exact name of one concept has no feature but `mention`. Each other feature
is a doubt, so a span that its text alone puts below 0 need not be linked. `train` fits the weights,
from these starting values. docs/reference/finder.md describes the features.
"""

import math
from collections.abc import Mapping

from mcn_uima.finding.spans import Proposal, is_function_word
from mcn_uima.linking.candidates import MentionCandidate
from mcn_uima.linking.features import Features, term_doubt
from mcn_uima.linking.model import Model
from mcn_uima.linking.vetoes import qualifier_kind
from mcn_uima.linking.word_match import compare
from mcn_uima.model.names import Lexicon
from mcn_uima.records import Link
from mcn_uima.text import language
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.sections import is_body_system
from mcn_uima.text.terms import terms_of
from mcn_uima.uima.ctakes import is_condition

TEXT = {
    "mention": 2.3,
    "common_word": -2.0,
    "everyday_word": -1.7,
    "generic": -0.5,
    "qualifier": -3.8,
    "modifier": -2.2,
    "short_form": -0.4,
    "letters": -3.2,
    "among_capitals": -1.5,
    "capitalized": -0.9,
    "heading": -6.0,
    "before_colon": -1.4,
    "continued": -0.8,
    "modified": -0.4,
}
"""What the span's words, and those beside it, say."""
LINK = {
    "shortfall": -3.0,
    "reordered": -0.6,
    "respelt": -1.2,
    "respelt_word": -2.5,
    "acronym": -2.3,
    "not_a_name": -0.3,
    "broader": -1.2,
    "narrower": -0.4,
    "exchange": -1.1,
    "padded": -2.9,
    "part_of_preferred": -0.6,
    "short_tie": -0.5,
    "short_condition": -0.8,
    "qualifier_concept": -4.1,
    "untyped": -1.1,
}
"""What its link says."""
START = TEXT | LINK


def score(features: Features, weights: Mapping[str, float]) -> float:
    return sum(weights[name] * value for name, value in features.items())


def text_features(proposal: Proposal, lexicon: Lexicon) -> Features:
    """The features that need no link."""
    text, terms, before, after = proposal.text, terms_of(proposal.text), *proposal.beside
    last, is_word = text.split()[-1], len(terms) < 2
    is_term = proposal.is_defined or language.is_listed(last, language.EVERYDAY_TERMS)
    is_plain_word = is_word and not is_term
    is_short = is_short_form(text) and not proposal.is_defined
    concepts = lexicon.count(_term(text)) / (10 + lexicon.concepts / 1_000)
    frequency = max(map(language.frequency, (text, text.lower().removesuffix("s"))))
    return {
        "mention": 1,
        "common_word": is_plain_word and math.log10(frequency / language.RARE),
        "everyday_word": is_plain_word and frequency >= language.EVERYDAY,
        # Many names have the word, as "syndrome" or "distal".
        "generic": is_word and math.log(max(concepts, 1)),
        "qualifier": all(map(qualifier_kind, terms)) and not proposal.is_defined,
        "modifier": _is_modifier(last) and not is_term,
        "short_form": is_short,
        "letters": is_short and max(3 - sum(map(str.isalpha, text)), 0),
        # In "HEARING AIDS", capitals do not show an acronym.
        "among_capitals": text.isupper()
        and is_short
        and any(len(w) > 4 and w.isupper() for w in (before, after)),
        "capitalized": is_word and text.istitle() and before.islower(),
        "heading": proposal.is_in_heading,
        "before_colon": after == ":" and (text.isupper() or is_body_system(text)),
        "continued": _is_content(after) and not _is_modifier(after),
        "modified": _is_content(before) and lexicon.knows(_term(before)),
    }


def link_features(
    text: str, link: Link, best: MentionCandidate, model: Model, typed_share: float
) -> Features:
    """The features of a link to a concept.

    `text` has its abbreviations spelt out. `typed_share` of the model's concepts have a TUI.
    """
    assert link.concept
    terms, is_short = terms_of(text), is_short_form(text)
    name = text if best.exactness else best.name
    words, preferred = (compare(text, each, model.lexicon) for each in (name, link.concept.name))
    is_respelt = best.is_name and bool(words.forms or words.typos)
    doubts = (term_doubt(term, words.text_only, model.lexicon) for term in words.name_only)
    return {
        "shortfall": (1 - link.similarity) / max(1 - model.threshold, 1e-3),
        "reordered": best.is_name and not is_respelt and terms != terms_of(name),
        "respelt": is_respelt and len(terms) > 1,
        # One word that is only like a name is often another word, as "palpation" is.
        "respelt_word": is_respelt and len(terms) < 2,
        # So is a word or a phrase that has an acronym's letters, as "dips" or "scan on 2".
        "acronym": best.name.isupper() and is_short_form(best.name) and text[1:].islower(),
        "not_a_name": not best.is_name,
        "broader": best.is_broader,
        "narrower": words.shares_a_term and len(words.name_only) > len(words.text_only),
        "exchange": words.shares_a_term * max(doubts, default=0),
        # A vocabulary may list "skin" as a name of Skin neoplasm.
        "part_of_preferred": bool(preferred.name_only) and not preferred.text_only,
        "short_tie": is_short and bool(link.tied),
        "short_condition": is_short and is_condition(link.concept.tuis),
        "qualifier_concept": all(map(qualifier_kind, terms_of(link.concept.name))),
        "untyped": typed_share * (not link.concept.tuis),
    }


def _is_modifier(word: str) -> bool:
    """Whether it ends like an adjective, an adverb or a participle."""
    return len(word) > 4 and word.lower().endswith(language.MODIFIER_ENDINGS)


def _is_content(word: str) -> bool:
    return word[:1].isalpha() and not is_function_word(word)


def _term(word: str) -> str:
    return ("", *terms_of(word))[-1]
