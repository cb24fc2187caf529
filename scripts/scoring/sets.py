"""The scoreboard's sets. Each is a gold corpus, with the dictionary that both systems are given."""

import csv
import io
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from mcn_uima.corpora import read_mentions
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.files import atomic
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_tui
from mcn_uima.uima.config import AnnotationConfig

TEST_SETS = ("e3c", "anafora", "medmentions")
DEV_SETS = ("e3c-dev", "medmentions-dev")

_E3C_LAYER = ("webanno.custom.CLINENTITY", "entityID")
_SCORED_ONE_IN = 4
"""Of MedMentions's dev abstracts. The others give the dictionary."""


@dataclass(frozen=True)
class GoldSet:
    """A gold corpus, and the vocabulary that serves as the dictionary for it."""

    name: str
    title: str
    gold: Path
    vocabulary: Path
    layer: tuple[str, str] | None = None
    """The mention type and the concept feature, for gold XMI that is not cTAKES's."""
    training: Path | None = None
    """Other labelled mentions, for a second run with a model that is fitted on them."""

    def mentions(self) -> list[LabelledMention]:
        config = AnnotationConfig()
        if self.layer:
            config = AnnotationConfig(mention_types=self.layer[:1], concept_feature=self.layer[1])
        return read_mentions([self.gold], CorpusConfig(config=config))


def prepare_set(name: str, data: Path, work: Path) -> GoldSet:
    """The set of this name. Files that are derived from `data` are written under `work`."""
    clinical, corpora = data / "vocabularies/open-clinical.tsv.gz", data / "corpora"
    if name == "e3c":
        return GoldSet(name, "E3C", corpora / "e3c", clinical, _E3C_LAYER)
    if name == "e3c-dev":
        return GoldSet(name, "E3C, dev", data / "xmi/webanno-e3c", clinical, _E3C_LAYER)
    if name == "anafora":
        return GoldSet(name, "cTAKES's examples", corpora / "anafora", clinical)

    dev, folder = corpora / "medmentions/dev.pubtator.gz", work / name
    vocabulary = folder / f"{name}-strings.csv"
    folder.mkdir(parents=True, exist_ok=True)
    if name == "medmentions":
        if not vocabulary.exists():
            _write_strings(read_mentions([dev], CorpusConfig()), vocabulary)
        test = dev.with_name("test.pubtator.gz")
        return GoldSet(name, "MedMentions", test, vocabulary, training=dev)
    gold, training = folder / "gold.pubtator", folder / "training.pubtator"
    if not (vocabulary.exists() and training.exists()):
        parts: dict[Path, list[str]] = {gold: [], training: []}
        for line in filter(str.strip, TextFile((dev,)).lines()):
            pubmed_id = line.replace("|", "\t").split("\t")[0]
            parts[gold if _is_scored(pubmed_id) else training].append(line)
        for path, lines in parts.items():
            atomic.write_file(path, "".join(lines).encode())
        _write_strings(read_mentions([training], CorpusConfig()), vocabulary)
    return GoldSet(name, "MedMentions, dev", gold, vocabulary, training=training)


def _is_scored(pubmed_id: str) -> bool:
    return zlib.crc32(pubmed_id.encode()) % _SCORED_ONE_IN == 0


def _write_strings(mentions: Iterable[LabelledMention], path: Path) -> None:
    """A vocabulary of each concept's distinct strings, without their frequencies.

    The first string is the preferred name. MedMentions gives a mention's TUIs as its type.
    """
    names: dict[str, dict[str, None]] = {}
    tuis: dict[str, set[str]] = {}
    for labelled in mentions:
        for cui in labelled.ids:
            names.setdefault(cui, {})[labelled.mention.text] = None
            tuis.setdefault(cui, set()).update((labelled.mention.mention_class or "").split(","))
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["cui", "name", "synonyms", "tuis"])
    for cui, (name, *synonyms) in sorted(names.items()):
        known_tuis = sorted(filter(is_tui, tuis[cui]))
        writer.writerow([cui, name, "|".join(synonyms), "|".join(known_tuis)])
    atomic.write_file(path, table.getvalue().encode())
