"""The ranker's training examples: from a vocabulary's own names, and from labelled mentions."""

import random
import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mcn_uima.corpora.labelled import Gold, GoldKind
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query, make_query
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.names import held_out_concepts
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.terms import sorted_terms
from mcn_uima.uima.ctakes import likely_tuis

_QUALIFIERS = [
    "severe",
    "mild",
    "acute",
    "chronic",
    "slight",
    "marked",
    "recurrent",
    "persistent",
    "some",
    "significant",
]
_UNRELATED = [
    "television",
    "guitar",
    "railway",
    "invoice",
    "tennis",
    "carpet",
    "monday",
    "garden",
    "election",
    "laptop",
]
_MOST_LABELS = 5_000
_ABSENT_NAME = 0.5
"""The weight of a name without its concept. The higher it is, the more cautious the threshold."""
_PERTURBED = 0.25
"""The weight of a perturbed name, since each held-out concept gives several."""
_ABSENT = 0.1
"""For each labelled mention, this many are assumed whose concept the vocabulary lacks."""


class Example(NamedTuple):
    """A query with its right answer."""

    query: Query
    answers: tuple[int, ...]
    """The indices of the right concepts. With none, the answer is CUI-less."""
    weight: float = 1.0
    is_real: bool = False
    """Whether it is made from what someone wrote in a note."""

    @property
    def is_made_absent(self) -> bool:
        """Whether it was made up to be CUI-less. There are far more of those than in notes."""
        return not self.answers and (not self.is_real or bool(self.query.hidden))


def vocabulary_examples(model: Model) -> Iterator[Example]:
    """For a name of each held-out concept:

    - without its concept, it should be CUI-less;
    - without itself, it should find its concept by another name;
    - as people might write it, it should still find its concept;
    - with its meaning changed, it should be CUI-less.
    """
    draw, indices = random.Random(0), held_out_concepts(model.manifest.concepts)
    names = {i: draw.choice(_long_names(model.concepts.at(i).names)) for i in indices}
    words = [word for name in names.values() for word in name.split() if len(word) > 3]
    for index, name in names.items():
        yield Example(Query(name, hidden=(Hidden.CONCEPT, index)), (), _ABSENT_NAME)
        has_synonym = len(set(map(sorted_terms, model.concepts.at(index).names))) > 1
        if has_synonym and "names" in model.manifest.matrices:
            yield Example(Query(name, hidden=(Hidden.NAME, index)), (index,))
        for text in draw.sample(list(_rewordings(name, draw)), 2):
            yield Example(Query(text), (index,), _PERTURBED)
        for text in _near_misses(name, words, draw) if words else ():
            yield Example(Query(text), (), _PERTURBED)
    yield from (Example(Query(word), (), _PERTURBED) for word in _UNRELATED)


def _long_names(names: Sequence[str]) -> Sequence[str]:
    return [name for name in names if not looks_like_abbreviation(name)] or names


def _rewordings(name: str, draw: random.Random) -> Iterator[str]:
    first, _, last = name.rpartition(" ")
    yield name.removesuffix("s") if name.endswith("s") else f"{name}s"
    yield f"{draw.choice(_QUALIFIERS)} {name}"
    if first:
        yield f"{last} of the {first}"
    if len(last) > 6 and last.isalpha():
        at = draw.randrange(2, len(last) - 2)
        slip = draw.choice([last[at + 1], last[at + 1] + last[at], last[at] + last[at : at + 2]])
        yield f"{first} {last[:at]}{slip}{last[at + 2 :]}".strip()


def _near_misses(name: str, other_words: Sequence[str], draw: random.Random) -> Iterator[str]:
    """The name with a word exchanged, and with something added or dropped."""
    words, other = name.split(), draw.choice(other_words)
    code, at = "".join(draw.choices(string.ascii_uppercase, k=2)), draw.randrange(len(words))
    changes = [f"{name} {code}", f"{name} {other}", f"{other} and {name}"]
    if len(words) > 1:
        changes.append(" ".join(words[1:]))
        yield " ".join([*words[:at], other, *words[at + 1 :]])
    yield draw.choice(changes)


def label_examples(model: Model, labels: LabelledTexts) -> Iterator[Example]:
    """Each of the model's labelled texts, as if one of its documents were not labelled."""
    all_labels = list(labels)
    for label in random.Random(0).sample(all_labels, min(len(all_labels), _MOST_LABELS)):
        index, tuis = label.concept_index, likely_tuis(label.mention_class)
        answers = (index,) if index < model.manifest.concepts else ()
        query = Query(label.text, tuis, hidden=(Hidden.LABEL, index))
        yield from _with_absent(Example(query, answers, label.documents, is_real=True))


def mention_examples(model: Model, golds: Sequence[Gold]) -> Iterator[Example]:
    """Labelled mentions that the model does not hold, with their contexts."""
    for gold in golds:
        query = make_query(model, gold.labelled.mention)
        if isinstance(query, Query) and gold.kind in (GoldKind.CONCEPT, GoldKind.CUILESS):
            yield from _with_absent(Example(query, gold.concept_indices, is_real=True))


def _with_absent(example: Example) -> Iterator[Example]:
    """Labels seldom show a text whose concept is missing, and alone would teach to link any."""
    yield example
    if len(example.answers) == 1:
        query = Query(example.query.text, hidden=(Hidden.CONCEPT, example.answers[0]))
        yield Example(query, (), _ABSENT, is_real=True)
