"""The features of each mention's candidates: their text features, and what the mention adds.

docs/method.md defines each feature. Arrays here are mentions by candidates, padded to one width.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcn_uima.compute.arrays import Indices
from mcn_uima.linking.candidates import COLUMNS, CandidateGenerator, TextCandidates
from mcn_uima.linking.conflicts import conflict_code
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import Expansion
from mcn_uima.model.manifest import FEATURES
from mcn_uima.model.name_table import tui_bits
from mcn_uima.search import Floats
from mcn_uima.text.windows import Context
from mcn_uima.uima.semantic_types import DISORDERS, excludes_disorders

_VOTES_OF_A_NAME = 0.5
"""Less than 1, so that one labelled document outweighs the vocabulary."""
_EQUIVALENT = 0.96
"""The least cosine and spelling of a name that is equivalent to the text, as its plural is."""
_SAME_TEXT = 0.999
"""Without a reranker, a cosine above this counts as a match with a name."""
_CLASS_MARGIN = 0.1
"""A class counts only if a concept that suits it is this close to the best cosine. So it chooses
among near concepts, and does not make a mention CUI-less for want of a suitable one."""


class Query(NamedTuple):
    """All that a mention's link depends on. Mentions with equal queries get the same link."""

    text: str
    """With its abbreviations spelt out."""
    likely_tuis: frozenset[str] = frozenset()
    """The semantic types that suit the mention's class."""
    existing: tuple[int, ...] = ()
    """The indices of the concepts that the producer gave it, where those count."""
    as_written: "Query | None" = None
    """The same without spelling out, where the decision needs both readings."""
    is_doubtful: bool = False
    """Whether the definition that was spelt out could be a mere remark."""
    readings: tuple[Expansion, ...] = ()
    """The text in each sense that the site's table gives it, if there are several."""
    context: Context | None = None
    """Only where the mention may be in doubt."""
    suspicion: str | None = None
    """The kind of false hit that it may be."""

    @property
    def without_context(self) -> "Query":
        """The part that the reranker scores."""
        return Query(self.text, self.likely_tuis, self.existing)

    @property
    def reading_queries(self) -> list["Query"]:
        return [Query(reading.text, self.likely_tuis) for reading in self.readings]


class FeatureBatch(NamedTuple):
    """The candidates of a batch of mentions, ready to be scored."""

    concept_indices: Indices
    is_candidate: NDArray[np.bool_]
    """False for padding."""
    cosines: Floats
    differences: Floats
    """Mentions by candidates by `FEATURES`: each feature minus the cosine."""
    is_name: NDArray[np.bool_]
    """Whether the text is one of the candidate's names, or is equivalent to one."""
    is_exact: NDArray[np.bool_]
    """Whether the text itself is one of its names."""
    label_votes: Floats
    """In how many training documents this text has it as its label."""
    is_broader: NDArray[np.bool_]
    """Whether the text has all the words of its name, and more."""
    is_compared: NDArray[np.bool_]
    """Whether it was compared with the text word by word."""
    conflicts: Indices
    """Each candidate's `conflict_code`."""
    log_rest: Floats
    """See `Neighbours.log_rest`."""


class MentionFeatures:
    """Makes a `FeatureBatch` from queries and their texts' candidates."""

    def __init__(self, model: Model, generator: CandidateGenerator) -> None:
        self._manifest, self._generator = model.manifest, generator

    def __call__(
        self, queries: Sequence[Query], candidates: Sequence[TextCandidates]
    ) -> FeatureBatch:
        sizes = np.array([len(each.concept_indices) for each in candidates])
        is_candidate = np.arange(sizes.max()) < sizes[:, None]
        concept_indices = np.zeros(is_candidate.shape, np.int64)
        concept_indices[is_candidate] = np.concatenate([c.concept_indices for c in candidates])
        text_features = np.zeros((candidates[0].features.shape[1], *is_candidate.shape))
        text_features[:, is_candidate] = np.concatenate([each.features for each in candidates]).T
        log_rest = np.array([each.log_rest for each in candidates])
        if not self._manifest.reranks:
            cosines = text_features[0]
            differences = np.broadcast_to(0.0, (*cosines.shape, len(FEATURES)))
            is_name = cosines > _SAME_TEXT
            return FeatureBatch(
                concept_indices,
                is_candidate,
                cosines,
                differences,
                is_name,
                is_exact=is_name,
                label_votes=np.zeros(cosines.shape),
                is_broader=np.zeros_like(is_candidate),
                is_compared=is_candidate,
                conflicts=np.zeros_like(concept_indices),
                log_rest=log_rest,
            )
        columns = dict(zip(COLUMNS, text_features, strict=True))
        label_votes = self._label_votes(queries, concept_indices) * is_candidate
        tuis, likely = self._generator.names.tuis(concept_indices), [q.likely_tuis for q in queries]
        has_tuis = _share_bits(tuis, ~tui_bits(()))
        # A concept that is only a disorder cannot be a body part, a drug or the like.
        is_disorder = has_tuis & ~_share_bits(tuis, ~tui_bits(DISORDERS))
        excludes = np.fromiter(map(excludes_disorders, likely), bool)[:, None]
        columns["conflict"][is_disorder & excludes & (label_votes == 0)] = conflict_code("class")
        columns["has_tuis"] = has_tuis
        columns["suits"] = _share_bits(tuis, np.array(list(map(tui_bits, likely)))[:, None])
        cosines, features = self._features(concept_indices, is_candidate, columns, label_votes)
        return FeatureBatch(
            concept_indices,
            is_candidate,
            cosines,
            differences=np.moveaxis(features - cosines, 0, 2),
            is_name=columns["is_equivalent"] > 0,
            is_exact=columns["is_name"] > 0,
            label_votes=label_votes,
            is_broader=(columns["name_words"] == 1) & (columns["text_words"] < 1),
            is_compared=columns["is_compared"] > 0,
            conflicts=columns["conflict"].astype(np.int64),
            log_rest=log_rest,
        )

    def _features(
        self,
        concept_indices: Indices,
        is_candidate: NDArray[np.bool_],
        columns: Mapping[str, Floats],
        label_votes: Floats,
    ) -> tuple[Floats, Floats]:
        """The cosines, and the features. A feature that has nothing to say equals the cosine."""
        is_equivalent, is_possible = columns["is_equivalent"] > 0, columns["conflict"] == 0
        least = np.where(is_equivalent, _EQUIVALENT, -1)
        name, row, spelling = (np.maximum(columns[f], least) for f in ("name", "row", "spelling"))
        votes = label_votes + _VOTES_OF_A_NAME * columns["is_name"] * is_possible
        most_votes = votes.max(axis=1, keepdims=True)
        exact = votes / most_votes.clip(min=_VOTES_OF_A_NAME)
        # A concept's embedding lies between its names, which must not count against an exact one.
        row = np.where(exact == 1, 1, row)
        cosines = np.where(is_candidate, name if self._manifest.layout == "names" else row, -1)
        cosines = cosines.clip(-1, 1)

        is_best_match = np.where(most_votes > 0, exact == 1, is_equivalent)
        is_preferred = is_best_match & (columns["is_preferred"] > 0)
        # A concept with more names is likely the commoner one, which offsets a preferred name.
        most_names = np.where(is_preferred, columns["name_count"], 0).max(axis=1, keepdims=True)
        is_mere_synonym = is_best_match & ~is_preferred & (columns["name_count"] <= most_names)
        is_narrower = is_best_match & (columns["is_narrower"] > 0)
        has_general = (is_best_match & ~is_narrower & is_candidate).any(axis=1, keepdims=True)

        suits = (columns["suits"] > 0) & is_candidate & is_possible
        is_near = cosines > cosines.max(axis=1, keepdims=True) - _CLASS_MARGIN
        class_counts = (suits & is_near).any(axis=1, keepdims=True)
        unsuited = class_counts & ~suits & (columns["has_tuis"] > 0) & (label_votes == 0)

        features = {
            "row": row,
            "name": name,
            "spelling": spelling,
            "exact": np.where(most_votes > 0, exact, cosines),
            "preferred": np.where(is_mere_synonym | (is_narrower & has_general), 0, cosines),
            "text_words": columns["text_words"],
            "name_words": columns["name_words"],
            "class": np.where(unsuited, cosines.clip(max=0), cosines),
            "prior": np.where(unsuited, 0, self._generator.priors[concept_indices]),
        }
        return cosines, np.stack([features[name] for name in FEATURES]).clip(-1, 1)

    def _label_votes(self, queries: Sequence[Query], concept_indices: Indices) -> Floats:
        """In how many training documents each mention's text has each candidate as its label."""
        votes, labels = np.zeros(concept_indices.shape), self._generator.labels
        for number, query in enumerate(queries if labels else ()):
            for concept_index, documents in labels.votes(query.text, query.likely_tuis).items():
                votes[number, concept_indices[number] == concept_index] = documents
        return votes


def _share_bits(tuis: Indices, others: Indices) -> NDArray[np.bool_]:
    """Whether two sets of `tui_bits` have a type in common."""
    words = np.moveaxis(tuis & others, -1, 0)
    return np.asarray(reduce(np.bitwise_or, words), np.bool_)
