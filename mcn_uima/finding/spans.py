"""Proposals: the spans of a text that may be mentions, chosen without the encoder.

A proposal is a name of the vocabulary, in any word order or inflection, or a text that the site or
the document defines. Or it is a short phrase of the vocabulary's own words, which only the encoder
can judge, as "swollen ankles" is. Both need only the model's fuzzy name index and lexicon.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from mcn_uima.linking.model import Model
from mcn_uima.model.learnt import LabelledTexts
from mcn_uima.text import Span
from mcn_uima.text.abbreviations import definitions
from mcn_uima.text.language import (
    CONJUNCTIONS,
    EVERYDAY_TERMS,
    FUNCTION_WORDS,
    JOINING_WORDS,
    POSSESSIVES,
    frequency,
    is_everyday_word,
    is_listed,
)
from mcn_uima.text.sections import known_headings
from mcn_uima.text.terms import is_number, sorted_terms, terms_of

_LETTERS = r"(?:[^\W_]++[\u0300-\u036f]*+)++"
_WORD = re.compile(rf"{_LETTERS}(?:(?:['\u2019\u2010\u2011-]|(?<=\d)\.(?=\d)){_LETTERS})*+")
_INSIDE_A_PHRASE = re.compile(r"[ \xa0]{1,2}|/|['\u2019] |[ \t]*\r?\n[ \t]*(?=[a-z])")
"""What may stand between two words of a mention. A line may wrap, but a list's items stay apart."""
_LONGEST_WORD = 60
_NAME_WORDS, _PHRASE_WORDS = 8, 3
"""The most words in a name, and the most in any other phrase, less its joining words."""
_KEYNESS = 30
"""A phrase needs a word that is this many times as common among concepts as it is in English."""
_CACHED_TEXTS = 65_536


class Proposal(NamedTuple):
    """A span that may be a mention."""

    span: Span
    text: str
    """Its `wording`."""
    beside: tuple[str, str]
    """The word before it in its phrase, and the word or the sign after it. Either may be empty."""
    is_defined: bool
    """Whether the document or the site defines it as an abbreviation."""
    is_in_heading: bool


class Proposer:
    """Proposes the spans of texts, in time that is linear in their length."""

    def __init__(self, model: Model) -> None:
        self._model = model
        labels = LabelledTexts(model.folder, model.manifest)
        texts = [each.text for each in labels if each.concept_index < model.manifest.concepts]
        self._labelled = set(map(sorted_terms, texts))
        self._labelled_terms = {term for text in texts for term in terms_of(text)}
        self._keyness = lru_cache(_CACHED_TEXTS)(self._keyness_of)
        self._is_worth_linking = lru_cache(_CACHED_TEXTS)(self._judge)

    def __call__(self, text: str) -> Iterator[Proposal]:
        defined = {*definitions(text), *self._model.site.abbreviations}
        headings = {at for span in known_headings(text) for at in range(*span)}
        for matches in _runs_of_words(text):
            words = [match[0] for match in matches]
            for first, last in self._ranges(words, defined):
                begin, end = matches[first].start(), matches[last].end()
                own = wording(text[begin:end])
                is_defined = own in defined or own.removesuffix("s") in defined
                if is_defined or self._is_worth_linking(own):
                    after = words[last + 1] if last + 1 < len(words) else text[end : end + 1]
                    beside = words[first - 1] if first else "", after
                    yield Proposal((begin, end), own, beside, is_defined, begin in headings)

    def _ranges(self, words: Sequence[str], defined: set[str]) -> Iterator[tuple[int, int]]:
        """Each word, and each stretch of known words, that has no function word at either end."""
        is_known = [is_function_word(w) or w in defined or bool(self._keyness(w)) for w in words]
        for first, word in enumerate(words):
            if is_function_word(word) and word not in defined:
                continue
            yield first, first
            for last in range(first + 1, min(first + _NAME_WORDS, len(words))):
                if not (is_known[first] and is_known[last]):
                    break
                if not is_function_word(words[last]) or words[last] in "AI":  # "hepatitis A"
                    yield first, last

    def _judge(self, text: str) -> bool:
        words = _WORD.findall(text)
        if not (any(map(str.isalpha, text)) and terms_of(text)):
            return False
        if sorted_terms(text) in self._labelled or self._model.fuzzy_index.matches(text):
            # "Nausea or vomiting" is two mentions, although it has the terms of one name.
            return CONJUNCTIONS.isdisjoint(text.lower().split()) or self._model.is_name(text)
        if len(words) == 1:
            is_term = is_listed(text, EVERYDAY_TERMS) or not is_everyday_word(text)
            return is_term and not any(map(str.isdigit, text))
        content = [word for word in words if word.lower() not in JOINING_WORDS]
        return (
            len(content) <= _PHRASE_WORDS
            and not any(is_function_word(word) or is_number(word) for word in content)
            and max(map(self._keyness, content), default=0) > _KEYNESS
        )

    def _keyness_of(self, word: str) -> float:
        """How much commoner a word is among concepts than in English. 0 if no name has it."""
        lexicon = self._model.lexicon
        counts = (lexicon.count(term) or term in self._labelled_terms for term in terms_of(word))
        return min(counts, default=1) / lexicon.concepts / frequency(word)


def wording(text: str) -> str:
    """A span's words as they are linked: "ringing in her ears" is "ringing in ears"."""
    return " ".join(word for word in text.split() if word not in POSSESSIVES) or text


def is_function_word(word: str) -> bool:
    return word.lower() in FUNCTION_WORDS


def _runs_of_words(text: str) -> Iterator[list[re.Match[str]]]:
    """The text's words, in runs that no punctuation interrupts."""
    run: list[re.Match[str]] = []
    for match in _WORD.finditer(text):
        if len(match[0]) > _LONGEST_WORD:
            continue
        gap = run and _INSIDE_A_PHRASE.match(text, run[-1].end())
        if run and not (gap and gap.end() == match.start()):
            yield run
            run = []
        run.append(match)
    yield run
