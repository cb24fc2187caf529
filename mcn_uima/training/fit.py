"""Fitting the ranker: the weights that make its examples' answers likeliest, by the NT-softmax.

The examples come from the vocabulary's own names, from labelled mentions, and from notes.
"""

import random
import string
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.corpora.labelled import Gold, GoldKind
from mcn_uima.device import Device
from mcn_uima.linking.candidates import Candidates, MentionCandidate
from mcn_uima.linking.context import TYPICAL_WORDS
from mcn_uima.linking.features import CONTEXT, FEATURES, MATCH, START
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from mcn_uima.linking.query import Hidden, Query, make_query
from mcn_uima.linking.retrieval import LocalRetriever
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.embeddings import Embeddings, open_embeddings
from mcn_uima.model.learnt import LabelledTexts
from mcn_uima.model.manifest import Manifest
from mcn_uima.model.names import held_out_concepts
from mcn_uima.search import Floats
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.terms import sorted_terms
from mcn_uima.training.likelihood import Choices, likeliest
from mcn_uima.uima.ctakes import likely_tuis

_QUALIFIERS = (
    *("severe", "mild", "acute", "chronic", "slight"),
    *("marked", "recurrent", "persistent", "some", "significant"),
)
"""Words that people add to a name, without meaning another concept."""
_UNRELATED = (
    *("television", "guitar", "railway", "invoice", "tennis"),
    *("carpet", "monday", "garden", "election", "laptop"),
)
"""Words that name no medical concept."""
_MOST_LABELS = 5_000
_ABSENT_NAME = 0.5
"""The weight of a name without its concept. The higher it is, the more cautious the threshold."""
_PERTURBED = 0.25
"""The weight of a perturbed name, since each held-out concept gives several."""
_ABSENT = 0.1
"""The mentions whose concept the vocabulary lacks that are assumed for each labelled one."""
_STIFFNESS = {name: 20.0 if name in MATCH else 3.0 for name in FEATURES} | {"unshared_distance": 1}
"""How firmly each weight is held near its start, so that a few examples cannot move it far.

That goes most for those which names teach, since names differ from what people write. It goes
least for the one that differs most between encoders.
"""
_UNSHARED = FEATURES.index("unshared_distance")


def unfitted(manifest: Manifest) -> Manifest:
    """The manifest with a ranker that is about to be fitted. What `adapt` fitted stays."""
    kept = {name: manifest.weights[name] for name in CONTEXT if name in manifest.weights}
    weights = START | (kept if manifest.adapted else {})
    return _with_weights(manifest, weights, _USUAL_SLOPE, weights["cuiless"] + _ABSENCE)


def fit_ranker(model: Model, device: Device, dev: Sequence[Gold] = ()) -> Manifest:
    """The manifest of an `unfitted` model, fitted on its vocabulary, its labels and `dev`."""
    linker = Linker(model, retriever := LocalRetriever(model, device))
    names = _stored_names(model)
    spread = _spread(np.array([*retriever.embed(TYPICAL_WORDS), *names.values()]))
    model.manifest = manifest = replace(model.manifest, spread=spread)
    labels = model.labels
    retriever.known = names | dict(
        zip((label.text for label in labels), labels.matrix.vectors, strict=True)
    )
    examples = list(_vocabulary_examples(model))
    held_out = len(examples)
    if not manifest.training:  # an encoder that was trained on the labels would flatter them
        examples += _label_examples(model, labels)
    examples += _mention_examples(model, dev)

    batch = _batch(linker, examples)
    weights = _likeliest(batch, START | manifest.weights, _FITTED)
    in_notes = [each.is_real and not each.is_made_absent for each in batch.examples]
    lowered = weights | {"cuiless": weights["cuiless"] + _ABSENCE}
    cuiless = _likeliest(batch, lowered, ["cuiless"], in_notes)["cuiless"]
    slope = _slope(batch, weights, spread)
    return replace(_with_weights(manifest, weights, slope, cuiless), held_out=held_out)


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


def fit_context(linker: Linker, examples: Sequence[Example]) -> Manifest:
    """The linker's manifest, with the weights of the context fitted on these examples."""
    weights = linker.manifest.weights
    fitted = _likeliest(
        _batch(linker, examples), START | weights | {k: START[k] for k in CONTEXT}, CONTEXT
    )
    return replace(linker.manifest, weights=weights | {k: round(fitted[k], 3) for k in CONTEXT})


def _vocabulary_examples(model: Model) -> Iterator[Example]:
    """Yield the examples that a vocabulary's own names give.

    For a name of each held-out concept:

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


def _label_examples(model: Model, labels: LabelledTexts) -> Iterator[Example]:
    """Yield each of the model's labelled texts, as if one of its documents were not labelled."""
    all_labels = list(labels)
    for label in random.Random(0).sample(all_labels, min(len(all_labels), _MOST_LABELS)):
        index, tuis = label.concept_index, likely_tuis(label.mention_class)
        answers = (index,) if index < model.manifest.concepts else ()
        query = Query(label.text, tuis, hidden=(Hidden.LABEL, index))
        yield from _with_absent(Example(query, answers, label.documents, is_real=True))


def _mention_examples(model: Model, golds: Sequence[Gold]) -> Iterator[Example]:
    """Labelled mentions that the model does not hold, with their contexts."""
    for gold in golds:
        query = make_query(model, gold.labelled.mention)
        if isinstance(query, Query) and gold.kind in (GoldKind.CONCEPT, GoldKind.CUILESS):
            yield from _with_absent(Example(query, gold.concept_indices, is_real=True))


def _with_absent(example: Example) -> Iterator[Example]:
    """Yield an example, and its text with its concept hidden.

    Labels seldom show a text whose concept is missing, and alone would teach to link any.
    """
    yield example
    if len(example.answers) == 1:
        query = Query(example.query.text, hidden=(Hidden.CONCEPT, example.answers[0]))
        yield Example(query, (), _ABSENT, is_real=True)


_CAUTION = 5
"""The cost of a wrong link where no shared term, and so no veto, could prevent it."""
_FITTED = [name for name in FEATURES if name not in ("squared_distance", "votes")]
"""The features whose weights are fitted: all but two.

Examples would mislead about those two. None is as far from every name as a text that is not medical
is. And taking a label out to make an example takes a vote from the right answer alone.
"""
_ABSENCE = -5.0
"""How far the log-odds of CUI-less lie below the threshold's, until labels show that. A mention
that just fails to link mostly does have a concept."""
_USUAL_SLOPE = 0.05
"""The slope where there are hardly any examples, as a share of the spread."""


class _Batch(NamedTuple):
    """The answers that some examples could have, end to end. Each one's last is CUI-less."""

    features: Floats
    offsets: Floats
    cosines: Floats
    is_right: NDArray[np.bool_]
    starts: NDArray[np.int64]
    """Each example's first answer."""
    examples: Sequence[Example]


def _with_weights(
    manifest: Manifest, weights: Mapping[str, float], slope: float, cuiless: float
) -> Manifest:
    """The weight of CUI-less becomes the threshold, and the log-odds `cuiless` its score."""
    threshold, cuiless_score = (
        round(min(max(1 + slope * each, -1), 0.999), 3) for each in (weights["cuiless"], cuiless)
    )
    return replace(
        manifest,
        weights={name: round(weight, 3) for name, weight in weights.items() if name != "cuiless"},
        slope=slope,
        calibrated_temperature=slope,
        threshold=threshold,
        cuiless_score=min(cuiless_score, threshold),
    )


def _stored_names(model: Model) -> dict[str, Embeddings]:
    """The embeddings of the held-out concepts' names."""
    if "names" not in model.manifest.matrices:
        return {}
    matrix = open_embeddings(model.folder, model.manifest, "names")
    return {
        name: row
        for index in held_out_concepts(model.manifest.concepts)
        for name, row in zip(model.concepts.at(index).names, matrix.of_concept(index), strict=True)
    }


def _spread(unrelated: Embeddings) -> float:
    return round(max(1 - float(np.square(unrelated.mean(axis=0)).sum()), 1e-4), 4)


def _slope(batch: _Batch, weights: Mapping[str, float], spread: float) -> float:
    """The slope at which the best scores are as far below 1, on average, as the best cosines."""
    log_odds = batch.features @ [weights[name] for name in FEATURES] + batch.offsets
    is_concept = batch.cosines > -1
    lags, distances = (
        np.minimum.reduceat(np.where(is_concept, each, np.inf), batch.starts) if len(each) else each
        for each in (-log_odds, 1 - batch.cosines)
    )
    is_made = np.array([not each.is_real for each in batch.examples], bool) & (lags < np.inf)
    usual = 20  # in log-odds: it decides where there are hardly any examples
    ratio = (distances[is_made].sum() + usual * _USUAL_SLOPE * spread) / (
        lags[is_made].clip(min=0).sum() + usual
    )
    return float(f"{ratio:.3g}")


def _batch(linker: Linker, examples: Sequence[Example]) -> _Batch:
    """The examples' candidates.

    Equal examples are merged, and those that teach nothing left out.
    """
    merged: dict[Example, float] = defaultdict(float)
    for example in examples:
        merged[example._replace(weight=0)] += example.weight
    is_match = np.array([name in MATCH for name in FEATURES])
    features, rows, sizes, used = [np.zeros((0, len(FEATURES)), np.float32)], [], [0], []
    all_candidates = linker.candidates([example.query for example in merged])
    for (example, weight), candidates in zip(merged.items(), all_candidates, strict=True):
        numbers = [n for n, each in enumerate(candidates.items) if not each.veto]
        items = [candidates.items[n] for n in numbers]
        answers = example.answers or (linker.manifest.concepts,)
        # Where a text's own concept is missing, a broader one is no wrong answer.
        if not example.answers and example.query.hidden and example.is_made_absent:
            answers += _broader_than(*example.query.hidden, items, linker.model.concepts)
        own = [(each.offset, each.cosine, each.concept_index in answers) for each in items]
        own.append((candidates.cuiless_offset, -1, not example.answers))
        if items and any(is_right for *_, is_right in own) and not _is_a_name(example, candidates):
            # A vocabulary's names say nothing of which concepts a site's notes favour.
            features.append(candidates.features[[*numbers, -1]] * (is_match | example.is_real))
            rows += own
            sizes.append(len(own))
            nearest = max(range(len(candidates.items)), key=lambda n: candidates.items[n].cosine)
            if example.is_made_absent and candidates.features[nearest, _UNSHARED]:
                weight *= _CAUTION
            used.append(example._replace(weight=weight))
    offsets, cosines, is_right = np.array(rows).reshape(-1, 3).T
    starts = np.cumsum(sizes[:-1], dtype=np.int64)
    return _Batch(
        np.concatenate(features).astype(float), offsets, cosines, is_right > 0, starts, used
    )


def _broader_than(
    hidden: Hidden, index: int, candidates: Sequence[MentionCandidate], concepts: ConceptTable
) -> tuple[int, ...]:
    """The candidates above a hidden concept: by the hierarchy, or else by their words."""
    if hidden == Hidden.CONCEPT and (above := concepts.hierarchy.ancestors(concepts.at(index).id)):
        indices = (each.concept_index for each in candidates if each.is_own)
        return tuple(each for each in indices if concepts.at(each).id in above)
    return tuple(each.concept_index for each in candidates if each.is_broader)


def _is_a_name(example: Example, candidates: Candidates) -> bool:
    """Whether a made-up example is not what it was meant to be, since some concept has its text."""
    if example.is_made_absent:
        return any(each.is_name for each in candidates.items)
    return not example.is_real and any(each.exactness for each in candidates.items)


def _likeliest(
    batch: _Batch,
    start: Mapping[str, float],
    free: Collection[str],
    factors: Sequence[float] | float = 1,
) -> dict[str, float]:
    """The weights, of which only the `free` ones move. `factors` multiply the examples' weights."""
    counts = np.array([each.weight for each in batch.examples]) * factors
    choices = Choices(batch.features, batch.offsets, batch.is_right, batch.starts, counts)
    stiffness = {name: _STIFFNESS[name] for name in free}
    return likeliest(choices, {name: start[name] for name in FEATURES}, stiffness, START)
