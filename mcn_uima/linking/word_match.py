"""Compares a mention with a name, term by term."""

from functools import lru_cache
from itertools import pairwise, product
from typing import NamedTuple

from mcn_uima.linking.vetoes import Terms, Veto, contradiction, veto
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.text.everyday_words import is_english_word
from mcn_uima.text.similar_words import could_be_typo, share_a_stem
from mcn_uima.text.terms import AND, TO, is_number, term_of, terms_of
from mcn_uima.text.windows import WORD


class WordMatch(NamedTuple):
    """How a mention's terms and a name's differ."""

    text_terms: Terms
    name_terms: Terms
    text_only: Terms = ()
    """The mention's terms that the name lacks in any form."""
    name_only: Terms = ()
    forms: int = 0
    """How many terms match only by their stems, as "dizzy" does "dizziness"."""
    typos: int = 0
    veto: Veto | None = None

    @property
    def is_reworded(self) -> bool:
        """Whether they differ only in word order, inflection and typos."""
        return bool(self.text_terms) and not (self.text_only or self.name_only or self.veto)

    @property
    def shares_a_term(self) -> bool:
        """A number alone does not count."""
        return any(not (t in self.text_only or is_number(t)) for t in self.text_terms)


def compare(text: str, name: str, lexicon: Lexicon) -> WordMatch:
    terms, name_terms = _content(text), _content(name)
    terms = _with_compounds(terms, name_terms)
    name_terms = _with_compounds(name_terms, terms)
    text_only, name_only = _without(terms, name_terms), _without(name_terms, terms)
    forms = typos = 0
    for term, other in product(tuple(text_only), tuple(name_only)):
        if term[0] != other[0] or is_number(term) or not (term in text_only and other in name_only):
            continue
        is_form = share_a_stem(term, other)
        is_same = is_form or (could_be_typo(term, other) and not _is_word(term, text, lexicon))
        if is_same and not contradiction([term], [other]):
            forms, typos = forms + is_form, typos + (not is_form)
            text_only.remove(term)
            name_only.remove(other)
    ruling = veto(text, name, text_only, name_only)
    return WordMatch(terms, name_terms, text_only, name_only, forms, typos, ruling)


@lru_cache(maxsize=65_536)
def _content(text: str) -> Terms:
    return tuple(term for term in terms_of(text) if term not in (AND, TO))


def _with_compounds(terms: Terms, others: Terms) -> Terms:
    """Make one term of "auto immune", if the other text has "autoimmune"."""
    for at, (first, second) in enumerate(pairwise(terms)):
        if first + second in others and not is_number(first):
            return _with_compounds((*terms[:at], first + second, *terms[at + 2 :]), others)
    return terms


def _without(terms: Terms, others: Terms) -> list[str]:
    """The terms that the other text lacks. In texts of one length, a repeated term counts twice."""
    if len(terms) == len(others):
        return [term for term in dict.fromkeys(terms) if terms.count(term) > others.count(term)]
    return [term for term in dict.fromkeys(terms) if term not in others]


def _is_word(term: str, text: str, lexicon: Lexicon) -> bool:
    """Whether the term is in the vocabulary or in general English, and so is no typo."""
    words = (word for word in WORD.findall(text.lower()) if word.isalpha())
    return lexicon.knows(term) or any(term_of(w) == term and is_english_word(w) for w in words)
