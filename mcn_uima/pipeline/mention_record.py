"""The record of one mention, from which a row of the mention table is made. It holds no text."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from mcn_uima.pipeline.policy import Outcome, Result, Update
from mcn_uima.records import UMLS
from mcn_uima.uima.coding_schemes import OBO, CodingScheme, normal_code
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, MentionAnnotation


class MentionRecord(NamedTuple):
    """A mention and its link, in ids and numbers. Resume state stores the fields in this order."""

    mention_id: str
    mention_class: str | None
    view: str | None
    begin: int | None
    end: int | None
    assertion: Sequence[Any]
    """The fields of an `Assertion`."""
    before: Sequence[Sequence[str]]
    """The id, TUI, coding scheme and code of each concept that it had."""
    outcome: str
    fault: str | None
    concept: str | None = None
    """The id of the model's answer. None if it is CUI-less or a tie."""
    written: str | None = None
    """That concept's id in the document, which may be an alternate one."""
    similarity: float | None = None
    probability: float | None = None
    runners_up: Sequence[tuple[str, float, float]] = ()
    truncated: bool = False
    after: Sequence[str] = ()
    """The distinct ids of the concepts that it has in the output."""
    codes_after: Sequence[Sequence[str]] | None = None
    """Their coding schemes and codes. None where `before` and the model give them."""
    conflict: str | None = None
    lacks: str | None = None
    """What a concept that was added to a cTAKES mention lacks, if anything: "CUI" or "TUI"."""
    override: int | None = None
    """The number of the site's override that applied."""
    section: str | None = None
    found: bool = False
    assessed_by: str | None = None


def make_record(
    annotation: MentionAnnotation, result: Result, update: Update, override: int | None
) -> MentionRecord:
    """The record of a mention, once its update is decided."""
    before = annotation.existing if annotation.producers is None else annotation.producers
    fields = (
        annotation.id,
        annotation.mention.mention_class,
        annotation.view,
        annotation.begin,
        annotation.end,
        result.assertion,
        [(old.id, old.tui, old.scheme, old.code) for old in before],
        str(result.outcome),
        result.fault,
    )
    after = update.ids_after(annotation)
    last: dict[str, Any] = {
        "override": override,
        "section": result.section,
        "found": result.found,
        "assessed_by": result.assessed_by,
    }
    if not (link := result.link):
        return MentionRecord(*fields, after=after, **last)

    id_ = written_id = None
    scheme = annotation.storage.iri_scheme
    if (
        link.concept
        and update.assignments
        and len(after) == 1
        and update.outcome is not Outcome.AMBIGUOUS
    ):
        id_, written_id = link.concept.id, after[0]
        if scheme and scheme.name != UMLS:  # the document has a code, and no id of the concept
            id_ = written_id = None if link.tied else id_
    runners_up = [
        (each.concept.id, _rounded(each.similarity), _rounded(each.probability))
        for each in link.candidates
        if each.concept.id != id_
    ]
    return MentionRecord(
        *fields,
        id_,
        written_id,
        _rounded(link.similarity),
        _rounded(link.probability),
        runners_up,
        link.truncated,
        after,
        _codes_after(update, scheme) if scheme or len(after) > 1 else None,
        link.conflict,
        _lacks(update.edit) if update.edit and annotation.storage.holds_several else None,
        **last,
    )


def _codes_after(update: Update, scheme: CodingScheme | None) -> list[tuple[str, str]] | None:
    """The codes of a newly written tie, or of the concept that an IRI stands for."""
    match update.assignments:
        case [(code, concept, _)] if scheme and scheme.name not in (UMLS, OBO):
            # The IRI says which of the concept's codes in that scheme is meant.
            name, _ = normal_code(scheme.name, code)
            return [(scheme.name, code), *(c for c in concept.codes if normal_code(*c)[0] != name)]
        case [_, _, *_] if not any(each.keep for each in update.assignments):
            return [code for each in update.assignments for code in each.concept.codes]
    return None


def _lacks(edit: Edit) -> str | None:
    for _, concept, keep in edit.assignments:
        if not (keep or (concept.tuis and concept.cui) or concept is CUILESS):
            return "TUI" if concept.cui else "CUI"
    return None


def lacking_warning(lacks: Collection[str]) -> str:
    """The warning for a run whose records have these values of `lacks`."""
    return (
        f"Concepts with no {' or no '.join(sorted(lacks))} were written, since the vocabulary "
        "gives none. cTAKES's table, HTML, FHIR and i2b2 writers drop or garble such concepts. "
        "See docs/guides/ctakes.md."
    )


def _rounded(score: float) -> float:
    """Round to six decimals, several times as fast as `round(score, 6)`."""
    return round(score * 1e6) / 1e6
