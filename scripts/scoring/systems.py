"""Runs cTAKES and mcn-uima on a set, by their commands and at their defaults."""

import json
import logging
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from shutil import rmtree
from typing import Any

from mcn_uima import McnError, Normalizer
from mcn_uima.corpora.labelled import LabelledMention
from mcn_uima.uima.ctakes import CUILESS
from scoring.sets import GoldSet

log = logging.getLogger("mcn_uima.scoreboard")

_CTAKES = Path(__file__).resolve().parents[1] / "ctakes"
_MCN_UIMA = (sys.executable, "-m", "mcn_uima")


@dataclass(frozen=True)
class Systems:
    """Both systems, with a work folder that keeps the models and cTAKES's output between runs."""

    work: Path
    encoder: str

    def model(self, gold_set: GoldSet) -> Path:
        vocabulary = gold_set.vocabulary.name.partition(".")[0]
        folder = self.work / "models" / re.sub(r"\W+", "-", self.encoder) / vocabulary
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            _run(*_MCN_UIMA, "build", gold_set.vocabulary, "--encoder", self.encoder, "-o", folder)
        return folder

    def fitted_model(self, gold_set: GoldSet, training: Path) -> Path:
        built = self.model(gold_set)
        if not (folder := built.with_name(f"{built.name}-fitted")).exists():
            _run(*_MCN_UIMA, "train", training, "--fit-only", "--model", built, "-o", folder)
        return folder

    def run_ctakes(self, gold_set: GoldSet, mentions: Sequence[LabelledMention]) -> Path:
        texts, partial, output = (
            self.work / gold_set.name / name for name in ("texts", "ctakes.partial", "ctakes")
        )
        if not output.exists():
            for folder in (texts, partial):
                rmtree(folder, ignore_errors=True)
            texts.mkdir(parents=True)
            for document, text in {m.document: m.mention.document for m in mentions}.items():
                name = Path(document or "").name.partition(".")[0]
                (texts / f"{name}.txt").write_bytes((text or "").encode())
            _run(_CTAKES, texts, "-o", partial, "--model", self.model(gold_set))
            partial.rename(output)
        return output

    def run_ours(self, model: Path, ctakes: Path, name: str) -> Path:
        rmtree(output := ctakes.with_name(name), ignore_errors=True)
        _run(*_MCN_UIMA, "annotate", ctakes, "-o", output, "--model", model)
        return output

    def compare(self, gold_set: GoldSet, before: Path, after: Path) -> dict[str, Any]:
        arguments: list[str | Path] = [
            before,
            after,
            "--gold",
            gold_set.gold,
            "--json",
            "--with-text",
        ]
        if gold_set.layer:
            arguments += ["--gold-mention-type", gold_set.layer[0]]
            arguments += ["--gold-concept-feature", gold_set.layer[1]]
        result: dict[str, Any] = json.loads(_run(*_MCN_UIMA, "compare", *arguments, "--top", "100"))
        gold = result["gold"]
        if result["not_compared"] or gold["not_scored"] or gold["unmatched_gold_documents"]:
            raise McnError(f"{gold_set.name}: not every document was scored. Delete {before}.")
        return result

    def link_gold_spans(
        self, gold_set: GoldSet, mentions: Sequence[LabelledMention]
    ) -> dict[str, int]:
        """Counts for linking the gold's own mentions, with no producer. A tie is no sole link."""
        labelled = [mention for mention in mentions if mention.ids]
        links = Normalizer(self.model(gold_set)).link(mention.mention for mention in labelled)
        rights = [
            not set(link.concept.ids).isdisjoint(mention.ids)
            for mention, link in zip(labelled, links, strict=True)
            if link.concept and not link.tied
        ]
        return {
            "mentions": len(labelled),
            "with_concept": sum(mention.ids != (CUILESS.id,) for mention in labelled),
            "ties": sum(bool(link.concept and link.tied) for link in links),
            "sole_links": len(rights),
            "right": sum(rights),
        }


def _run(*command: str | Path) -> str:
    log.info("Running %s", shlex.join(map(str, command)))
    process = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8")
    if process.returncode:
        raise McnError(f"That command ended with status {process.returncode}.")
    return process.stdout
