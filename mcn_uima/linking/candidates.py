"""Candidate generation: it chooses a text's candidate concepts, and matches each with a name."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query
from mcn_uima.linking.retrieval import SHORTLIST, Found
from mcn_uima.linking.vetoes import Veto, contradiction
from mcn_uima.linking.word_match import WordMatch, compare
from mcn_uima.model.embeddings import Embeddings, open_embeddings
from mcn_uima.model.manifest import LAYOUTS, reading
from mcn_uima.records import ScoreParts
from mcn_uima.text.terms import fold, key, skeleton, sorted_terms, stem_of, terms_of

_COMPARED_NAMES = 3
"""The name that is compared with the text is chosen among this many of a concept's nearest."""
EXACT = ""
"""The group of the candidates that have the text itself as a name."""


class Match(NamedTuple):
    """How a text compares with a concept, and with the name or label of it that is most alike.

    Features are computed from it. It is too large to cache, so a `MentionCandidate` keeps the rest.
    """

    concept_index: int
    cosine: float
    """The cosine with the concept's nearest name."""
    centre_cosine: float
    """The cosine with its trained embedding, or else with the mean of its names."""
    names: Sequence[str]
    """All its names and labelled texts."""
    name: str
    is_label: bool
    exactness: int
    """How exactly the text is that name: 2 if so, 1 as "map" is "MAP", and otherwise 0."""
    words: WordMatch
    is_own: bool
    """False if only the producer suggests it."""


class MentionCandidate(NamedTuple):
    """A concept that a mention may mean.

    The concept index after the last stands for a sense that has no concept.
    """

    concept_index: int
    cosine: float
    name: str
    """The name that the mention matches best."""
    group: str
    """A key for that name. The candidates that share one are its senses."""
    exactness: int = 0
    """How exactly the text is that name, as in `Match`."""
    is_name: bool = False
    """Whether the text is that name, or a rewording of it."""
    is_broader: bool = False
    """Whether the text has all the terms of that name, and more."""
    is_near: bool = True
    """Whether it is among the few concepts that the encoder puts nearest to the text."""
    is_own: bool = True
    """Whether the model proposes it. If not, as when only the producer does, it stays out of the
    softmax, so that the probabilities are the same when the output is annotated again."""
    veto: Veto | None = None
    offset: float = 0.0
    """Log-odds that need no weight, such as an abbreviation's share in the site's table."""
    # The ranker sets the rest.
    score: float = -1.0
    """The score, on the cosine's scale. With a veto it is -1, which is above no threshold."""
    probability: float = 0.0
    log_odds: float = -math.inf
    evidence: float = 0.0
    """The part of the log-odds that comes from labels and from the context."""
    parts: ScoreParts = ()


class Candidates(NamedTuple):
    """A mention's candidates, ready to be scored."""

    items: Sequence[MentionCandidate]
    features: NDArray[np.float32]
    """A row for each candidate, and a last one for CUI-less."""
    truncated: bool
    top_score: float | None = None
    """The score of the best candidate, if that is an exact name."""
    cuiless_offset: float = 0.0
    log_rest: float = -math.inf
    """The rest of the softmax's sum, as in `Neighbours`. Only the paper's model has any."""


class CandidateGenerator:
    """Compares texts with a model's concepts, by their names, labelled texts and embeddings."""

    def __init__(self, model: Model) -> None:
        self._model, self._labels = model, model.labels
        folder, manifest = model.folder, model.manifest
        with reading(folder):
            layouts = (layout for layout in LAYOUTS if layout in manifest.matrices)
            self._matrices = {each: open_embeddings(folder, manifest, each) for each in layouts}

    def cosine(self, concept_index: int, embedding: Embeddings) -> float:
        """A concept's cosine with an embedding, as the search gives it."""
        rows = self._matrices[self._model.manifest.layout].of_concept(concept_index)
        return min(float((rows @ embedding).max()), 1.0)

    def matches(self, query: Query, found: Found) -> list[Match]:
        """Match the text with its candidates, and then with any other concepts of the producer."""
        text, (indices, cosines, _) = query.text, found.neighbours
        count = max(SHORTLIST + bool(query.hidden), np.count_nonzero(cosines == cosines[0]))
        alike = dict.fromkeys([*self._model.fuzzy_index.matches(text), *self._labels.votes(text)])
        own = dict.fromkeys([*indices[:count].tolist(), *found.labelled, *alike])
        others = [index for index in query.existing if index not in own]
        matches = (
            self._match(query, found.embedding, i, i in alike, i in own) for i in [*own, *others]
        )
        # The search may have found a training example's concept only by the name that is hidden.
        hidden, least = query.hidden and query.hidden[1], cosines[:count][-1]
        return [
            each
            for each in filter(None, matches)
            if each.concept_index != hidden
            or each.cosine >= least
            or each.words.is_reworded
            or each.is_label
        ]

    def _match(
        self, query: Query, embedding: Embeddings, index: int, is_alike: bool, is_own: bool
    ) -> Match | None:
        """Compare the text with a concept. `is_alike` says that one of its names is spelt alike.

        The result is None if all of the concept is hidden.
        """
        text, is_concept = query.text, index < self._model.manifest.concepts
        names, name_count, rows = self._names(query, index)
        if not names:
            return None
        cosines = (rows @ embedding).tolist()
        centre = max(cosines)  # texts that were labelled CUI-less have no common meaning
        if is_concept and "concepts" in self._matrices:
            centre = self._matrices["concepts"].vectors[index] @ embedding
        elif is_concept and len(rows) > 1:
            total = rows.sum(axis=0)
            centre = sum(cosines) / max(float(total @ total), 1e-12) ** 0.5

        least = sorted(cosines)[-_COMPARED_NAMES:][0]
        number, *others = (n for n, cosine in enumerate(cosines) if is_alike or cosine >= least)
        if others:
            number = max(
                (number, *others),
                key=lambda n: (*_likeness(text, names[n], is_alike), n < name_count, cosines[n]),
            )
        name, is_label, lexicon = names[number], number >= name_count, self._model.lexicon
        exactness = _exactness(text, name)
        words = compare(text, text if exactness else name, lexicon)
        if name_count and number and not (exactness or words.is_reworded):
            preferred = compare(text, names[0], lexicon)
            if preferred.is_reworded:
                name, is_label, words = names[0], False, preferred
            else:
                words = words._replace(veto=_veto(words, preferred, is_label))
        cosine = min(max(cosines), 1.0)
        return Match(index, cosine, float(centre), names, name, is_label, exactness, words, is_own)

    def _names(self, query: Query, index: int) -> tuple[Sequence[str], int, Embeddings]:
        """A concept's names and then its labelled texts, how many are names, and their rows."""
        labelled, rows = self._labels.of_concept(index)
        names: Sequence[str] = ()
        if index < self._model.manifest.concepts:
            names = self._model.concepts.at(index).names
            own = self._matrices.get("names", self._matrices.get("concepts"))
            assert own
            own_rows = own.of_concept(index)
            if len(own_rows) < len(names):  # the concept's one embedding stands for each name
                own_rows = own_rows.repeat(len(names), axis=0)
            rows = np.concatenate([own_rows, rows]) if labelled else own_rows
        texts, count = (*names, *labelled), len(names)
        if not query.hidden or query.hidden[1] != index:
            return texts, count, rows
        what, text = query.hidden[0], query.text
        if what is Hidden.LABEL:
            stays = self._labels.votes(text)[index] > 1
            shown = [n < count or stays or key(t) != key(text) for n, t in enumerate(texts)]
        else:
            shown = [what is Hidden.NAME and sorted_terms(t) != sorted_terms(text) for t in texts]
        return (
            [t for t, is_shown in zip(texts, shown, strict=True) if is_shown],
            sum(shown[:count]),
            rows[shown],
        )


def _veto(words: WordMatch, preferred: WordMatch, is_label: bool) -> Veto | None:
    """The veto of a concept, from its best name and its preferred one.

    A synonym or a label may leave out what the preferred name states, such as "chronic".

    And a label is only an example: "gained 20 lbs" does not rule out "gained 30 lbs".
    """
    if words.veto and not (is_label and words.veto.kind in ("number", "unit", "grade", "side")):
        return words.veto
    return preferred.veto if words.veto else contradiction(preferred.text_only, preferred.name_only)


def _exactness(text: str, name: str) -> int:
    if fold(text) != fold(name):
        return 0
    return bool(fold(text)) + (key(text) == key(name))


def _likeness(text: str, name: str, may_be_typo: bool) -> tuple[float, ...]:
    """A quick measure, for choosing the name of a concept that is compared with the text."""
    stems, name_stems = _stems(text), _stems(name)
    share = len(stems & name_stems) / max(len(stems | name_stems), 1)
    is_typo = may_be_typo and skeleton(text) == skeleton(name)
    return _exactness(text, name), sorted_terms(text) == sorted_terms(name), max(share, is_typo)


@lru_cache(maxsize=65_536)
def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem_of, terms_of(text)))
