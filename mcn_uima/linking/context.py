"""The ranker's features of a mention's context, which choose among its senses.

Each compares embeddings less their typical value, so it has the same scale with any encoder.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mcn_uima.linking.cache import BatchCache
from mcn_uima.linking.candidates import EXACT, Candidates
from mcn_uima.linking.false_hits import CLASS, OTHER_SENSE, is_unit_or_title
from mcn_uima.linking.features import Features
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.learnt import MeanContext, NoteContexts, mean_of, read_label_contexts
from mcn_uima.model.manifest import reading
from mcn_uima.records import Concept
from mcn_uima.search import Floats
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.language import is_everyday_word
from mcn_uima.text.terms import fold, key, sorted_terms
from mcn_uima.text.windows import Context, Window, windows_of
from mcn_uima.uima.ctakes import is_condition

_TYPICAL_SENTENCES = (
    "the patient was seen today and is doing well with no new complaints",
    "she has a history of hypertension and takes her medications as prescribed",
    "on physical examination he is alert and in no acute distress",
    "the patient was taken to the operating room and tolerated the procedure well",
    "laboratory results were reviewed and were within normal limits",
    "imaging shows no evidence of any acute abnormality",
    "he was admitted to the hospital and started on treatment",
    "we will continue the current dose and follow up in two weeks",
    "she denies fever, pain, nausea or shortness of breath",
    "the risks and benefits were discussed with the patient and the family",
    "this is a 60 year old man who presents for evaluation of his symptoms",
    "the left side was normal in size and appearance",
)
"""Invented clinical sentences. Their mean offsets the names that are near to any note."""
TYPICAL_WORDS = tuple(" ".join(_TYPICAL_SENTENCES).split())
Embed = Callable[[Sequence[str]], Embeddings]
_EMBEDDED_NAMES, _NEAREST_WORDS, _FULL_WINDOW = 4, 4, 8
_PRIOR_WINDOWS = 2
"""How many windows at the centre a mean context is assumed to have too, which shrinks it."""
_SCALE = 10
"""The factor that makes a centred cosine vary about as much as the other features do."""
_GOOD_FIT = 1.6


class Sense(NamedTuple):
    """A possible meaning of a mention."""

    number: int
    """Its place among the mention's candidates."""
    concept_index: int
    concept: Concept | None
    long_forms: tuple[str, ...]
    is_own: bool
    """Whether the model proposes it, and not only the producer."""


class Doubt(NamedTuple):
    """A mention with several senses."""

    query: Query
    context: Context
    senses: Sequence[Sense]

    @property
    def is_short(self) -> bool:
        return bool(self.query.readings) or is_short_form(self.query.text)


def doubt_of(model: Model, query: Query, candidates: Candidates) -> Doubt | None:
    """The senses among which a mention's context must choose. None if there is no choice."""
    if not query.context:
        return None
    possible = {
        number: each
        for number, each in enumerate(candidates.items)
        if not each.veto or each.veto.kind in (CLASS, OTHER_SENSE)
    }
    exact = [number for number, each in possible.items() if each.group == EXACT]
    senses = []
    for number in exact or [n for n, each in possible.items() if each.is_name and each.is_own]:
        candidate = possible[number]
        concept = model.concept_or_none(candidate.concept_index)
        names = _long_forms(concept, query.text) if concept else ()
        names = (candidate.name,) if query.readings else names
        senses.append(Sense(number, candidate.concept_index, concept, names, candidate.is_own))
    has_choice = len(senses) > 1 and any(sense.is_own for sense in senses)
    return Doubt(query, query.context, senses) if has_choice else None


class ContextFeatures:
    """Computes the features of each sense of a mention. Threads must not share one."""

    def __init__(self, model: Model, embed: Embed) -> None:
        self._model, self._embeddings = model, ContextEmbeddings(embed)
        with reading(model.folder):
            self._notes = NoteContexts(model.folder, model.manifest)
            self._labelled = read_label_contexts(model.folder, model.manifest)

    def __call__(self, doubts: Sequence[Doubt]) -> Iterator[list[Features]]:
        windows = [self._windows(doubt) for doubt in doubts]
        self._embeddings.load(
            text
            for doubt, (own, others) in zip(doubts, windows, strict=True)
            for text in _texts(doubt, own, others)
        )
        for doubt, (own, others) in zip(doubts, windows, strict=True):
            columns = self._columns(doubt, own, others) if own else {}
            # Only the differences between the senses count.
            is_own = [sense.is_own for sense in doubt.senses]
            centred = {name: each - each[is_own].mean() for name, each in columns.items()}
            yield [{k: v[n] for k, v in centred.items()} for n in range(len(doubt.senses))]

    def _windows(self, doubt: Doubt) -> tuple[list[Window], list[Window]]:
        """A mention's own windows, and for a short form also those of its other occurrences."""
        has_names = all(sense.long_forms for sense in doubt.senses)
        if not (doubt.is_short or has_names or key(doubt.query.text) in self._labelled):
            return [], []
        own, others = windows_of(doubt.context)
        return (own, others) if doubt.is_short else (own[:1], [])

    def _columns(
        self, doubt: Doubt, own: Sequence[Window], others: Sequence[Window]
    ) -> dict[str, Floats]:
        """The features of a mention's senses, each as a value for every sense."""
        senses, columns = doubt.senses, {}
        names = self._name_embeddings(senses)
        if labelled := self._labelled.get(key(doubt.query.text)):
            contexts = [labelled.get(sense.concept_index) for sense in senses]
            # One label's contexts can be compared only with those of any text.
            typical = MeanContext(self._embeddings.typical, 1)
            centre = mean_of([*labelled.values(), typical] if len(labelled) > 1 else [typical])
            window, *beside = self._learnt(own, contexts, centre)
            if not doubt.is_short:
                return {"word_label_context": window + sum(beside) / 2}
            columns = {"label_window": window, "label_neighbours": sum(beside)}
        if self._model.manifest.adapted:
            indices = [sense.concept_index for sense in senses]
            if not doubt.is_short:  # a long form's frequency says little of its short form
                notes = [self._notes.notes[index : index + 1].sum() for index in indices]
                columns["frequency"] = np.log1p(notes)
            else:
                contexts = list(map(self._notes.get, indices))
                window, *beside = self._learnt(own, contexts, self._notes.centre)
                columns |= {"note_window": window, "note_neighbours": sum(beside)}
        if not doubt.is_short:
            return columns | {"word_window": self._window_fit(names, own)}

        concepts, is_cued = [each.concept for each in senses], own[-1].introduces_a_condition
        is_no_unit = doubt.query.text.isupper() and not doubt.query.suspicion
        flags = {
            "long_form": [_is_named(sense, doubt.context, own[0]) for sense in senses],
            "condition": [is_cued and bool(c and is_condition(c.tuis)) for c in concepts],
            # Where "MS" does not stand as a unit or a title does, it is hardly "miss".
            "unit_or_title": [is_no_unit and bool(c and is_unit_or_title(c)) for c in concepts],
        }
        columns |= {name: np.array(values, float) for name, values in flags.items()}
        fits = {"window": self._window_fit(names, own), "words": self._word_fit(names, own)}
        fits |= {"other_windows": self._window_fit(names, others)} if others else {}
        # If no sense fits, the true one may be missing, and the least bad one must not win.
        trust = np.clip(fits["window"].max() / _GOOD_FIT, 0.1, 1)
        return columns | {name: trust * fit for name, fit in fits.items()}

    def _name_embeddings(self, senses: Sequence[Sense]) -> Embeddings:
        """The centred mean of each sense's long forms. It is zero for a sense that has none."""
        typical = self._embeddings.typical[1]
        names = (sense.long_forms[:_EMBEDDED_NAMES] for sense in senses)
        means = [self._embeddings.of(each).mean(axis=0) if each else typical for each in names]
        return normalized(np.array(means) - typical)

    def _window_fit(self, names: Embeddings, windows: Sequence[Window]) -> Floats:
        centred = self._embeddings.of([w.parts[0] for w in windows]) - self._embeddings.typical[0]
        return _mean_fit(normalized(centred) @ names.T, windows)

    def _word_fit(self, names: Embeddings, windows: Sequence[Window]) -> Floats:
        """The mean cosine of each sense with the words of the window that are nearest to it."""
        typical = self._embeddings.typical[1]
        cosines = (normalized(self._embeddings.of(w.words) - typical) @ names.T for w in windows)
        nearest = [np.sort(each, axis=0)[-_NEAREST_WORDS:].mean(axis=0) for each in cosines]
        return _mean_fit(np.array(nearest), windows)

    def _learnt(
        self, windows: Sequence[Window], contexts: Sequence[MeanContext | None], centre: Embeddings
    ) -> Floats:
        """Compare windows with learnt contexts, for each of `Window.parts` and each sense.

        A value says how much nearer the window is to the sense's mean context than to the centre,
        as a share of the variance.
        """
        variances = (1 - np.square(centre).sum(axis=1)).clip(min=1e-3)  # of unit vectors
        centred = np.mean([self._embeddings.of(each.parts) for each in windows], axis=0) - centre
        fits = np.zeros((len(centre), len(contexts)))
        for number, context in enumerate(contexts):
            if context:
                mean = (context.embedding - centre) / (1 + _PRIOR_WINDOWS / context.windows)
                fits[:, number] = _SCALE * ((centred - mean / 4) * mean).sum(axis=1) / variances
        return fits


class ContextEmbeddings:
    """Encodes texts in batches, and caches them. Threads must not share one."""

    def __init__(self, embed: Embed) -> None:
        self._embed = embed
        self._cache = BatchCache[str, Embeddings]()
        self._loaded: dict[str, Embeddings] = {}

    def load(self, texts: Iterable[str]) -> None:
        """Make these texts available to `of`, in place of the earlier ones."""
        self._loaded = self._cache.get(texts, lambda missing: map(np.copy, self._embed(missing)))

    def of(self, texts: Sequence[str]) -> Embeddings:
        return np.array([self._loaded[text] for text in texts])

    @cached_property
    def typical(self) -> Embeddings:
        """The context of any clinical text, with a row for each of `Window.parts`."""
        sentences = self._embed(_TYPICAL_SENTENCES).mean(axis=0)
        words = self._embed(TYPICAL_WORDS).mean(axis=0)
        return np.stack([sentences, words, words])


def _long_forms(concept: Concept, text: str) -> tuple[str, ...]:
    """The concept's other names. Those that repeat a short form, as "LAD type 1", say nothing."""
    names = [concept.name, *(name for name in concept.synonyms if not is_short_form(name))]
    if is_short_form(text):
        return tuple(name for name in names if f" {fold(text)} " not in f" {fold(name)} ")
    return tuple(name for name in names if sorted_terms(name) != sorted_terms(text))


def _mean_fit(cosines: Embeddings, windows: Sequence[Window]) -> Floats:
    """Each sense's mean fit, from cosines of windows by senses. A short window counts for less."""
    sizes = [min(len(window.words) / _FULL_WINDOW, 1) for window in windows]
    return np.asarray(_SCALE * np.array(sizes) @ cosines / len(windows))


def _texts(doubt: Doubt, own: Sequence[Window], others: Sequence[Window]) -> Iterator[str]:
    """The texts that must be encoded."""
    for sense in doubt.senses if own else ():
        yield from sense.long_forms[:_EMBEDDED_NAMES]
    for window in own:
        yield from window.parts
        yield from window.words if doubt.is_short else ()
    yield from (window.parts[0] for window in others)


def _is_named(sense: Sense, context: Context, window: Window) -> bool:
    """Whether the note has one of the sense's long forms. One in the window counts there."""
    near = f" {fold(context.text)} | {' '.join(window.before + window.after)} "
    return any(
        _is_in(context.document, name) and f" {name} " not in near and not is_everyday_word(name)
        for name in map(fold, sense.long_forms)
    )


@lru_cache(maxsize=1_024)
def _is_in(document: str, name: str) -> bool:
    return any(f" {form} " in _folded(document) for form in (name, f"{name}s"))


@lru_cache(maxsize=16)
def _folded(document: str) -> str:
    return f" {fold.__wrapped__(document)} "
