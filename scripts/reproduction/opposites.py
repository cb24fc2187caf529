"""How often a name with one word turned round links back to the concept that it contradicts."""

import random
import re
from collections.abc import Sequence
from pathlib import Path

from mcn_uima import Mention
from mcn_uima.linking.linker import Linker
from mcn_uima.linking.model import Model
from reproduction.bench import Bench, Result

_WORDS = (
    "left right, upper lower, anterior posterior, proximal distal, acute chronic, mild severe, "
    "benign malignant, primary secondary, dominant recessive, increased decreased, high low, "
    "with without, stable unstable, early late, large small, long short, hot cold, fast slow, "
    # The product's lists of English have none of these.
    "central peripheral, juvenile adult, focal diffuse, superficial deep, heavy light, thick thin, "
    "wide narrow, hard soft, weak strong, tight loose, dark pale, full empty, day night, good bad"
)
_PREFIXES = "hyper hypo, micro macro, tachy brady, intra extra, endo exo"
_MOST_NAMES = 1_000


def _both_ways(pairs: str) -> dict[str, str]:
    forward = dict(pair.split() for pair in pairs.split(","))
    return forward | {second: first for first, second in forward.items()}


_OPPOSITE = _both_ways(_WORDS) | _both_ways(_PREFIXES)
_TURNED = re.compile(
    rf"\b(?:(?:{'|'.join(_both_ways(_WORDS))})\b|(?:{'|'.join(_both_ways(_PREFIXES))})(?=\w{{4}}))"
)


def turned_round(name: str) -> str:
    """The name in lower case, with the opposite of its first word that has one."""
    return _TURNED.sub(lambda match: _OPPOSITE[match[0]], name.lower(), count=1)


def count_opposites(bench: Bench, model: Path) -> Result:
    """For a sample of the preferred names, less those whose concept has the opposite name too."""
    linker = Linker(Model(model), bench.device)
    cases = [
        (text, concept.id)
        for concept in linker.model.concepts
        if _TURNED.search(concept.name.lower())
        and "with or without" not in concept.name.lower()
        and (text := turned_round(concept.name)) not in map(str.lower, concept.names)
    ]
    cases = random.Random(0).sample(cases, min(len(cases), _MOST_NAMES))
    links = linker.link([Mention(text) for text, _ in cases], 1)
    linked_back = sum(
        id_ in (concept.id for concept in (link.concept, *link.tied) if concept)
        for (_, id_), link in zip(cases, links, strict=True)
    )
    return {"turned_round": len(cases), "linked_back": linked_back}


def opposites_row(columns: Sequence[Result]) -> list[str]:
    cells = (f"{column['linked_back']:,} of {column['turned_round']:,}" for column in columns)
    return ["Opposites that link back", *cells]
