"""A mention's rows in NOTE_NLP."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from mcn_uima.export.omop.athena import Code, Mapped, code_of
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.tables.rows import TEXT, Row
from mcn_uima.text import squeeze

SYSTEM = "mcn-uima"

_DENIALS = ("negated", "uncertain", "conditional", "generic")
_PLAIN = str.maketrans(";=", "  ")


class NoteNlp(NamedTuple):
    note_nlp_id: int
    note_id: int
    section_concept_id: None
    snippet: None
    offset: str
    lexical_variant: str
    note_nlp_concept_id: int
    note_nlp_source_concept_id: int
    nlp_system: str
    nlp_date: date
    nlp_datetime: None
    term_exists: str
    term_temporal: str | None
    term_modifiers: str


def concept_of(row: Row) -> tuple[str | None, list[Code]]:
    """The mention's one concept, and its codes. Of a producer's several, none is chosen."""
    id_, codes = row["concept_id"], row["codes"]
    if row["outcome"] in (Outcome.KEPT, Outcome.NOT_COVERED) and len(row["concepts_before"]) == 1:
        [id_], codes = row["concepts_before"], row["codes_before"]
    return id_, [*(code_of(**code) for code in codes), code_of("", id_)] if id_ else []


def rows_of(
    row: Row, ids: Iterator[int], note_id: int, mapped: Mapped, version: str, day: date
) -> Iterator[NoteNlp]:
    """One for each standard concept, as OMOP does with a code that maps to several."""
    denied = (
        any(row[name] for name in _DENIALS) or (row["subject"] or "patient").lower() != "patient"
    )
    for standard in mapped.standard:
        yield NoteNlp(
            note_nlp_id=next(ids),
            note_id=note_id,
            section_concept_id=None,
            snippet=None,
            offset=str(row["begin"]),
            lexical_variant=squeeze(row[TEXT])[:250],
            note_nlp_concept_id=standard,
            note_nlp_source_concept_id=mapped.source,
            nlp_system=f"{SYSTEM} {version} model {row['model_id']}"[:250],
            nlp_date=day,
            nlp_datetime=None,
            term_exists="N" if denied else "Y",
            term_temporal={True: "past", False: "present"}.get(row["history"]),
            term_modifiers=_modifiers(row),
        )


def _modifiers(row: Row) -> str:
    concept, probability = concept_of(row)[0], row["probability"]
    values = {
        **{name: None if row[name] is None else str(row[name]).lower() for name in _DENIALS},
        "subject": row["subject"],
        "concept": concept,
        "probability": f"{probability:.3f}" if row["concept_id"] else None,
        "outcome": row["outcome"],
        "class": row["mention_class"],
        "end": str(row["end"]),
        "view": None if row["view"] == "_InitialView" else row["view"],
    }
    pairs = ((name, squeeze(v.translate(_PLAIN))[:250]) for name, v in values.items() if v)
    return ";".join(f"{name}={value}" for name, value in pairs)
