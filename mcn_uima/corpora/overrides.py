"""Reader for a site's tables of overrides: links that people chose, which always win."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import bare_id, look_up
from mcn_uima.corpora.table import UNDECIDED, TableRow, find_label_table, read_label_rows
from mcn_uima.errors import McnError
from mcn_uima.files.cells import none_known, visible
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import KEEP, Case, Override, Overrides, case_of
from mcn_uima.messages import line_numbers
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Candidate, Concept, Link, is_cui
from mcn_uima.uima.ctakes import CUILESS, likely_tuis

log = logging.getLogger(__name__)

KEYWORDS = (CUILESS.id, KEEP, UNDECIDED)
"""What a row may have in place of a concept's id."""
_OCCURRENCE_KEY = re.compile(r"note-[0-9a-f]{16}:[0-9]+-[0-9]+")
_LINES_NAMED = 20
_UNKNOWN = "the id is not in the model's vocabulary, or belongs to several of its concepts"
_DELETED = "UMLS has deleted the CUI, with no synonymous successor"


class OverrideRow(NamedTuple):
    """A valid row of a table of overrides."""

    row: TableRow
    case: Case
    answer: str
    """One of `KEYWORDS`, or a concept's id."""
    concept: Concept | None
    """The model's concept. None for a keyword, and for an id that only the producer knows."""


def read_overrides(paths: Sequence[Path], concepts: ConceptTable) -> Overrides:
    """Read the overrides of all the files. Where two files differ, the later one wins."""
    rows = read_override_rows(paths, concepts).items()
    return Overrides({case: _override(row) for case, row in rows if row.answer != UNDECIDED})


def read_override_rows(
    paths: Sequence[Path], concepts: ConceptTable | None
) -> dict[Case, OverrideRow]:
    """Read files of overrides. The last file wins, and ids are checked only given `concepts`."""
    rows: dict[Case, OverrideRow] = {}
    for path in paths:
        file = TextFile((path,), is_streamed=False)
        with file.named_in_errors():
            rows |= _without_repeats(_override_rows(file, concepts))
    return rows


def concepts_named(id_: str, concepts: ConceptTable) -> list[Concept]:
    """The concepts that an id may mean in an override, which needs exactly one."""
    named, cui = list(map(concepts.at, look_up(id_, concepts))), bare_id(id_)
    # Several ontology terms may have one possible CUI, which is then the answer itself.
    if all(cui in concept.possible_cuis for concept in named):
        named = named[:1]
    # A CUI that was merged gives its successor. Of a term's several CUIs, only this one will do.
    return [each.with_cui(each.cui or cui) if is_cui(cui) else each for each in named]


def _override_rows(file: TextFile, concepts: ConceptTable | None) -> Iterator[OverrideRow]:
    if not find_label_table(file):
        raise McnError("needs a header with `text` and `id`, and `class` if it has classes.")
    refused, unchecked = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    is_known = none_known if concepts is None else concepts.with_id
    for row in read_label_rows(file, is_known, as_overrides=True):
        ids, case = row.labelled.ids, _case(file, row)
        if len(set(map(bare_id, ids))) != 1:
            raise McnError(f"line {row.line}: needs the id of one concept, or CUI-less.")
        if concepts is None or ids[0] in KEYWORDS:
            yield OverrideRow(row, case, ids[0], None)
        elif len(named := concepts_named(ids[0], concepts)) == 1:
            yield OverrideRow(row, case, named[0].id, named[0])
        elif ids[0] in row.producer_ids:
            yield OverrideRow(row, case, ids[0], None)
        else:
            cause = _DELETED if concepts.is_deleted(bare_id(ids[0])) else _UNKNOWN
            (unchecked if row.cells.get("unchecked") else refused)[cause].append(row.line)
    if refused:
        faults = "; ".join(
            f"{line_numbers(lines, _LINES_NAMED)}: {cause}" for cause, lines in refused.items()
        )
        raise McnError(f"{faults}. Correct the id, or delete the row.")
    for cause, lines in unchecked.items():
        # The review page could not check these ids, and one slip must not void a day's work.
        log.warning("%s: %s: not used, since %s.", file, line_numbers(lines, _LINES_NAMED), cause)


def _case(file: TextFile, row: TableRow) -> Case:
    name = row.labelled.mention.mention_class
    if name and not likely_tuis(name) and "." not in name:
        log.warning("%s: line %s: its class is not one of cTAKES's or CLAMP's.", file, row.line)
    text, mention_class = case_of(row.labelled.mention)
    occurrence = visible(row.cells.get("occurrence", "")).lower()
    if occurrence and not _OCCURRENCE_KEY.fullmatch(occurrence):
        raise McnError(
            f"line {row.line}: its `occurrence_key` is not as the review page wrote it. Empty the "
            "cell if the row is for every mention of its text."
        )
    return occurrence or text, mention_class


def _without_repeats(rows: Iterator[OverrideRow]) -> dict[Case, OverrideRow]:
    by_case: dict[Case, OverrideRow] = {}
    for each in rows:
        first = by_case.setdefault(each.case, each)
        if first.answer != each.answer:
            raise McnError(
                f"line {each.row.line}: gives a second concept to the text of line "
                f"{first.row.line}. Keep one, or put the newer in a later file."
            )
    return by_case


def _override(override_row: OverrideRow) -> Override:
    row, _, answer, concept = override_row
    if concept or answer == CUILESS.id:
        return Override(_link(concept), row.labelled.file, row.line)
    producers = Concept(id=answer, name=row.cells.get("concept name") or answer)
    return Override(None, row.labelled.file, row.line, None if answer == KEEP else _link(producers))


def _link(concept: Concept | None) -> Link:
    if concept is None:
        return Link(concept=None, similarity=0.0, probability=1.0, overridden=True)
    candidates = (Candidate(concept, 1.0, 1.0),)
    return Link(
        concept=concept, similarity=1.0, probability=1.0, candidates=candidates, overridden=True
    )
