"""Models of real vocabularies, and real cTAKES output. They are made once, and kept."""

import gzip
import json
import os
import shutil
from dataclasses import replace
from itertools import islice
from pathlib import Path

from benchmarking.bench import Bench, run
from mcn_uima.model.manifest import MANIFEST, Manifest

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
NOTES = 300

_CLINICAL = "open-clinical.tsv.gz"
_MILLION = ("mesh-descriptors.tsv.gz", "mesh-supplement.tsv.gz", "medic-2012.tsv", _CLINICAL)


def clinical(bench: Bench) -> Path:
    return _built(bench, "open-clinical", MINILM, _data(bench) / "vocabularies" / _CLINICAL)


def million(bench: Bench) -> Path:
    files = (_data(bench) / "vocabularies" / name for name in _MILLION)
    return _built(bench, "million", MINILM, *files)


def clinical_part(bench: Bench) -> Path:
    """With the large encoder: the concepts of open-clinical that cTAKES found in the notes."""
    if not (vocabulary := bench.work / "found.tsv").exists():
        found = {
            part[:8]
            for path in ctakes_output(bench).glob("*.xmi")
            for part in path.read_text("utf-8").split(' cui="')[1:]
        }
        with gzip.open(_data(bench) / "vocabularies" / _CLINICAL, "rt", encoding="utf-8") as file:
            lines = [next(file), *(line for line in file if line[:8] in found)]
        vocabulary.write_text("".join(lines), "utf-8")
    return _built(bench, "found", bench.encoder, vocabulary)


def without_ranker(model: Path) -> Path:
    """The same embeddings, scored by their cosines alone as a peer scores them."""
    if not (copy := model.with_name(f"{model.name}-plain")).exists():
        shutil.copytree(model, copy, copy_function=os.link, ignore=shutil.ignore_patterns(MANIFEST))
        replace(Manifest.read(model), weights={}, slope=None, calibrated_temperature=None).write(
            copy
        )
    return copy


def ctakes_output(bench: Bench) -> Path:
    """cTAKES's output for evenly spread MTSamples notes, with open-clinical as its dictionary."""
    if not (output := bench.work / "ctakes").exists():
        (texts := bench.fresh("texts")).mkdir()
        with gzip.open(_data(bench) / "corpora/mtsamples/notes.jsonl.gz", "rb") as file:
            notes = list(map(json.loads, file))
        count = bench.scaled(NOTES)
        for note in islice(notes[:: max(len(notes) // count, 1)], count):
            (texts / f"{note['id']}.txt").write_text(note["text"], "utf-8")
        script, partial = Path(__file__).parents[1] / "ctakes", bench.fresh("partial")
        run(script, texts, "-o", partial, "--model", clinical(bench))
        partial.rename(output)
    return output


def _built(bench: Bench, name: str, encoder: str, *vocabularies: Path) -> Path:
    if not (model := bench.work / name).exists():
        bench.command("build", *vocabularies, "--encoder", encoder, "-o", model)
    return model


def _data(bench: Bench) -> Path:
    assert bench.data
    return bench.data
