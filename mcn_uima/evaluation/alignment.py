"""Matches a run's documents and spans with those of a gold corpus."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from mcn_uima.corpora import duplicates_warning, read_mentions
from mcn_uima.corpora.labelled import CorpusConfig, LabelledMention, digest_of, sole_concept
from mcn_uima.corpora.standoff import covers_whole_words, saved_versions
from mcn_uima.errors import McnError
from mcn_uima.evaluation.outputs import DocumentConcepts, MentionConcepts
from mcn_uima.files.cells import is_placeholder_id
from mcn_uima.messages import counted
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.text import Span, squeeze

log = logging.getLogger(__name__)

_SUFFIXES = re.compile(r"(\.txt)?(\.xmi|\.xml|\.xmi\.xml|\.json)?(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class AlignedGold:
    """A document's gold mentions, with spans that can be compared with a run's."""

    mentions: list[tuple[Span, LabelledMention]]
    span_of: Callable[[MentionConcepts], Span]


@dataclass(eq=False)
class GoldDocument:
    """The gold mentions of one document."""

    name: str
    text: str | None
    """None for a table, whose offsets are taken to count as the run's do."""
    mentions: list[tuple[Span, LabelledMention]] = field(default_factory=list)


class GoldIndex:
    """Finds the gold of a run's document: by its text where both have one, or else by its name."""

    def __init__(self, mentions: Iterable[LabelledMention]) -> None:
        documents: dict[tuple[str, str | None], GoldDocument] = {}
        for labelled in mentions:
            if labelled.document and labelled.span:
                key = labelled.document, labelled.mention.document
                document = documents.setdefault(key, GoldDocument(*key))
                document.mentions.append((labelled.span, labelled))
        self.unmatched = dict.fromkeys(documents.values())
        """The gold documents that have not been scored yet, in order."""
        self._by_text, self._by_base_name = defaultdict(list), defaultdict(list)
        for document in self.unmatched:
            self._by_base_name[_path_parts(document.name)[-1]].append(document)
            if document.text:
                self._by_text[digest_of(document.text)].append(document)

    def align(self, before: DocumentConcepts, after: DocumentConcepts) -> AlignedGold:
        """Find a document's gold, which is given out only once.

        Raises `Unscorable` if none fits.
        """
        mentions = before.mentions + after.mentions
        views = {mention.view for mention in mentions}
        if len(views) > 1:
            raise Unscorable("have mentions in several views (choose one with --view)")
        texts = before.texts or after.texts
        text = next((text for view, text in texts.items() if view in views or not views), None)
        gold = self._find(after.name, text)
        if gold.text is None:
            _check_table_offsets(gold, text)
            aligned = AlignedGold(gold.mentions, lambda mention: (mention.begin, mention.end))
        else:
            gold_ranks = _nonblank_ranks(gold.text)
            ranks = _nonblank_ranks(_in_utf16_units(text or _fit_text(gold.text, mentions)))
            last = len(ranks) - 1
            aligned = AlignedGold(
                [((gold_ranks[b], gold_ranks[e]), labelled) for (b, e), labelled in gold.mentions],
                lambda mention: (ranks[min(mention.begin, last)], ranks[min(mention.end, last)]),
            )
        del self.unmatched[gold]
        return aligned

    def _find(self, name: str, text: str | None) -> GoldDocument:
        parts = _path_parts(name)
        # One path may start higher up than the other.
        named = [
            gold
            for gold in self._by_base_name.get(parts[-1], ())
            if all(map(str.__eq__, reversed(parts), reversed(_path_parts(gold.name))))
        ]
        candidates = named
        if text:
            same_text = self._by_text.get(digest_of(text), [])
            candidates = [gold for gold in named if gold in same_text or gold.text is None]
            candidates = candidates or [gold for gold in same_text if gold in self.unmatched][:1]
            if named and not candidates:
                raise Unscorable("have another text than the gold of their name")
        if not candidates:
            raise Unscorable("have no gold")
        if len(candidates) > 1:
            raise Unscorable("match several gold documents")
        if candidates[0] not in self.unmatched:
            raise Unscorable("match the same gold as an earlier document")
        return candidates[0]


def read_gold(
    paths: Sequence[Path], reading: CorpusConfig, concepts: ConceptTable | None
) -> GoldIndex:
    """Read the gold of a comparison, and warn of the mentions that cannot be matched."""

    def is_known(id_: str) -> bool:
        concept = sole_concept(id_, concepts)
        return concept is not None and id_ in concept.ids

    name, mentions = ", ".join(map(str, paths)), read_mentions(paths, reading, is_known)
    labelled = [mention for mention in mentions if mention.ids]
    located = [mention for mention in labelled if mention.document and mention.span]
    if not labelled:
        raise McnError(
            f"{name}: has no labelled mention. For XMI of another producer than the runs', pass "
            "--gold-mention-type and --gold-concept-feature."
        )
    if not located:
        raise McnError(
            f"{name}: gives no document and offsets, by which `compare` matches mentions. Give a "
            "table the columns `document`, `begin` and `end`, or use `evaluate`."
        )
    left_out = {
        "no label (see --unlabelled)": len(mentions) - len(labelled),
        "no document or sound offsets": len(labelled) - len(located),
    }
    for lack, count in left_out.items():
        if count:
            log.warning("%s: left out, with %s: %s.", name, lack, counted(count, "mention"))
    if placeholders := [
        mention
        for mention in located
        if any(is_placeholder_id(id_) and not is_known(id_) for id_ in mention.ids)
    ]:
        log.warning(
            "%s: %s has a placeholder, such as TBD, as its id. It is scored as a concept that the "
            "runs missed. In all: %s.",
            placeholders[0].file,
            placeholders[0].place,
            counted(len(placeholders), "mention"),
        )
    if warning := duplicates_warning(located):
        log.warning("%s Each counts once.", warning)
    return GoldIndex(located)


def document_key(name: str) -> str:
    """The same for `note`, `note.txt` and `note.txt.xmi.gz`, with either kind of slash."""
    return _SUFFIXES.sub("", name.replace("\\", "/"), count=1)


class Unscorable(Exception):
    """The error for a document that cannot be scored. Its message follows "documents that"."""


def _path_parts(name: str) -> list[str]:
    return document_key(name).split("/")


def _nonblank_ranks(text: str) -> list[int]:
    """Number each offset by the UTF-16 units of the non-blank characters before it.

    Spans in these ranks are equal for copies of a text whose line ends or spaces differ.
    """
    widths = {c: 2 if c > "\uffff" else len(squeeze(c)) for c in set(text)}
    return list(accumulate(map(widths.__getitem__, text), initial=0))


def _in_utf16_units(text: str) -> str:
    """The text with two characters for each that takes two units, so that XMI offsets index it."""
    return re.sub("[\U00010000-\U0010ffff]", "\ufffd\ufffd", text)


def _fit_text(gold_text: str, mentions: Sequence[MentionConcepts]) -> str:
    """The version of the gold's text that a table's offsets count."""

    def count_misaligned(version: str) -> int:
        units = _in_utf16_units(version)
        return sum(
            not (
                _covers(units, mention.begin, mention.end, mention.text)
                if mention.text
                else covers_whole_words(units, mention.begin, mention.end)
            )
            for mention in mentions
        )

    best = min(saved_versions(gold_text), key=count_misaligned)
    if count_misaligned(best) > len(mentions) / 4:
        raise Unscorable("have offsets that do not fit the gold's text")
    return best


def _check_table_offsets(gold: GoldDocument, text: str | None) -> None:
    units = _in_utf16_units(text or "")
    if text and not all(_covers(units, *span, row.mention.text) for span, row in gold.mentions):
        raise Unscorable("do not have the gold table's mentions at its offsets")


def _covers(units: str, begin: int, end: int, expected: str) -> bool:
    return squeeze(units[begin:end]).lower() == squeeze(_in_utf16_units(expected)).lower()
