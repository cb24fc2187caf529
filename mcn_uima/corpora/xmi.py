"""Reader for XMI documents whose mentions hold gold concepts."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mcn_uima.corpora.labelled import LabelledMention, digest_of, gold_ids
from mcn_uima.files.documents import read_xmi_document
from mcn_uima.messages import counted
from mcn_uima.uima.document import MentionAnnotation
from mcn_uima.uima.file_document import InputStats
from mcn_uima.uima.mention_types import DocumentSettings
from mcn_uima.uima.xmi import get_feature
from mcn_uima.uima.xmi_document import XmiDocument

_DICTIONARY_LOOKUP = "1"  # cTAKES's value of `discoveryTechnique` for that


class XmiReader:
    """Reads gold XMI files, and collects warnings about all of them."""

    def __init__(self, settings: DocumentSettings) -> None:
        self._settings, self._stats = settings, InputStats(settings)
        self._faults: list[str] = []
        self._labelled = 0
        self._producers: Counter[str | None] = Counter()

    def read(self, path: Path) -> Iterator[LabelledMention]:
        """Read the mentions of one file, with the concepts that they hold as their labels."""
        document = read_xmi_document(path, self._settings)
        self._stats.add(document)
        digest = digest_of(*dict.fromkeys(m.mention.document or "" for m in document.mentions))
        for annotation in document.mentions:
            if annotation.fault:
                self._faults.append(f"{path}: mention {annotation.id} {annotation.fault}")
                continue
            if ids := gold_ids(*(existing.id for existing in annotation.existing)):
                self._labelled += 1
                self._producers[_automatic_producer(annotation, document)] += 1
            place = f"mention {annotation.id}"
            yield LabelledMention(
                annotation.mention,
                ids,
                str(path),
                place,
                str(path),
                digest,
                annotation.classes,
            )

    def warnings(self) -> Iterator[str]:
        yield from self._stats.warnings(writes=False)
        if self._faults:
            yield f"{self._faults[0]} Left out as faulty: {counted(len(self._faults), 'mention')}."
        for producer, count in self._producers.items():
            if producer and count > self._labelled / 2:
                yield (
                    f"The concepts of {count:,} of {counted(self._labelled, 'mention')} look like "
                    f"the output of {producer}, not gold. Unless people checked them, training "
                    "learns its mistakes, and accuracy is only agreement with it."
                )


def _automatic_producer(annotation: MentionAnnotation, document: XmiDocument) -> str | None:
    """The program that seems to have written the mention's concepts, if any."""
    if any(existing.final and 0 < (existing.score or 0) < 1 for existing in annotation.existing):
        return "a model"
    techniques = [get_feature(e, "discoveryTechnique") for e in document.xmi.find(annotation.id)]
    if _DICTIONARY_LOOKUP in techniques and not any(
        existing.final for existing in annotation.existing
    ):
        return "cTAKES's dictionary"
    return None
