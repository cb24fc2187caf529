"""Measures how many of cTAKES's false hits a run flags, against model-written labels.

false-hits.tsv lists the mentions that were labelled false or unsure. The others count as true.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from context_benchmark.commands import make_model, percent
from mcn_uima import Normalizer
from mcn_uima.files.documents import open_document, read_xmi_document
from mcn_uima.linking.false_hits import KINDS, OTHER_SENSE
from mcn_uima.uima.config import AnnotationConfig

HEADER = ["Mentions", "False hits", "Flagged", "False hits found", "Flagged that are false"]
_KINDS = {*KINDS, "acronym"} - {OTHER_SENSE}
"""A rival that loses has `OTHER_SENSE`, though its text is a medical term."""


def false_hit_rows(data: Path, work: Path, encoder: str, dev: bool) -> Iterator[list[str]]:
    notes = sorted((data / "xmi/ctakes3-mtsamples").glob("*.xmi.gz"))
    _write_dictionary(notes, work / "dictionary.csv")
    model = make_model(work / "dictionary", "build", work / "dictionary.csv", "--encoder", encoder)
    with Path(__file__).with_name("false-hits.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        labels = {(row["note"], row["xmi_id"]): row["model_label"] for row in rows}
    normalizer, outcomes = Normalizer(model, nested="keep"), []
    for note in notes[0 if dev else 1 :: 2]:
        with open_document(note) as xmi:
            results = normalizer.annotate_xmi(xmi.read()).results
        for result in results:
            label = labels.get((note.name.partition(".")[0], result.id))
            if label != "unsure":
                is_flagged = bool(result.link and result.link.conflict in _KINDS)
                outcomes.append((label == "false", is_flagged))
    false, flagged = map(sum, zip(*outcomes, strict=True))
    found = outcomes.count((True, True))
    counts = (f"{count:,}" for count in (len(outcomes), false, flagged))
    yield [*counts, percent(found, false), percent(found, flagged)]


def _write_dictionary(notes: Sequence[Path], path: Path) -> None:
    """A stand-in for cTAKES's dictionary: each CUI in its output, with the texts that have it."""
    rows = defaultdict[tuple[str, str], set[str]](set)
    for note in notes:
        for annotation in read_xmi_document(note, AnnotationConfig()).mentions:
            for concept in annotation.existing:
                rows[concept.id, " ".join(annotation.mention.text.lower().split())].add(concept.tui)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["cui", "name", "tuis"])
        writer.writerows([*row, "|".join(sorted(tuis))] for row, tuis in sorted(rows.items()))
