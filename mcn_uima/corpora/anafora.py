"""Reader for Anafora: a folder for each note, with its text and an XML file for each annotator."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import LabelledMention, gold_ids
from mcn_uima.corpora.standoff import SpanLabel, locate_labels, parse_spans
from mcn_uima.errors import DocumentError, McnError
from mcn_uima.files.documents import open_document, read_unzipped, unzipped_name
from mcn_uima.messages import counted, listed
from mcn_uima.uima import xml

_FILE_NAME = re.compile(
    r"(?P<note>.+)\.(?P<schema>[^.]+)\.(?P<annotator>[^.]+)\.(?P<state>completed|inprogress)\.xml",
    re.IGNORECASE,
)
_SPANS = re.compile(r"[0-9]+,[0-9]+(?:;[0-9]+,[0-9]+)*")
_ADJUDICATED = "gold"
"""The annotator that Anafora names for the result of adjudication."""

# The types of the SHARP schema, which cTAKES's own examples use.
_MENTION_CLASSES = {
    "anatomical_site": "AnatomicalSiteMention",
    "disease_disorder": "DiseaseDisorderMention",
    "lab": "LabMention",
    "medications/drugs": "MedicationMention",
    "procedure": "ProcedureMention",
    "sign_symptom": "SignSymptomMention",
}


class _AnnotationFile(NamedTuple):
    path: Path
    note: str
    annotator: str
    is_finished: bool
    """False for work in progress, and for the working file of an adjudication."""


def is_anafora(path: Path) -> bool:
    """Whether an XML file is Anafora's, by its root element."""
    try:
        with open_document(path) as file:
            return xml.root_tag(iter(lambda: file.read(4096), b"")) == "data"
    except DocumentError:
        return False  # the XMI reader reports it


class AnaforaReader:
    """Reads one annotator's labels for each note."""

    def __init__(self, read_note: Callable[[str, Path], str], annotator: str | None) -> None:
        self._read_note, self._annotator = read_note, annotator
        self._files: dict[Path, list[_AnnotationFile]] = {}
        self._left_out: Counter[str] = Counter()

    def add(self, path: Path, *, named: bool) -> None:
        """A file that the user `named` is read even if it is unfinished."""
        if not (match := _FILE_NAME.fullmatch(unzipped_name(path).name)):
            raise McnError(
                f"{path}: is Anafora's XML, but is not named NOTE.SCHEMA.ANNOTATOR.completed.xml."
            )
        is_finished = named or (
            match["state"].lower() == "completed"
            and not match["schema"].lower().endswith("-adjudication")
        )
        file = _AnnotationFile(path, match["note"], match["annotator"].lower(), is_finished)
        self._files.setdefault(path.parent / file.note, []).append(file)

    def read(self) -> Iterator[LabelledMention]:
        """The mentions of all the files that were added."""
        for note_path, files in self._files.items():
            finished = [file for file in files if file.is_finished]
            self._left_out["that are unfinished"] += len(files) - len(finished)
            # Files of other schemas, such as the temporal one, hold no concepts.
            labels = {file: entities for file in finished if (entities := _read_labels(file.path))}
            annotator = self._choose_annotator(note_path, list(labels))
            seen: set[str] = set()  # a file of relations repeats the entities
            for file, entities in labels.items():
                if file.annotator != annotator:
                    self._left_out["of other annotators"] += 1
                    continue
                new = [label for entity_id, label in entities if entity_id not in seen]
                seen.update(entity_id for entity_id, _ in entities if entity_id)
                # The document is named for its folder, which has the note's name.
                document = note_path.parent if note_path.parent.name == file.note else note_path
                try:
                    note = self._read_note(file.note, file.path)
                    yield from locate_labels(new, str(file.path), str(document), note)
                except McnError as error:
                    raise McnError(f"{file.path}: {error}") from None

    def warnings(self) -> Iterator[str]:
        annotators = {file.annotator for files in self._files.values() for file in files}
        if self._annotator and self._annotator.lower() not in annotators:
            yield f"No Anafora file is by {self._annotator}. Annotators seen: {listed(annotators)}."
        for reason, count in (+self._left_out).items():
            yield f"Left out, Anafora files {reason}: {counted(count, 'file')}."

    def _choose_annotator(self, note_path: Path, files: Sequence[_AnnotationFile]) -> str:
        annotators = {file.annotator for file in files}
        if self._annotator:
            return self._annotator.lower()
        if len(annotators) > 1 and _ADJUDICATED not in annotators:
            raise McnError(
                f"{note_path}: has several annotators, {listed(annotators)}, and no adjudicated "
                f"`{_ADJUDICATED}` file. Choose one with --annotator."
            )
        return annotators.pop() if len(annotators) == 1 else _ADJUDICATED


def _read_labels(path: Path) -> list[tuple[str, SpanLabel]]:
    """Read the entities that have a place for a concept, with their ids.

    The others are attributes.
    """
    try:
        root = xml.parse(read_unzipped(path))
    except DocumentError as error:
        raise McnError(f"{path}: {error}") from None
    labels = []
    for entity in root.iterfind("annotations/entity"):
        if not (codes := entity.findall("properties/associatedCode")):
            continue
        place, span = f"line {entity.sourceline}", "".join(entity.findtext("span", "").split())
        if not _SPANS.fullmatch(span):
            raise McnError(f"{path}: {place}: its span is not `begin,end`.")
        spans = parse_spans(span)
        entity_type = entity.findtext("type", "").strip()
        mention_class = _MENTION_CLASSES.get(entity_type.lower(), entity_type or None)
        ids = gold_ids(*(code.text or "" for code in codes))
        labels.append((entity.findtext("id", ""), SpanLabel(place, spans, mention_class, ids)))
    return labels
