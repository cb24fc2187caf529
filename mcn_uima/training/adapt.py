"""The `adapt` command: it learns from unlabelled notes how often and where each concept occurs."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from mcn_uima.device import Device
from mcn_uima.errors import McnError
from mcn_uima.files.permissions import Permissions
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Query
from mcn_uima.linking.retrieval import LocalRetriever
from mcn_uima.model.learnt import mean_of, write_note_contexts
from mcn_uima.model.manifest import FORMAT_VERSION, Adaptation, Manifest
from mcn_uima.model.staging import COPY, open_staging
from mcn_uima.records import Concept
from mcn_uima.text import Span
from mcn_uima.text.abbreviations import is_short_form, looks_like_abbreviation
from mcn_uima.text.windows import WORD, Context, window_at
from mcn_uima.training.fit import Example, fit_context
from mcn_uima.training.labels import ContextSums
from mcn_uima.training.upgrade import copy_in_current_format, open_model_folder

log = logging.getLogger(__name__)

_FEWEST_NOTES = 2
"""The fewest notes that a context must be a mean over, so that it is no one note's."""
_SAMPLING = 8
"""How densely windows are sampled.

A concept's first notes all give a window. After that, this many do as its count grows by e.
"""
_EXAMPLE_NOTES, _EXAMPLES_OF_A_SENSE, _MOST_EXAMPLES = 5, 4, 2_000
"""The limits on the examples that fit the weights of the context. One note in five gives any."""
_REACH = 300
"""How many characters an example has on each side."""
_MOST_WORDS = 6
_WORDS_AT_ONCE = 16_384
"""The words of a note that are looked up together. Each takes about 700 bytes meanwhile."""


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
    model = open_model_folder(start)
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

        copy_in_current_format(model, draft := staging.scratch(COPY))
        write_note_contexts(draft, reader.counts, contexts, mean_of(list(contexts.values())))
        named = int(np.count_nonzero(reader.counts))
        adapted = Adaptation(notes=reader.notes, concepts=named, contexts=len(contexts))
        manifest = replace(model.manifest, format_version=FORMAT_VERSION, adapted=adapted)
        manifest = fit_context(Linker.load(Model(draft, manifest), device), reader.examples)
        manifest.write(draft)
        staging.publish(draft)
    return manifest


class _NoteReader:
    """Counts the concepts that notes name, and takes windows and examples from them."""

    def __init__(self, model: Model, device: Device) -> None:
        self._model, self._matcher = model, NameMatcher(model.concepts)
        self.notes, self.counts = 0, np.zeros(model.manifest.concepts, np.int32)
        self.sums = ContextSums[int](LocalRetriever(model, device).embed)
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


class NameMatcher:
    """A dictionary lookup over a vocabulary's names, except short forms. It holds only hashes."""

    def __init__(self, concepts: Iterable[Concept]) -> None:
        entries = (
            (hash(words), index)
            for index, concept in enumerate(concepts)
            for words in {_words(n) for n in concept.names if not looks_like_abbreviation(n)}
            if 0 < len(words) <= _MOST_WORDS
        )
        table = np.fromiter(entries, np.dtype((np.int64, 2)))
        self._hashes, self._concept_indices = table[table[:, 0].argsort(kind="stable")].T.copy()

    def find(self, text: str) -> Iterator[tuple[int, Span]]:
        """Yield each concept that the text names, with the place. The longest name wins.

        One word that names several concepts is ambiguous. A longer name that several share is
        nearly always one meaning under several ids, so it counts for each.
        """
        all_matches, matches = WORD.finditer(text), list[re.Match[str]]()
        while matches := [*matches, *islice(all_matches, _WORDS_AT_ONCE)]:
            # A name that starts in the last few words may go on in the next block.
            is_last = len(matches) < _WORDS_AT_ONCE
            starts = len(matches) if is_last else len(matches) - _MOST_WORDS
            taken = yield from self._find_in_block(matches, starts)
            matches = matches[max(taken, starts) :]

    def _find_in_block(
        self, matches: list[re.Match[str]], starts: int
    ) -> Generator[tuple[int, Span], None, int]:
        """The names that start in the first `starts` words. Returns how many words they reach."""
        words, taken = tuple(match[0].lower() for match in matches), 0
        sizes = range(_MOST_WORDS, 0, -1)
        hashes = np.array(
            [hash(words[at : at + size]) for at in range(starts) for size in sizes], np.int64
        )
        lows, highs = (self._hashes.searchsorted(hashes, side) for side in ("left", "right"))
        for hit in np.flatnonzero(highs > lows).tolist():
            first = hit // _MOST_WORDS
            if first < taken:
                continue
            taken = min(first + sizes[hit % _MOST_WORDS], len(words))
            if taken - first > 1 or highs[hit] - lows[hit] == 1:
                span = matches[first].start(), matches[taken - 1].end()
                for index in self._concept_indices[lows[hit] : highs[hit]].tolist():
                    yield index, span
        return taken


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in WORD.findall(name))
