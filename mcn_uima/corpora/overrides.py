"""Reader for a site's tables of overrides: links that people chose, which always win.

A row is one decision. The review page's rows also say who made them, when, and which decisions
they replace. Two rows for one case disagree if their answers differ and neither replaces the other.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import bare_id, look_up
from mcn_uima.corpora.table import UNDECIDED, TableRow, find_label_table, read_label_rows
from mcn_uima.errors import McnError
from mcn_uima.files.cells import none_known, visible
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import KEEP, Case, Disagreement, Override, Overrides, case_of
from mcn_uima.messages import counted, line_numbers
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Candidate, Concept, Link, is_cui
from mcn_uima.uima.ctakes import CUILESS, GENERAL_CLASSES, likely_tuis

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

    @property
    def is_downloaded(self) -> bool:
        return "decided at" in self.row.cells

    @property
    def is_withdrawal(self) -> bool:
        """Whether it only takes back the decisions that it replaces, and says nothing of others."""
        return self.answer == UNDECIDED and bool(self.row.cells.get("replaces"))

    def replaces(self, other: "OverrideRow") -> bool:
        """Whether its reviewer saw the other decision, and made this one in its place."""
        return self._names(other, "replaces")

    def has_seen(self, other: "OverrideRow") -> bool:
        """Whether its reviewer knew of the other decision, which has the other scope."""
        return self._names(other, "seen")

    def _names(self, other: "OverrideRow", column: str) -> bool:
        named = self.row.cells.get(column, "").split("|")
        time = other.row.cells.get("decided at", "")
        return any(f"{id_}@{time}" in named for id_ in (other.answer, *other.row.labelled.ids))


def read_overrides(paths: Sequence[Path], concepts: ConceptTable) -> Overrides:
    """Read the overrides of all the files. Where rows disagree, the last one wins."""
    by_case, disagreements = {}, []
    for case, rows in read_override_rows(paths, concepts).items():
        if not (opinions := [row for row in rows if not row.is_withdrawal]):
            continue
        last = opinions[-1]
        if last.answer != UNDECIDED:
            by_case[case] = _override(last)
        if losers := [_place(row) for row in opinions if row.answer != last.answer]:
            disagreements.append(Disagreement(_place(last), losers))
    if disagreements:
        log.warning(
            "The overrides have %s, such as %s. To settle them, load the files on the review page.",
            counted(len(disagreements), "disagreement"),
            disagreements[0],
        )
    return Overrides(by_case, disagreements)


def read_override_rows(
    paths: Sequence[Path], concepts: ConceptTable | None
) -> dict[Case, list[OverrideRow]]:
    """Each case's rows that no other replaces, in order. Ids are checked only given `concepts`."""
    rows: list[OverrideRow] = []
    for path in paths:
        file = TextFile((path,), is_streamed=False)
        with file.named_in_errors():
            rows += _without_repeats(_override_rows(file, concepts))
    return standing_rows(rows)


def standing_rows(all_rows: Iterable[OverrideRow]) -> dict[Case, list[OverrideRow]]:
    """Each case's rows that no other replaces, in order."""
    by_case: dict[Case, list[OverrideRow]] = {}
    for new in all_rows:
        rows = by_case.get(new.case, [])
        # A download may be out of date, but a row that someone wrote is meant as it stands.
        if not (new.is_downloaded and any(row.replaces(new) for row in rows)):
            by_case[new.case] = [*(row for row in rows if not new.replaces(row)), new]
    return by_case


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
        ids, case = row.labelled.ids, case_of_row(file, row)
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


def case_of_row(file: TextFile, row: TableRow) -> Case:
    """What a row applies to: its one mention, or else its text."""
    name = row.labelled.mention.mention_class
    is_from_a_run = "producer ids" in row.cells
    if name and not (is_from_a_run or likely_tuis(name) or name in GENERAL_CLASSES or "." in name):
        log.warning("%s: line %s: its class is not one of cTAKES's or CLAMP's.", file, row.line)
    text, mention_class = case_of(row.labelled.mention)
    occurrence = visible(row.cells.get("occurrence", "")).lower()
    if occurrence and not _OCCURRENCE_KEY.fullmatch(occurrence):
        raise McnError(
            f"line {row.line}: its `occurrence_key` is not as the review page wrote it. Empty the "
            "cell if the row is for every mention of its text."
        )
    return occurrence or text, mention_class


def _without_repeats(rows: Iterator[OverrideRow]) -> Iterator[OverrideRow]:
    """A file's rows. Only a download, which may be of several reviewers, can disagree in itself."""
    by_case: dict[Case, OverrideRow] = {}
    for each in rows:
        first = by_case.setdefault(each.case, each)
        if each is first or each.is_downloaded:
            yield each
        elif first.answer != each.answer:
            raise McnError(
                f"line {each.row.line}: gives a second concept to the text of line "
                f"{first.row.line}. Keep one, or put the newer in a later file."
            )


def _place(each: OverrideRow) -> tuple[str, int]:
    return each.row.labelled.file, each.row.line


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
