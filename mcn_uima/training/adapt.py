"""The `adapt` command: it learns from unlabelled notes how often and where each concept occurs."""

import logging
import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from mcn_uima.compute.device import Device
from mcn_uima.errors import McnError
from mcn_uima.files.permissions import Permissions
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.model.contexts import mean_of, write_note_contexts
from mcn_uima.model.manifest import FORMAT_VERSION, Adaptation, Manifest
from mcn_uima.model.staging import open_staging
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.occurrences import Span
from mcn_uima.text.windows import Context, window_at
from mcn_uima.training.contexts import ContextSums
from mcn_uima.training.copying import copy_weights
from mcn_uima.training.fit import fit_context
from mcn_uima.training.name_matcher import NameMatcher
from mcn_uima.training.ranker_examples import Example
from mcn_uima.training.upgrade import open_any_format

log = logging.getLogger(__name__)

_FEWEST_NOTES = 2
"""A context is kept only if it is a mean over this many notes, and so is no one note's."""
_SAMPLING = 8
"""A concept's first notes all give a window. After that, this many do as its count grows by e."""
_EXAMPLE_NOTES, _EXAMPLES_OF_A_SENSE, _MOST_EXAMPLES = 5, 4, 2_000
"""One note in five gives examples, for fitting the weights of the context."""
_REACH = 300
"""How many characters an example has on each side."""


def adapt_model(
    notes: Iterable[str],
    start: Path,
    folder: Path,
    device: Device,
    permissions: Permissions,
    *,
    force: bool = False,
) -> Manifest:
    """Make a copy of the model at `start` that has learnt from these texts."""
    model = open_any_format(start)
    if not model.manifest.reranks:
        raise McnError(f"{start}: does not read context. Build a model with --evidence.")
    if model.manifest.adapted:
        log.warning("%s: what it learnt from earlier notes is replaced, not added to.", start)
    with open_staging(folder, force, permissions) as staging:
        reader = _NoteReader(model, device)
        for note in notes:
            reader.read(note)
        contexts = {i: c for i, c in reader.sums.means().items() if c.windows >= _FEWEST_NOTES}
        if not contexts:
            raise McnError(
                f"No concept of the model is named in {_FEWEST_NOTES} notes or more, so there is "
                "nothing to learn. Each file counts as one note, and copies count once."
            )

        draft = copy_weights(model, staging)
        write_note_contexts(draft, reader.counts, contexts, mean_of(list(contexts.values())))
        named = int(np.count_nonzero(reader.counts))
        adapted = Adaptation(notes=reader.notes, concepts=named, contexts=len(contexts))
        manifest = replace(model.manifest, format_version=FORMAT_VERSION, adapted=adapted)
        manifest = fit_context(Linker(Model(draft, manifest=manifest), device), reader.examples)
        manifest.write(draft)
        staging.publish(draft)
    return manifest


class _NoteReader:
    """Counts the concepts that notes name, and takes windows and examples from them."""

    def __init__(self, model: Model, device: Device) -> None:
        self._model, self._matcher = model, NameMatcher(model.concepts)
        self.notes, self.counts = 0, np.zeros(model.manifest.concepts, np.int32)
        self.sums = ContextSums[int](Linker(model, device).embed)
        self.examples: list[Example] = []
        self._examples_of: Counter[int] = Counter()

    def read(self, note: str) -> None:
        self.notes += 1
        places = defaultdict(list)
        for index, span in self._matcher.find(note):
            places[index].append(span)
        for index, [span, *others] in places.items():
            self.counts[index] += 1
            # An example's own window must not be in its sense's mean, which it would flatter.
            if (
                self.notes % _EXAMPLE_NOTES == 0
                and not others
                and self._add_example(note, index, span)
            ):
                continue
            if _is_sampled(int(self.counts[index])) and (window := window_at(note, span)).words:
                self.sums.add(index, window)

    def _add_example(self, note: str, index: int, span: Span) -> bool:
        """Put an ambiguous short form in place of its long form, which gives the right sense."""
        model, (begin, end) = self._model, span
        if self._examples_of[index] >= _EXAMPLES_OF_A_SENSE or len(self.examples) >= _MOST_EXAMPLES:
            return False
        for short in model.concepts.at(index).names:
            is_its_own = short.isupper() and short[0] == note[begin].upper()
            if is_its_own and is_short_form(short) and model.may_have_senses(short):
                before, after = note[max(begin - _REACH, 0) : begin], note[end : end + _REACH]
                context = Context(before + short + after, short, (len(before), len(before + short)))
                self.examples.append(Example(Query(short, context=context), (index,), is_real=True))
                self._examples_of[index] += 1
                return True
        return False


def _is_sampled(count: int) -> bool:
    """Whether a concept's `count`th note gives a window. So a common concept costs little more."""
    return count == 1 or int(_SAMPLING * math.log(count)) > int(_SAMPLING * math.log(count - 1))
