"""How often a name with one word turned round links back to the concept that it contradicts."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from mcn_uima import Mention
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from reproduction.bench import Bench, Result

_MOST_NAMES = 1_000


class Opposites:
    """Pairs of words, and of prefixes, that exclude each other."""

    def __init__(self, words: str, prefixes: str) -> None:
        by_word, by_prefix = _both_ways(words), _both_ways(prefixes)
        self._opposite = by_word | by_prefix
        self._pattern = re.compile(
            rf"\b(?:(?:{'|'.join(by_word)})\b|(?:{'|'.join(by_prefix)})(?=\w{{4}}))"
        )

    def turned_round(self, name: str) -> str:
        """The name in lower case, with the opposite of its first word that has one."""
        return self._pattern.sub(lambda match: self._opposite[match[0]], name.lower(), count=1)


def _both_ways(pairs: str) -> dict[str, str]:
    forward = dict(pair.split() for pair in pairs.split(","))
    return forward | {second: first for first, second in forward.items()}


LISTED = Opposites(
    "left right, upper lower, anterior posterior, proximal distal, acute chronic, mild severe, "
    "benign malignant, primary secondary, dominant recessive, increased decreased, high low, "
    "with without, stable unstable, early late, large small, long short, hot cold, fast slow, "
    "central peripheral, juvenile adult, focal diffuse, superficial deep, heavy light, thick thin, "
    "wide narrow, hard soft, weak strong, tight loose, dark pale, full empty, day night, good bad",
    "hyper hypo, micro macro, tachy brady, intra extra, endo exo",
)
UNLISTED = Opposites(
    "familial sporadic, simple complex, red white, smooth rough, tall tiny, hand foot, arm leg, "
    "frontal occipital, cervical lumbar, mitral aortic, viral bacterial, atrial ventricular",
    "leuko erythro, osteo chondro",
)
"""The product's tables have none of these, so only the ranker can keep them apart."""
_ROWS = {"Opposites that link back": LISTED, "... of pairs that no table lists": UNLISTED}


def count_opposites(bench: Bench, model: Path) -> Result:
    linker = Linker(Model(model), bench.device)
    return {row: _count(linker, opposites) for row, opposites in _ROWS.items()}


def _count(linker: Linker, opposites: Opposites) -> str:
    """For a sample of the preferred names, less those whose concept has the opposite name too."""
    cases = [
        (text, concept.id)
        for concept in linker.model.concepts
        if "with or without" not in concept.name.lower()
        and (text := opposites.turned_round(concept.name)) not in map(str.lower, concept.names)
    ]
    cases = random.Random(0).sample(cases, min(len(cases), _MOST_NAMES))
    links = linker.link([Mention(text) for text, _ in cases], 1)
    linked_back = sum(
        id_ in (concept.id for concept in (link.concept, *link.tied) if concept)
        for (_, id_), link in zip(cases, links, strict=True)
    )
    return f"{linked_back:,} of {len(cases):,}"


def opposites_rows(columns: Sequence[Result]) -> list[list[str]]:
    return [[row, *(column[row] for column in columns)] for row in _ROWS]
