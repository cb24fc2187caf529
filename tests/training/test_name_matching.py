"""How `adapt` finds a vocabulary's names in notes, and how many of them it reads."""

import tracemalloc

from helpers import CONCEPTS

from mcn_uima import Concept
from mcn_uima.training import adapt
from mcn_uima.training.adapt import NameMatcher, _is_sampled


def test_a_common_concept_costs_few_windows():
    assert all(map(_is_sampled, range(1, 9)))
    assert sum(map(_is_sampled, range(1, 100_000))) < 100


def test_only_unambiguous_names_are_matched():
    names = ["cold", "chill", "chill", "heart attack", "heart attack", "heart", "MI"]
    matcher = NameMatcher(Concept(id=str(n), name=name) for n, name in enumerate(names))
    text = "A chill, MI, Heart\nattack; heart"
    found = [(index, text[slice(*span)]) for index, span in matcher.find(text)]
    assert found == [(3, "Heart\nattack"), (4, "Heart\nattack"), (5, "heart")]


def test_a_long_note_is_searched_for_names_in_blocks(monkeypatch):
    matcher, text = NameMatcher(CONCEPTS), "a heart attack, then high temperature and cough. " * 40
    whole = list(matcher.find(text))
    assert len(whole) == 120
    for size in range(7, 20):
        monkeypatch.setattr(adapt, "_WORDS_AT_ONCE", size)
        assert list(matcher.find(text)) == whole
    text *= 50
    tracemalloc.start()
    assert sum(1 for _ in matcher.find(text)) == 6_000
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < len(text)
