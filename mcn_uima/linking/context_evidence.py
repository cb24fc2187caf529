"""The evidence that a mention's context gives for each of its senses, in log-odds.

docs/method.md describes each kind. The weights were chosen on the development set of
scripts/context_benchmark.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.linking.context_embeddings import ContextEmbeddings, Embed
from mcn_uima.linking.model import Model
from mcn_uima.linking.senses import Doubt, Sense
from mcn_uima.model.contexts import MeanContext, NoteContexts, mean_of, read_label_contexts
from mcn_uima.model.embeddings import Embeddings, normalized
from mcn_uima.model.manifest import reading
from mcn_uima.search import Floats
from mcn_uima.text.everyday_words import is_everyday_word
from mcn_uima.text.spelling import fold, key
from mcn_uima.text.windows import Context, Window, windows_of
from mcn_uima.uima.semantic_types import is_condition

_WINDOW_WEIGHT, _WORDS_WEIGHT = 13.0, 8.0
_NEAREST_WORDS = 4
_LEARNT_WEIGHTS = np.array([17.0, 6.0, 6.0])
"""For each of `Window.parts`."""
_PRIOR_WINDOWS = 2
"""A mean context is shrunk towards the centre, as if it had this many more windows there."""
_DISTANCE_COST = 0.25
"""Without it, a sense would gain from merely having a context, over one that no note spells out."""
_FREQUENCY_WEIGHT = 0.2
"""For an ordinary word. How often a long form is written says little of its short form."""
_LONG_FORM_WEIGHT = 2.0
_CONDITION_WEIGHT, _MOST_BEYOND_CONDITIONS = 3.0, 0.5
"""See `_favouring`."""
_OTHERS_WEIGHT, _MOST_FROM_OTHERS = 0.5, 1.5
"""The text's other occurrences cannot decide alone, since a note may use it in two senses."""
_MOST_FROM_THE_NOTE = 2.0
"""Nor can they overrule the producer together with a long form."""
_NO_FIT, _GOOD_FIT = 2.0, 4.0
"""If even the best sense has less evidence than a good fit, the true one may be missing from the
vocabulary. The evidence then counts for less, and at no fit it only orders the senses."""
_LEAST_TRUST = 0.1
_SAME_MEANING, _RELATED_MEANING = 0.8, 0.4
"""Only labels can separate two senses whose centred names have a higher cosine. The first limit is
for a short form, and the second for an ordinary word, whose senses often share their contexts."""
_FOR_ORDINARY_WORDS = 0.3
"""The factor on the labelled contexts of an ordinary word, whose labels' counts say more."""
_CLEAR_LEAD = 2.5
"""Without labels, only a lead this large counts against a sense of an ordinary word."""
_EMBEDDED_NAMES = 4


class _Case(NamedTuple):
    """A mention in doubt whose context may tell its senses apart."""

    doubt: Doubt
    context: Context
    own_windows: list[Window]
    other_windows: list[Window]
    names: Embeddings
    """The mean embedding of each sense's long forms."""
    is_same: NDArray[np.bool_]
    """Senses by senses: whether two mean too nearly the same."""
    by_names: bool
    """Whether the names count, and not only labelled contexts."""
    labelled: Mapping[int, MeanContext]

    def texts(self) -> Iterable[str]:
        """The texts that must be encoded."""
        for window in (*self.own_windows, *self.other_windows):
            yield from window.parts
            yield from window.words if self.by_names else ()

    def over_windows(
        self, score: Callable[[Window], Floats], long_forms: Floats | float = 0
    ) -> Floats:
        """The evidence of its own windows, with that of the rest of its note."""
        from_note = np.zeros(len(self.names)) + long_forms
        if self.other_windows:
            others = _OTHERS_WEIGHT * np.mean(list(map(score, self.other_windows)), axis=0)
            from_note += (others - others.max()).clip(min=-_MOST_FROM_OTHERS)
        from_note = from_note.clip(min=from_note.max() - _MOST_FROM_THE_NOTE)
        return np.asarray(np.mean(list(map(score, self.own_windows)), axis=0) + from_note)


class ContextEvidence:
    """Scores senses in their contexts. Threads must not share one."""

    def __init__(self, model: Model, embed: Embed) -> None:
        self._model, self._embeddings = model, ContextEmbeddings(embed)
        self._dimensions = model.manifest.matrices[model.manifest.layout].dimensions
        with reading(model.folder):
            self._notes = NoteContexts(model.folder, model.manifest)
            self._labelled = read_label_contexts(model.folder, model.manifest)

    def __call__(self, doubts: Sequence[Doubt]) -> list[Floats | None]:
        """The evidence for each sense of each mention. None where the context gives none."""
        senses = (sense for doubt in doubts for sense in doubt.senses)
        self._embeddings.load(name for sense in senses for name in sense.names[:_EMBEDDED_NAMES])
        cases = list(map(self._read, doubts))
        self._embeddings.load(text for case in cases if case for text in case.texts())
        return [self._evidence(case) if case else None for case in cases]

    def _read(self, doubt: Doubt) -> _Case | None:
        """None if no context could separate the senses, which saves encoding it."""
        if not doubt.context:
            return None
        names = self._name_embeddings(doubt.senses)
        limit = _SAME_MEANING if doubt.is_short_form else _RELATED_MEANING
        centred = normalized(names - self._embeddings.typical[1]) * names.any(axis=1, keepdims=True)
        is_same = (centred @ centred.T > limit) | np.eye(len(names), dtype=bool)
        labelled = self._labelled.get(key(doubt.text), {})
        has_names = doubt.is_short_form or (names.any(axis=1).all() and not labelled)
        by_names = bool(has_names and not is_same.all())
        if not (by_names or labelled):
            return None
        own, others = windows_of(doubt.context)
        case = _Case(doubt, doubt.context, own, others, names, is_same, by_names, labelled)
        return case if own else None

    def _evidence(self, case: _Case) -> Floats | None:
        senses = case.doubt.senses
        evidence = self._without_labels(case) if case.by_names else np.zeros(len(senses))
        if case.labelled:
            contexts = [case.labelled.get(sense.concept_index) for sense in senses]
            centre = mean_of([*case.labelled.values(), MeanContext(self._embeddings.typical, 1)])
            learnt = case.over_windows(lambda window: self._learnt(window, contexts, centre))
            evidence += learnt * (1 if case.doubt.is_short_form else _FOR_ORDINARY_WORDS)
        elif not case.doubt.is_short_form:
            behind = evidence - evidence.max()
            is_beaten = behind < -_CLEAR_LEAD
            return np.where(is_beaten, behind, 0) if is_beaten.any() else None
        return evidence

    def _without_labels(self, case: _Case) -> Floats:
        long_forms = _LONG_FORM_WEIGHT * _are_named(
            case.doubt.senses, case.context, case.own_windows[0]
        )
        evidence = case.over_windows(partial(self._fit, case.doubt, case.names), long_forms)
        evidence = np.where(case.is_same, evidence, -np.inf).max(axis=1)
        if (has_name := case.names.any(axis=1)).any():
            evidence[~has_name] = evidence[has_name].mean()
        trust = np.interp(evidence.max(), [_NO_FIT, _GOOD_FIT], [_LEAST_TRUST, 1])
        if case.doubt.is_short_form and case.own_windows[-1].introduces_a_condition:
            conditions = np.array([self._is_condition(sense) for sense in case.doubt.senses])
            return _favouring(case.is_same @ conditions, evidence * trust)
        return np.asarray(evidence * trust)

    def _is_condition(self, sense: Sense) -> bool:
        is_concept = sense.concept_index < self._model.manifest.concepts
        return is_concept and is_condition(self._model.concepts.at(sense.concept_index).tuis)

    def _fit(self, doubt: Doubt, names: Embeddings, window: Window) -> Floats:
        """How well a window fits each sense's names, and what `adapt` learnt of the sense."""
        centred = self._embeddings.of(window.parts)[0] - self._embeddings.typical[0]
        by_word = np.sort(names @ self._embeddings.of(window.words).T)[:, -_NEAREST_WORDS:]
        evidence: Floats = _WINDOW_WEIGHT * names @ centred + _WORDS_WEIGHT * by_word.mean(axis=1)
        if self._model.manifest.adapted:
            indices = [sense.concept_index for sense in doubt.senses]
            evidence += self._learnt(
                window, list(map(self._notes.get, indices)), self._notes.centre, _DISTANCE_COST
            )
            notes = [self._notes.notes[index : index + 1].sum() for index in indices]
            evidence += 0 if doubt.is_short_form else _FREQUENCY_WEIGHT * np.log1p(notes)
        return evidence

    def _learnt(
        self,
        window: Window,
        contexts: Sequence[MeanContext | None],
        centre: Embeddings,
        distance_cost: float = 0,
    ) -> Floats:
        """The covariance of the window with each mean context, as a share of the variance."""
        variances = (1 - np.square(centre).sum(axis=1)).clip(min=1e-3)  # of unit vectors
        weights, centred = _LEARNT_WEIGHTS / variances, self._embeddings.of(window.parts) - centre
        evidence = np.zeros(len(contexts))
        for number, context in enumerate(contexts):
            if context:
                mean = (context.embedding - centre) / (1 + _PRIOR_WINDOWS / context.windows)
                evidence[number] = ((centred - distance_cost * mean) * mean).sum(axis=1) @ weights
        return evidence

    def _name_embeddings(self, senses: Sequence[Sense]) -> Embeddings:
        """The mean for each sense. It is zero for a sense that has no long form."""
        zero = np.zeros(self._dimensions, np.float32)
        names = (sense.names[:_EMBEDDED_NAMES] for sense in senses)
        return normalized(np.array([sum(self._embeddings.of(n), zero) for n in names]))


def _favouring(is_condition: NDArray[np.bool_], evidence: Floats) -> Floats:
    """The evidence where a condition is expected, as in "history of MS, on morphine".

    The topic of such a sentence says little of that condition. So no other kind of sense can
    beat the conditions, and no condition can be overruled.
    """
    if not is_condition.any():
        return evidence
    best = evidence[is_condition].max() + _CONDITION_WEIGHT
    conditions = (evidence + _CONDITION_WEIGHT).clip(min=best - _MOST_FROM_THE_NOTE)
    return np.where(is_condition, conditions, evidence.clip(max=best + _MOST_BEYOND_CONDITIONS))


def _are_named(senses: Sequence[Sense], context: Context, window: Window) -> Floats:
    """For each sense, 1 if the note has one of its long forms. One in the window counts there."""
    near = f" {fold(context.text)} | {' '.join(window.before + window.after)} "
    return np.array(
        [
            any(
                _is_in(context.document, name)
                and f" {name} " not in near
                and not is_everyday_word(name)
                for name in map(fold, sense.names)
            )
            for sense in senses
        ],
        float,
    )


@lru_cache(maxsize=1_024)
def _is_in(document: str, name: str) -> bool:
    return any(f" {form} " in _folded(document) for form in (name, f"{name}s"))


@lru_cache(maxsize=16)
def _folded(document: str) -> str:
    return f" {fold.__wrapped__(document)} "
