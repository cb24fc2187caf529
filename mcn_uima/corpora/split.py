"""Splits a corpus into training and dev mentions, keeping each document whole."""

import logging
import random
from collections import Counter
from collections.abc import Sequence

from mcn_uima.corpora.labelled import Gold, GoldKind, LabelledMention
from mcn_uima.errors import McnError
from mcn_uima.messages import counted

log = logging.getLogger(__name__)


def hold_out(golds: Sequence[Gold], share: float, seed: int) -> tuple[list[Gold], list[Gold]]:
    """The mentions to train on, and those of enough documents to be this share of all."""
    origins = _origins(golds)
    mentions = (gold.labelled for gold in golds if not gold.labelled.is_text_override)
    if unnamed := [labelled for labelled in mentions if not labelled.origin]:
        lacks_column = any(labelled.digest for labelled in unnamed)
        log.warning(
            "Rows that name no document are held out one by one, which flatters the model if a "
            "note has several. %s",
            "Add a `document` column." if lacks_column else "Fill in their `document` cells.",
        )
    sizes = Counter(origins)
    if len(sizes) < 2:
        raise McnError("One document cannot be split by document. Pass --dev.")
    held: set[str | int] = set()
    remaining = share * len(golds)
    for origin in random.Random(seed).sample(list(sizes), len(sizes)):
        brings_share_nearer = sizes[origin] < 2 * remaining
        if brings_share_nearer and len(held) < len(sizes) - 1:
            held.add(origin)
            remaining -= sizes[origin]
    held = held or {min(sizes, key=sizes.__getitem__)}
    if len(with_concept := _origins_with_concept(golds)) > 1:  # each side needs one
        smallest = min(with_concept, key=sizes.__getitem__)
        if held.isdisjoint(with_concept):
            held.add(smallest)
        elif held.issuperset(with_concept):
            held.remove(smallest)
    dev = [gold for gold, origin in zip(golds, origins, strict=True) if origin in held]
    documents = f"{len(held):,} of {counted(len(sizes), 'document')}"
    log.info("Held out for dev: %s, with %s.", documents, counted(len(dev), "mention"))
    return [gold for gold, origin in zip(golds, origins, strict=True) if origin not in held], dev


def can_hold_out(golds: Sequence[Gold]) -> bool:
    """Whether training and dev can each have a mention of a concept."""
    return len(_origins_with_concept(golds)) > 1


def _origins(golds: Sequence[Gold]) -> list[str | int]:
    """The document of each mention. A row that names none counts as one."""
    return [gold.labelled.origin or index for index, gold in enumerate(golds)]


def _origins_with_concept(golds: Sequence[Gold]) -> list[str | int]:
    origins = (
        origin
        for gold, origin in zip(golds, _origins(golds), strict=True)
        if gold.kind == GoldKind.CONCEPT and len(gold.concept_indices) == 1
    )
    return list(dict.fromkeys(origins))


def apart_from(golds: Sequence[Gold], dev: Sequence[Gold]) -> list[Gold]:
    """The training mentions whose documents are not in dev too.

    Documents are compared by their text, or by name where a table gives only that.
    """
    dev_mentions = [gold.labelled for gold in dev]
    digests = {labelled.digest for labelled in dev_mentions}
    names = {labelled.document for labelled in dev_mentions}
    only_names = {labelled.document for labelled in dev_mentions if not labelled.digest}

    def is_in_dev(labelled: LabelledMention) -> bool:
        if labelled.digest and labelled.digest in digests:
            return True
        dev_names = only_names if labelled.digest else names
        return bool(labelled.document) and labelled.document in dev_names

    apart = [gold for gold in golds if not is_in_dev(gold.labelled)]
    remedy = "In tables, other documents need other names." if only_names else ""
    if not apart:
        raise McnError(f"The dev corpus has every training document. {remedy}".strip())
    if shared := len(golds) - len(apart):
        number = counted(shared, "mention")
        log.warning("Not trained on: %s of documents in dev too. %s", number, remedy)
    return apart
