"""The development set of ambiguous abbreviations, made by reverse substitution.

Where a note has a sense's long form, the abbreviation is put in its place, and the sense is the
label. The set has the files of the CASI set, and none of its abbreviations.
"""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mcn_uima import Concept
from mcn_uima.text.abbreviations import looks_like_abbreviation
from mcn_uima.text.terms import fold
from mcn_uima.training.adapt import NameMatcher

_TEST_MENTIONS, _TRAINING_MENTIONS = 8, 3
"""For each sense, at most."""
_REACH = 200
"""How many characters are kept on each side."""

Passage = tuple[str, str]
"""The text before a long form, and the text after it."""


def write_set(
    folder: Path,
    concepts: Iterable[Concept],
    excluded: set[str],
    training_notes: Sequence[str],
    test_notes: Sequence[str],
) -> None:
    senses = _senses(concepts, excluded)
    training, test = (_passages(senses, notes) for notes in (training_notes, test_notes))
    attested = Counter(short for short, sense in senses if len(test[short, sense.id]) > 1)
    senses = [(short, sense) for short, sense in senses if attested[short] > 1]
    with (folder / "senses.tsv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t")
        writer.writerow(["id", "name", "synonyms"])
        writer.writerows([s.id, s.name, "|".join([*s.synonyms, short])] for short, s in senses)
    for name, passages, most in (
        ("three-each.pubtator", training, _TRAINING_MENTIONS),
        ("test.pubtator", test, _TEST_MENTIONS),
    ):
        rows = [(short, s.id, *p) for short, s in senses for p in passages[short, s.id][:most]]
        (folder / name).write_text(
            "".join(_pubtator(n, *row) for n, row in enumerate(rows)), "utf-8"
        )


def _senses(concepts: Iterable[Concept], excluded: set[str]) -> list[tuple[str, Concept]]:
    """Each abbreviation with each of its concepts, except a second one for the same long form."""
    senses, taken = [], defaultdict[str, set[str]](set)
    for concept in concepts:
        long_forms = [name for name in concept.names if not looks_like_abbreviation(name)]
        for short in sorted(set(concept.names) - set(long_forms) - excluded):
            folded = set(map(fold, long_forms))
            if short.isupper() and short.isalpha() and folded and not folded & taken[short]:
                taken[short] |= folded
                sense = Concept(id=concept.id, name=long_forms[0], synonyms=tuple(long_forms[1:]))
                senses.append((short, sense))
    return senses


def _passages(
    senses: Sequence[tuple[str, Concept]], notes: Sequence[str]
) -> Mapping[tuple[str, str], list[Passage]]:
    """For each abbreviation and concept id: a passage from each note that names it only once."""
    shorts: dict[Concept, list[str]] = defaultdict(list)
    for short, sense in senses:
        shorts[sense].append(short)
    concepts, passages = list(shorts), defaultdict(list)
    matcher = NameMatcher(concepts)
    for note in (" ".join(note.split()) for note in notes):
        spans = defaultdict(list)
        for index, span in matcher.find(note):
            spans[concepts[index]].append(span)
        for concept, [(begin, end), *others] in spans.items():
            passage = note[max(begin - _REACH, 0) : begin], note[end : end + _REACH]
            for short in shorts[concept]:
                if not others and note[begin].upper() == short[0]:
                    passages[short, concept.id].append(passage)
    for each in passages.values():
        random.Random(0).shuffle(each)
    return passages


def _pubtator(number: int, short: str, concept_id: str, before: str, after: str) -> str:
    mention = [number, len(before), len(before) + len(short), short, "Abbreviation", concept_id]
    return f"{number}|t|{before}{short}{after}\n" + "\t".join(map(str, mention)) + "\n\n"
