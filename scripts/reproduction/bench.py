"""Where experiments find their data and keep their results."""

import json
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mcn_uima import Mention
from mcn_uima.compute.device import Device
from mcn_uima.corpora import read_corpus
from mcn_uima.corpora.gold import Gold
from mcn_uima.corpora.reading import CorpusConfig
from mcn_uima.errors import McnError
from mcn_uima.files import atomic
from mcn_uima.linking.model import Model
from mcn_uima.model.manifest import Layout, Manifest
from mcn_uima.training.build import build_model
from mcn_uima.training.settings import BuildConfig
from mcn_uima.vocabulary import Vocabulary, read_vocabulary

log = logging.getLogger("mcn_uima.reproduce")

Result = dict[str, Any]


@dataclass(frozen=True)
class Bench:
    """The experiments' data folder, work folder, encoder and device."""

    data: Path
    work: Path
    encoder: str
    device: Device

    def files(self, pattern: str) -> list[Path]:
        """One for each file name that matches."""
        matches = {path.name: path for path in sorted(self.data.rglob(pattern), reverse=True)}
        if not matches:
            raise McnError(
                f"{self.data}: has no {pattern}. docs/benchmarks.md says where it is from."
            )
        return sorted(matches.values())

    def file(self, name: str) -> Path:
        return self.files(name)[0]

    def golds(self, model: Path, *names: str, **reading: Any) -> list[Gold]:
        return read_corpus(list(map(self.file, names)), model, CorpusConfig(**reading)).golds

    def model(self, file: str, without: Collection[str] = ()) -> Path:
        """`build`'s default for this vocabulary, less some of its concepts."""
        name = file.partition(".")[0].rstrip("-*")
        if not (folder := self.work / f"{name}{'-part' if without else ''}").exists():
            kept = [c for c in read_vocabulary(self.files(file)).concepts if c.id not in without]
            build_model(
                Vocabulary(kept, ()), folder, BuildConfig(encoder=self.encoder), self.device
            )
        return folder

    def result(self, name: str, run: Callable[[], Result]) -> Result:
        """Each is computed once, so the same command continues after an interruption."""
        if not (path := self.work / f"{name}.json").exists():
            log.info("Running %s.", name)
            atomic.write_file(path, json.dumps(run(), indent=1).encode())
        return dict(json.loads(path.read_bytes()))


def without_ranker(model: Path, layout: Layout | None = None) -> Model:
    """The model scored by its cosines alone, at threshold 0, and perhaps by its other matrix."""
    manifest = replace(Manifest.read(model), weights={}, slope=None, calibrated_temperature=None)
    if layout and layout != manifest.layout:
        manifest = replace(manifest, layout=layout, matrices={layout: manifest.matrices[layout]})
    return Model(model, 0, manifest=replace(manifest, labels=0, label_contexts=0, adapted=None))


def spelt_out(golds: Sequence[Gold], model: Path) -> list[Gold]:
    """The mentions with the abbreviations expanded that their documents define."""
    expand = Model(model).expand_abbreviations
    return [
        replace(
            gold, labelled=replace(gold.labelled, mention=Mention(expand(gold.labelled.mention)))
        )
        for gold in golds
    ]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share * 100:.1f}"


def with_interval(scores: Result) -> str:
    return f"{percent(scores['accuracy'])} ({' to '.join(map(percent, scores['interval']))})"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
