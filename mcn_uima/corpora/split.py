"""Keeping the dev mentions apart from those that are trained on, a whole document at a time."""

import logging
import random
from collections import Counter
from collections.abc import Sequence

from mcn_uima.corpora.gold import Gold
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.errors import McnError
from mcn_uima.text import counted

log = logging.getLogger(__name__)


def hold_out(golds: Sequence[Gold], share: float, seed: int) -> tuple[list[Gold], list[Gold]]:
    """The mentions to train on, and those of enough documents to be this share of all."""
    origins = [gold.labelled.origin or index for index, gold in enumerate(golds)]
    if not all(gold.labelled.origin for gold in golds):
        log.warning(
            "Rows that name no document are held out one by one, which flatters the model if a "
            "note has several. Add a `document` column."
        )
    sizes = Counter(origins)
    if len(sizes) < 2:
        raise McnError("One document cannot be split by document. Pass --dev.")
    held: set[str | int] = set()
    room = share * len(golds)
    for origin in random.Random(seed).sample(list(sizes), len(sizes)):
        if sizes[origin] < 2 * room and len(held) < len(sizes) - 1:  # it brings the share nearer
            held.add(origin)
            room -= sizes[origin]
    held = held or {min(sizes, key=sizes.__getitem__)}
    dev = [gold for gold, origin in zip(golds, origins, strict=True) if origin in held]
    documents = f"{len(held):,} of {counted(len(sizes), 'document')}"
    log.info("Held out for dev: %s, with %s.", documents, counted(len(dev), "mention"))
    return [g for g, origin in zip(golds, origins, strict=True) if origin not in held], dev


def apart_from(golds: Sequence[Gold], dev: Sequence[Gold]) -> list[Gold]:
    """Documents are compared by their text, or by name where a table gives only that."""
    held = [gold.labelled for gold in dev]
    digests, names = {one.digest for one in held}, {one.document for one in held}
    only_names = {one.document for one in held if not one.digest}

    def is_in_dev(one: LabelledMention) -> bool:
        if one.digest and one.digest in digests:
            return True
        return bool(one.document) and one.document in (only_names if one.digest else names)

    apart = [gold for gold in golds if not is_in_dev(gold.labelled)]
    remedy = "In tables, other documents need other names." if only_names else ""
    if not apart:
        raise McnError(f"The dev corpus has every training document. {remedy}".strip())
    if shared := len(golds) - len(apart):
        number = counted(shared, "mention")
        log.warning("Not trained on: %s of documents in dev too. %s", number, remedy)
    return apart
