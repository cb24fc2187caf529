"""How many of cTAKES's false hits a run flags, on model-labelled mentions.

false-hits.tsv lists the mentions that were labelled false or unsure. The others count as true.
"""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lxml import etree

from benchmarking.bench import Bench
from benchmarking.tables import Tables, percent_of, table
from mcn_uima import Normalizer

_KINDS = {"unit_of_measure", "title", "fragment", "everyday_word", "acronym"}
"""The values of `Link.conflict` which say that a text is no medical term."""


def measure(bench: Bench) -> Tables:
    notes = {
        path.name.partition(".")[0]: gzip.decompress(path.read_bytes())
        for path in bench.data.ctakes3_notes()
    }
    model = bench.built(_write_dictionary(notes.values(), bench.scratch / "dictionary.csv"))
    with Path(__file__).with_name("false-hits.tsv").open(encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t")
        labels = {(row["note"], row["xmi_id"]): row["model_label"] for row in rows}

    normalizer, outcomes = Normalizer(model, device=bench.device, nested="keep"), []
    for name in list(notes)[0 if bench.data.dev else 1 :: 2]:
        for result in normalizer.annotate_xmi(notes[name]).results:
            if (label := labels.get((name, result.id))) != "unsure":
                is_flagged = bool(result.link and result.link.conflict in _KINDS)
                outcomes.append((label == "false", is_flagged))
    false, flagged = map(sum, zip(*outcomes, strict=True))
    found = outcomes.count((True, True))
    header = ["Mentions", "False hits", "Flagged", "False hits found", "Flagged that are false"]
    shares = percent_of(found, false), percent_of(found, flagged)
    return {"false-hits": table(header, [[len(outcomes), false, flagged, *shares]])}


def _write_dictionary(notes: Iterable[bytes], path: Path) -> Path:
    """A stand-in for cTAKES's dictionary: each CUI in its output, with the texts that have it."""
    tuis = defaultdict[tuple[str, str], set[str]](set)
    for root in map(etree.fromstring, notes):
        by_id = {element.get("{http://www.omg.org/XMI}id"): element.attrib for element in root}
        for mention in root.iterfind("*[@ontologyConceptArr]"):
            note = by_id[mention.get("sofa")]["sofaString"]
            text = note[int(mention.attrib["begin"]) : int(mention.attrib["end"])]
            for concept in (by_id[id_] for id_ in mention.attrib["ontologyConceptArr"].split()):
                if "cui" in concept:
                    tuis[concept["cui"], " ".join(text.lower().split())].add(concept["tui"])
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([*key, "|".join(sorted(tuis[key]))] for key in sorted(tuis))
        csv.writer(file).writerows([["cui", "name", "tuis"], *rows])
    return path
