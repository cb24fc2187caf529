"""The features that compare a text with a candidate word by word.

They run in Python, so only the few candidates that could win are compared. A candidate that was
not compared cannot win.
"""

from collections.abc import Sequence

from mcn_uima.linking.conflicts import adds_recurrence, conflict_code, is_narrower
from mcn_uima.linking.word_match import WordMatch, contradicts, match_words
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.model.labels import LabelledTexts
from mcn_uima.model.lexicon import Lexicon
from mcn_uima.text.abbreviations import is_acronym_among, is_common_word
from mcn_uima.text.spelling import fold

WORD_FEATURES = (
    *("text_words", "name_words", "is_equivalent", "is_preferred", "conflict", "is_compared"),
    "is_narrower",
)
"""The columns that `WordFeatures` returns. `conflict` is a `conflict_code`."""

Row = tuple[float, float, bool, bool, int, bool, bool]

_COMPARED = 3
"""Candidates are compared, best first, until this many have no conflict."""
_NOT_COMPARED: Row = (0, 0, False, False, 0, False, False)
_EXACT = WordMatch(1, 1, is_equivalent=True)
_ALSO_AGAINST_A_LABEL = ("negation", "direction", "coordination")


class WordFeatures:
    """Computes the word features, from each candidate's nearest name."""

    def __init__(self, concepts: ConceptTable, labels: LabelledTexts, lexicon: Lexicon) -> None:
        self._concepts, self._labels, self._lexicon = concepts, labels, lexicon
        self._cuiless_index = len(concepts)

    def __call__(self, text: str, candidates: Sequence[tuple[float, int, int, bool]]) -> list[Row]:
        """A row for each of a text's candidates, which come best first.

        Each is its score so far, its concept's index, the number of its nearest name, and whether
        it must be compared in any case.
        """
        rows, wanted, last_score = [], _COMPARED, None
        for score, concept_index, nearest, is_required in candidates:
            if not (wanted > 0 or is_required or score == last_score):
                rows.append(_NOT_COMPARED)
                continue
            match, name_number = self._compare(text, concept_index, nearest, is_required)
            conflict = conflict_code(match.conflict)
            rows.append((*match[:3], name_number == 0, conflict, True, False))
            if wanted > 0:
                wanted, last_score = (
                    wanted - (not conflict and concept_index != self._cuiless_index),
                    score,
                )
        named = [number for number, row in enumerate(rows) if row[2]]
        for number in named if len(named) > 1 else ():
            if (concept_index := candidates[number][1]) != self._cuiless_index:
                names = self._concepts.at(concept_index).names
                rows[number] = (*rows[number][:-1], is_narrower(text, names))
        return rows

    def _compare(
        self, text: str, concept_index: int, nearest: int, try_all_names: bool
    ) -> tuple[WordMatch, int]:
        """The best match, and the number of its name. Labelled texts are numbered after names."""
        is_concept = concept_index != self._cuiless_index
        names = self._concepts.at(concept_index).names if is_concept else ()
        if nearest >= len(names):
            labelled = self._labels.texts_of(concept_index)[nearest - len(names)]
            match = self._match(text, labelled)
            if match.conflict and match.conflict not in _ALSO_AGAINST_A_LABEL and names:
                # A labelled text is only an example, such as "gained 20 lbs". A name defines.
                match = match._replace(conflict=self._match(text, names[0]).conflict)
            return match, -1
        if is_common_word(text) and is_acronym_among(names[nearest], names):
            is_labelled = concept_index in self._labels.votes(text)
            return (_EXACT if is_labelled else WordMatch(0, 0, conflict="acronym")), nearest
        match = self._match(text, names[nearest])
        if try_all_names and not match.is_equivalent:
            for number, name in enumerate(names):
                if (other := self._match(text, name)).is_equivalent:
                    return other, number
        if match.conflict and nearest:
            # A concept may list its subtypes as synonyms, and still be the right general answer.
            preferred = self._match(text, names[0])
            if preferred.name_words == 1 and not preferred.conflict:
                return preferred, 0
        if match is not _EXACT and adds_recurrence(text, names[0]):
            return match._replace(is_equivalent=False, conflict="recurrence"), nearest
        if nearest and not (match.conflict or match.is_equivalent):
            # A synonym may leave out what the preferred name states, such as "chronic".
            match = match._replace(conflict=contradicts(text, names[0], self._lexicon))
        return match, nearest

    def _match(self, text: str, name: str) -> WordMatch:
        is_exact = (fold(text) or text) == (fold(name) or name)
        return _EXACT if is_exact else match_words(text, name, self._lexicon)
