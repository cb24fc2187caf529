"""Reader for brat's stand-off format: `note.ann`, beside `note.txt`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from mcn_uima.corpora.labelled import LabelledMention, gold_ids
from mcn_uima.corpora.standoff import SpanLabel, locate_labels, parse_spans
from mcn_uima.errors import McnError
from mcn_uima.files.documents import unzipped_name
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_cui
from mcn_uima.uima.ctakes import CUILESS

_ENTITY = re.compile(
    r"(?P<id>T[0-9]+)\s+(?P<type>\S+) (?P<spans>[0-9]+ [0-9]+(?:;[0-9]+ [0-9]+)*)\s+(?P<text>.+)"
)
_NORMALIZATION = re.compile(r"N[0-9]+\s+\S+ (?P<target>[A-Z][0-9]+) (?P<reference>\S+)(?:\s.*)?")
_COMMENT = re.compile(r"#[0-9]*\s+\S+ (?P<target>T[0-9]+)\s+(?P<text>.*)")
_EVENT = re.compile(r"(?P<id>E[0-9]+)\s+\S+:(?P<trigger>T[0-9]+)(?:\s.*)?")
_OTHER = re.compile(r"(?:[RAM][0-9]+|\*|#\S*)(?:\s.*)?")


def is_brat(head: list[str]) -> bool:
    return any("\t" in line and _ENTITY.fullmatch(line.strip()) for line in head)


def read_brat(file: TextFile, read_note: Callable[[str, Path], str]) -> Iterator[LabelledMention]:
    """Read the mentions of one `.ann` file."""
    if labels := _read_labels(file):
        note_path = unzipped_name(file.parts[0]).with_suffix(".txt")
        note = read_note(note_path.name, file.parts[0])
        yield from locate_labels(labels, str(file), str(note_path), note)


def _read_labels(file: TextFile) -> list[SpanLabel]:
    entities: dict[str, SpanLabel] = {}
    triggers: dict[str, str] = {}
    normalizations: list[tuple[int, str, str]] = []
    commented_ids: dict[str, tuple[str, ...]] = {}
    for number, line in enumerate(map(str.strip, file.lines()), 1):
        if match := _ENTITY.fullmatch(line):
            if match["id"] in entities:
                raise McnError(f"line {number}: defines {match['id']} a second time.")
            spans = parse_spans(match["spans"])
            label = SpanLabel(f"line {number}", spans, match["type"], (), match["text"])
            entities[match["id"]] = label
        elif match := _NORMALIZATION.fullmatch(line):
            normalizations.append((number, match["target"], _concept_id(match["reference"])))
        elif match := _EVENT.fullmatch(line):
            triggers[match["id"]] = match["trigger"]
        elif match := _COMMENT.fullmatch(line):
            # Without a normalization database, annotators type the CUI as a comment.
            if all(map(_is_cui_or_cuiless, ids := gold_ids(match["text"]))):
                commented_ids[match["target"]] = ids
        elif line and not _OTHER.fullmatch(line):
            raise McnError(
                f"line {number}: is not a brat annotation, such as `T1<tab>Disease 0 5<tab>fever` "
                "or `N1<tab>Reference T1 UMLS:C0015967`."
            )

    references = defaultdict(list)
    for number, target, concept_id in normalizations:
        if (entity := triggers.get(target, target)) not in entities:
            raise McnError(f"line {number}: refers to {target}, which the file does not define.")
        references[entity].append(concept_id)
    return [
        label._replace(ids=gold_ids(*references[entity]) or commented_ids.get(entity, ()))
        for entity, label in entities.items()
    ]


def _concept_id(reference: str) -> str:
    """The id in brat's `DATABASE:id`. The database is dropped where the id is clear without it."""
    concept_id = reference.partition(":")[2]
    is_clear = ":" in concept_id or any(map(_is_cui_or_cuiless, gold_ids(concept_id)))
    return concept_id if is_clear else reference


def _is_cui_or_cuiless(concept_id: str) -> bool:
    return is_cui(concept_id.upper()) or concept_id == CUILESS.id
