"""Candidate generation: it encodes texts, finds their concepts, and matches each with a name."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.device import Device, prefetched, threads
from mcn_uima.encoders import load_encoder
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query
from mcn_uima.linking.vetoes import Veto, contradiction
from mcn_uima.linking.word_match import WordMatch, compare
from mcn_uima.model.embeddings import Embeddings, normalized, open_embeddings
from mcn_uima.model.learnt import LabelledTexts
from mcn_uima.model.manifest import LAYOUTS, reading
from mcn_uima.records import ScoreParts
from mcn_uima.search import Neighbours, Search
from mcn_uima.search.cpu_search import CpuSearch
from mcn_uima.search.index import check_index, host_search
from mcn_uima.text.terms import fold, key, skeleton, sorted_terms, stem_of, terms_of
from mcn_uima.text.windows import WINDOW_TOKENS

NEIGHBOURS = 64
"""How many concepts a search returns."""
_SHORTLIST = 8
"""How many of those the ranker gets, and how many more by their labelled texts."""
_COMPARED_NAMES = 3
"""The name that is compared with the text is chosen among this many of a concept's nearest."""
_TEXTS_AT_ONCE = {False: 512, True: 4_096}
"""The size of a batch of texts, on a CPU and on a GPU."""
EXACT = ""
"""The group of the candidates that have the text itself as a name."""


class Found(NamedTuple):
    """A text's embedding, and what the searches found for it."""

    embedding: Embeddings
    truncated: bool
    neighbours: Neighbours
    """One row of the search's result."""
    labelled: Sequence[int]
    """The concepts with the nearest labelled texts."""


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
    """A model's encoder and embeddings. The encoder and the search run on the device."""

    def __init__(self, model: Model, device: Device, *, exact: bool) -> None:
        folder, manifest = model.folder, model.manifest
        self._model, self._device = model, device
        spec = replace(manifest.encoder, int8=manifest.allows_int8)
        self._encoder = load_encoder(folder, spec, device, exact=exact)
        with reading(folder):
            layouts = (layout for layout in LAYOUTS if layout in manifest.matrices)
            self._matrices = {each: open_embeddings(folder, manifest, each) for each in layouts}
            self._search = self._open_search(with_torch=exact or device.half)
            self.labels = LabelledTexts(folder, manifest)
        self._label_search = CpuSearch(self.labels.matrix)
        self.known: Mapping[str, Embeddings] = {}
        """Texts whose embeddings the model has stored, and which need not be encoded again."""

    def search(self, texts: Sequence[str], count: int = NEIGHBOURS) -> Iterator[Found]:
        """Encode texts, and find the `count` nearest concepts of each.

        While the caller uses one batch, the next is searched, and the one after it encoded.
        """
        size = _TEXTS_AT_ONCE[self._device.half]
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        overlaps = len(batches) > 1 and (self._device.half or threads() > 1)
        apply: Any = prefetched if overlaps else map
        encoded = apply(self._encode, batches)
        for found in apply(lambda each: self._nearest(each[0], each[1], count), encoded):
            yield from found

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """The embeddings of texts that may be as long as a context window."""
        return self._run_encoder(texts, WINDOW_TOKENS)[0]

    def cosine(self, concept_index: int, embedding: Embeddings) -> float:
        """A concept's cosine with an embedding, as the search gives it."""
        rows = self._matrices[self._model.manifest.layout].of_concept(concept_index)
        return min(float((rows @ embedding).max()), 1.0)

    def matches(self, query: Query, found: Found) -> list[Match]:
        """Match the text with its candidates, and then with any other concepts of the producer."""
        text, (indices, cosines, _) = query.text, found.neighbours
        count = max(_SHORTLIST + bool(query.hidden), np.count_nonzero(cosines == cosines[0]))
        alike = dict.fromkeys([*self._model.fuzzy_index.matches(text), *self.labels.votes(text)])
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

    def _open_search(self, *, with_torch: bool) -> Search:
        matrix = self._matrices[self._model.manifest.layout]
        if not with_torch:
            if self._model.stored:  # a draft has no checksums yet
                check_index(self._model.folder, self._model.stored)
            return host_search(matrix, self._model.folder, self._model.manifest)
        from mcn_uima.search.torch_search import TorchSearch

        return TorchSearch(matrix, self._device)

    def _run_encoder(
        self, texts: Sequence[str], max_tokens: int | None = None
    ) -> tuple[Embeddings, list[bool]]:
        vectors, truncated = self._encoder.encode(texts, max_tokens)
        return normalized(vectors), truncated

    def _encode(self, texts: Sequence[str]) -> tuple[Embeddings, list[bool]]:
        if not self.known:
            return self._run_encoder(texts)
        new = [text for text in texts if text not in self.known]
        encoded = dict(zip(new, self._run_encoder(new)[0] if new else (), strict=True))
        rows = [encoded[text] if text in encoded else self.known[text] for text in texts]
        return np.array(rows), [False] * len(texts)

    def _nearest(self, embeddings: Embeddings, truncated: list[bool], count: int) -> list[Found]:
        manifest = self._model.manifest
        temperature = None if manifest.reranks else manifest.temperature
        nearest = self._search.nearest(embeddings, count, temperature)
        labelled: list[Sequence[int]] = [()] * len(embeddings)
        if self.labels:
            places = self._label_search.nearest(embeddings, _SHORTLIST, None).concept_indices
            labelled = self.labels.concept_indices[places].tolist()
        return list(map(Found, embeddings, truncated, map(Neighbours, *nearest), labelled))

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
        cosines, total = (rows @ embedding).tolist(), rows.sum(axis=0)
        centre = max(cosines)  # texts that were labelled CUI-less have no common meaning
        if is_concept and "concepts" in self._matrices:
            centre = self._matrices["concepts"].vectors[index] @ embedding
        elif is_concept:
            centre = sum(cosines) / max(total @ total, 1e-12) ** 0.5

        least = sorted(cosines)[-_COMPARED_NAMES:][0]
        numbers = (n for n, cosine in enumerate(cosines) if is_alike or cosine >= least)
        number = max(
            numbers,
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
        labelled, rows = self.labels.of_concept(index)
        names: Sequence[str] = ()
        if index < self._model.manifest.concepts:
            names = self._model.concepts.at(index).names
            own = self._matrices.get("names", self._matrices.get("concepts"))
            assert own
            own_rows = np.broadcast_to(own.of_concept(index), (len(names), rows.shape[1]))
            rows = np.concatenate([own_rows, rows]) if labelled else own_rows
        texts, count = (*names, *labelled), len(names)
        if not query.hidden or query.hidden[1] != index:
            return texts, count, rows
        what, text = query.hidden[0], query.text
        if what is Hidden.LABEL:
            stays = self.labels.votes(text)[index] > 1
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
    return (fold(text) == fold(name) != "") + (key(text) == key(name))


def _likeness(text: str, name: str, may_be_typo: bool) -> tuple[float, ...]:
    """A quick measure, for choosing the name of a concept that is compared with the text."""
    stems, name_stems = _stems(text), _stems(name)
    share = len(stems & name_stems) / max(len(stems | name_stems), 1)
    is_typo = may_be_typo and skeleton(text) == skeleton(name)
    return _exactness(text, name), sorted_terms(text) == sorted_terms(name), max(share, is_typo)


@lru_cache(maxsize=65_536)
def _stems(text: str) -> frozenset[str]:
    return frozenset(map(stem_of, terms_of(text)))
