"""The rows of OMOP's NOTE_NLP table, and their output as CSV or as a script for psql."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from importlib.resources import files
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcn_uima.export.omop.athena import Code, OmopMapping
from mcn_uima.files import atomic
from mcn_uima.files.atomic import lock_output_file
from mcn_uima.files.permissions import Permissions
from mcn_uima.files.tables import csv_lines
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.mention_table import TEXT, Row, concepts_after, stated_concepts
from mcn_uima.text import squeeze
from mcn_uima.text.sections import ALLERGIES, FAMILY_HISTORY, HISTORIES, LOINC_CODES
from mcn_uima.uima.coding_schemes import normal_code
from mcn_uima.uima.ctakes import excludes_disorders, likely_tuis
from mcn_uima.uima.document import Assertion

_NLP_SYSTEM = "mcn-uima"
_WRITER = "omop"
"""The name for the temporary file. It is fixed, so an export replaces what a killed one left."""
_LONGEST_MODIFIER = 250
_REMOVE_SEPARATORS = str.maketrans(";=", "  ")
ABSENCE_FLAGS = ("negated", "uncertain", "conditional", "generic")
"""The flags with which a note does not say that the patient has the concept."""
_span = itemgetter("view", "begin", "end")
_CAUTION = {"N": 0, "Y": 1, None: 2}
"""The order of preference among mentions of one fact: a denial, and then an assessed one."""


class NoteNlpRow(NamedTuple):
    """One row of NOTE_NLP, as OMOP CDM 5.4 defines it."""

    note_nlp_id: int
    note_id: int
    section_concept_id: int | None
    snippet: None
    offset: str
    lexical_variant: str
    note_nlp_concept_id: int
    note_nlp_source_concept_id: int
    nlp_system: str
    nlp_date: date
    nlp_datetime: None
    term_exists: str | None
    term_temporal: str | None
    term_modifiers: str


def codes_to_map(row: Row) -> list[Code]:
    """The codes of the concept that a mention states. One of several is no fact, so has none."""
    match stated_concepts(row):
        case [id_], codes:
            return [*(normal_code(**code) for code in codes), normal_code("", id_)]
    return []


def section_codes(row: Row) -> list[Code]:
    """The LOINC code of a mention's section, if it has one."""
    code = LOINC_CODES.get(row.get("section") or "")
    return [("loinc", code)] if code else []


def note_nlp_rows(
    row: Row,
    ids: Iterator[int],
    note_id: int,
    mapping: OmopMapping,
    section_concept_id: int | None,
    version: str,
    day: date,
) -> Iterator[NoteNlpRow]:
    """A mention's rows: one for each standard concept that it maps to, as is OMOP's convention."""
    for standard in mapping.standard:
        yield NoteNlpRow(
            note_nlp_id=next(ids),
            note_id=note_id,
            section_concept_id=section_concept_id,
            snippet=None,
            offset=str(row["begin"]),
            lexical_variant=squeeze(row[TEXT])[:250],
            note_nlp_concept_id=standard,
            note_nlp_source_concept_id=mapping.source,
            nlp_system=f"{_NLP_SYSTEM} {version} model {row['model_id']}"[:250],
            nlp_date=day,
            nlp_datetime=None,
            term_exists=term_exists(row),
            term_temporal=term_temporal(row),
            term_modifiers=_modifiers(row),
        )


def _modifiers(row: Row) -> str:
    ids, probability, assertion = concepts_after(row).ids, row["probability"], assertion_in(row)
    stated = stated_concepts(row).ids
    flags = {name: getattr(assertion, name) for name in ABSENCE_FLAGS}
    values = {
        **{name: None if flag is None else str(flag).lower() for name, flag in flags.items()},
        "subject": assertion.subject,
        "assessed_by": row.get("assessed_by"),
        "found": "true" if row.get("found") else None,
        "concept": stated[0] if len(stated) == 1 else None,
        "concepts": _id_list(ids) if len(ids) > 1 else None,
        "probability": f"{probability:.3f}" if row["concept_id"] and len(ids) == 1 else None,
        "outcome": row["outcome"],
        "conflict": row.get("conflict"),
        "section": row.get("section"),
        "class": row["mention_class"],
        "end": str(row["end"]),
        "view": None if row["view"] == "_InitialView" else row["view"],
    }
    return ";".join(
        f"{name}={squeeze(value.translate(_REMOVE_SEPARATORS))[:_LONGEST_MODIFIER]}"
        for name, value in values.items()
        if value
    )


def _id_list(ids: list[str]) -> str:
    """The ids between commas. A list that is too long is cut after an id, and ends in "..."."""
    text = ",".join(ids)
    if len(text) <= _LONGEST_MODIFIER:
        return text
    return text[: _LONGEST_MODIFIER - len("...")].rpartition(",")[0] + ",..."


def notes_path(path: Path) -> Path:
    """The file in which a CSV export lists the notes whose earlier rows it replaces."""
    return path.with_suffix(".notes.csv")


def write_csv(
    path: Path, notes: Iterable[int], rows: Iterable[NoteNlpRow], permissions: Permissions
) -> None:
    """Write the rows and their list of notes. Wherever this stops, it leaves no mixed pair."""
    listed = notes_path(path)
    with _new_export(listed, permissions) as notes_file, _new_export(path, permissions) as file:
        file.write(csv_lines([NoteNlpRow._fields]))
        file.writelines(csv_lines([row]) for row in rows)
        atomic.flush_to_disk(file)
        notes_file.write(csv_lines([("note_id",), *zip(notes)]))
        atomic.flush_to_disk(notes_file)
        # The two cannot be renamed at once. Without a list of notes, a load deletes nothing.
        listed.unlink(missing_ok=True)


def write_sql(
    path: Path, notes: Iterable[int], rows: Iterable[NoteNlpRow], permissions: Permissions
) -> None:
    """Write a psql script. Text from notes appears only as COPY data, never in a statement."""
    *parts, end = (files(__package__) / "load.sql").read_bytes().split(b"\\.")
    with _new_export(path, permissions) as file:
        for part, data in zip(parts, (zip(notes), rows), strict=True):
            file.write(part)
            file.writelines(("\t".join(map(_copy_cell, row)) + "\n").encode() for row in data)
            file.write(b"\\.")
        file.write(end)


@contextmanager
def _new_export(path: Path, permissions: Permissions) -> Iterator[BinaryIO]:
    """Open an export for an atomic write, locked against other runs."""
    with (
        lock_output_file(path),
        atomic.writing(path),
        atomic.new_file(path, _WRITER, permissions=permissions) as file,
    ):
        yield file


def _copy_cell(value: object) -> str:
    """Escape a value for COPY. Tabs and line breaks have already been replaced by spaces."""
    return "\\N" if value is None else str(value).replace("\\", "\\\\")


def assertion_in(row: Row) -> Assertion:
    return Assertion(*(row[name] for name in Assertion._fields)).as_assessed()


def is_present(assertion: Assertion) -> bool | None:
    """Whether the patient has it. None if that was not wholly assessed."""
    is_flagged = any(getattr(assertion, name) for name in ABSENCE_FLAGS)
    if is_flagged or (assertion.subject or "patient").lower() != "patient":
        return False
    # A subject shows that the other flags were assessed too. A file may omit those that are false.
    return True if assertion.subject and assertion.negated is False else None


def term_exists(row: Row) -> str | None:
    """NOTE_NLP's `term_exists`: Y, N, or null where the note supports neither."""
    present, section = is_present(assertion_in(row)), row.get("section")
    if present is False or section == FAMILY_HISTORY:
        return "N"
    if section == ALLERGIES:
        # The patient avoids a drug that is listed there. A finding may be only a reaction to it.
        return "N" if excludes_disorders(likely_tuis(row["mention_class"])) else None
    return "Y" if present and concepts_after(row).ids else None


def term_temporal(row: Row) -> str | None:
    history = row.get("section") in HISTORIES or assertion_in(row).history
    return None if history is None else "past" if history else "present"


def by_span(rows: Iterable[Row]) -> Iterator[tuple[Row, bool]]:
    """Yield each row, and whether another row already states its fact.

    The mentions of one span state one fact at most. If they have the same concept, the most
    cautious of them stands for all. Otherwise each has the concepts of all, as one tie, unless it
    has none or the site has decided it.
    """
    for _, group in groupby(rows, itemgetter("document")):
        document, spans = list(group), defaultdict(list)
        for row in document:
            if concepts_after(row).ids and row["outcome"] != Outcome.FAULTY:
                spans[_span(row)].append(row)
        for row in document:
            own, rivals = concepts_after(row).ids, spans.get(_span(row), [])
            if not (own and len(rivals) > 1):
                yield row, False
                continue
            ids = list(dict.fromkeys(id_ for each in rivals for id_ in concepts_after(each).ids))
            if len({id_ for each in rivals for id_ in stated_concepts(each).ids}) == 1:
                most_cautious = min(rivals, key=lambda each: _CAUTION[term_exists(each)])
                yield row | {"concepts_after": ids}, row is not most_cautious
            elif row["outcome"] == Outcome.OVERRIDDEN:
                yield row, False
            else:
                yield row | {"concepts_after": ids, "concept_id": None}, False
