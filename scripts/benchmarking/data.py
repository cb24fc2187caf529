"""The public data files: where each lies under DATA, and how it is read.

docs/benchmarks.md gives their sources.
"""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import click

OPEN_CLINICAL = "vocabularies/open-clinical.tsv.gz"
MEDIC = "vocabularies/medic-2012.tsv"
HPO = "vocabularies/hpo-phenotypes.tsv.gz"
MESH = ("vocabularies/mesh-descriptors.tsv.gz", "vocabularies/mesh-supplement.tsv.gz")

E3C, E3C_DEV, E3C_SPANISH = "corpora/e3c", "xmi/webanno-e3c", "corpora/e3c-spanish"
E3C_LAYER = ("webanno.custom.CLINENTITY", "entityID")
"""The annotation type of E3C's mentions, and its feature that holds the CUI."""
ANAFORA = "corpora/anafora"
MEDMENTIONS_DEV = "corpora/medmentions/dev.pubtator.gz"
MEDMENTIONS_TEST = "corpora/medmentions/test.pubtator.gz"
GSC_DEV, GSC_TEST = "corpora/gsc-plus/dev.pubtator", "corpora/gsc-plus/test.pubtator"
CASI = "corpora/casi"
MTSAMPLES = "corpora/mtsamples/notes.jsonl.gz"
CTAKES3_NOTES = "xmi/ctakes3-mtsamples"
CTAKES_TYPES = "typesystems/ctakes-4.0.0.xml"


@dataclass(frozen=True)
class Corpus:
    """A labelled corpus in three splits, with its vocabulary."""

    title: str
    vocabularies: tuple[str, ...]
    train: str
    dev: str
    test: str
    entity_type: str | None = None
    encoding: str = "utf-8"

    @property
    def options(self) -> list[str]:
        """The options with which `train` and `evaluate` read it."""
        entity_type = ["--entity-type", self.entity_type] if self.entity_type else []
        return [*entity_type, "--encoding", self.encoding]


def _splits(pattern: str, train: str, dev: str, test: str) -> tuple[str, str, str]:
    return pattern.format(train), pattern.format(dev), pattern.format(test)


_NCBI = _splits("corpora/ncbi-disease/NCBI{}set_corpus.txt", "train", "develop", "test")
_CDR = _splits("corpora/bc5cdr/CDR_{}Set.PubTator.txt", "Training", "Development", "Test")
_ASK = _splits("corpora/askapatient/AskAPatient.fold-0.{}.txt", "train", "validation", "test")

NCBI = Corpus("NCBI Disease", (MEDIC,), *_NCBI)
DISEASES = Corpus("BC5CDR disease", (MEDIC,), *_CDR, entity_type="Disease")
CHEMICALS = Corpus("BC5CDR chemical", MESH, *_CDR, entity_type="Chemical")
ASKAPATIENT = Corpus("AskAPatient", ("vocabularies/askapatient.tsv",), *_ASK, encoding="latin-1")
CORPORA = (NCBI, DISEASES, ASKAPATIENT)


@dataclass(frozen=True)
class Data:
    """The data folder. `data[NCBI.test]` is the path of a file in it."""

    folder: Path | None
    """None with `--offline`."""
    dev: bool = False
    """Whether development sets are scored in place of the test sets."""

    def __getitem__(self, name: str) -> Path:
        if not (self.folder and (self.folder / name).exists()):
            raise click.ClickException(
                f"{self.folder}: has no {name}. docs/benchmarks.md says where it is from."
            )
        return self.folder / name

    def scored(self, corpus: Corpus) -> Path:
        return self[corpus.dev if self.dev else corpus.test]

    def notes(self) -> dict[str, str]:
        """The texts of the MTSamples notes, by id."""
        with gzip.open(self[MTSAMPLES]) as lines:
            return {str(note["id"]): note["text"] for note in map(json.loads, lines)}

    def ctakes3_notes(self) -> list[Path]:
        """cTAKES 3.2.2's output for 30 MTSamples notes, gzipped."""
        return sorted(self[CTAKES3_NOTES].glob("*.xmi.gz"))

    def mentions(self) -> list[str]:
        """The distinct mention texts of MedMentions, in the corpus's order."""
        path = self[MEDMENTIONS_DEV if self.dev else MEDMENTIONS_TEST]
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            rows = (line.split("\t") for line in lines)
            return list(dict.fromkeys(row[3] for row in rows if len(row) > 3))
