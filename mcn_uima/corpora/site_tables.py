"""Readers for a site's tables: its overrides, and its abbreviations with their expansions."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from mcn_uima.corpora.labelled import bare_id, look_up
from mcn_uima.corpora.table import UNDECIDED, TableRow, find_label_table, read_label_rows
from mcn_uima.errors import McnError
from mcn_uima.files.cells import is_placeholder, none_known, visible
from mcn_uima.files.tables import Table, find_columns
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import (
    KEEP,
    Case,
    Expansion,
    Override,
    Overrides,
    SiteTables,
    case_of,
)
from mcn_uima.messages import line_numbers
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Candidate, Concept, Link, is_cui
from mcn_uima.settings import File
from mcn_uima.text.terms import key
from mcn_uima.uima.ctakes import CUILESS, likely_tuis

log = logging.getLogger(__name__)

KEYWORDS = (CUILESS.id, KEEP, UNDECIDED)
"""What a row may have in place of a concept's id."""
_OCCURRENCE_KEY = re.compile(r"note-[0-9a-f]{16}:[0-9]+-[0-9]+")
_LINES_NAMED = 20
_UNKNOWN = "the id is not in the model's vocabulary, or belongs to several of its concepts"
_DELETED = "UMLS has deleted the CUI, with no synonymous successor"
_ABBREVIATION_HEADINGS = {
    "short": ("abbreviation", "abbrev", "abbr", "acronym", "short", "shortform", "sf"),
    "long": (
        *("expansion", "long", "longform", "lf", "meaning", "definition", "fullform", "sense"),
        "description",
    ),
    "frequency": ("frequency", "freq", "count", "share", "percent", "percentage", "probability"),
}
_LEAST_SHARE = 0.001
"""A sense that is listed can occur, even if its frequency is 0."""


class OverrideRow(NamedTuple):
    """A valid row of a table of overrides."""

    row: TableRow
    case: Case
    answer: str
    """One of `KEYWORDS`, or a concept's id."""
    concept: Concept | None
    """The model's concept. None for a keyword, and for an id that only the producer knows."""


def read_site_tables(
    abbreviations: File | None, overrides: Sequence[File], concepts: ConceptTable
) -> SiteTables:
    """Read the files of `--abbreviations` and `--overrides`."""
    expansions = {} if abbreviations is None else read_abbreviations(Path(abbreviations))
    return SiteTables(expansions, read_overrides(list(map(Path, overrides)), concepts))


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


def read_abbreviations(path: Path) -> dict[str, tuple[Expansion, ...]]:
    """Read the senses of each abbreviation. Several rows may give it several."""
    file = TextFile((path,), is_streamed=False)
    rows: dict[str, list[_AbbreviationRow]] = {}
    with file.named_in_errors():
        for row in _abbreviation_rows(file):
            if not row.short or is_placeholder(row.long) or row.long == "NA":
                raise McnError(
                    f"line {row.line}: needs both an abbreviation and its expansion. A cell such "
                    "as #N/A or TBD counts as empty."
                )
            if re.search("[;|]", row.long):
                log.warning(
                    "%s: line %s: is read as one sense. Give each sense a row.", path, row.line
                )
            rows.setdefault(row.short, []).append(row)
        return {short: _expansions(its_rows) for short, its_rows in rows.items()}


class _AbbreviationRow(NamedTuple):
    line: int
    short: str
    long: str
    frequency: str


def _expansions(rows: Sequence[_AbbreviationRow]) -> tuple[Expansion, ...]:
    """The senses of one abbreviation, the commonest first. Repeated rows' frequencies add up."""
    by_key: dict[str, list[_AbbreviationRow]] = {}
    for row in rows:
        by_key.setdefault(key(row.long), []).append(row)
    frequencies = {same[0].long: 1.0 for same in by_key.values()}
    if len(by_key) > 1 and any(row.frequency for row in rows):
        frequencies = {same[0].long: sum(map(_frequency, same)) for same in by_key.values()}
        cells = [row.frequency for row in rows]
        unclear = [row for row in rows if re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", row.frequency)]
        if unclear and any(cell.isdecimal() and int(cell) > 1 for cell in cells):
            raise McnError(
                f"line {unclear[0].line}: the dot in its frequency may separate thousands or "
                "decimals. Write a count without a separator."
            )
    total = sum(frequencies.values()) or 1
    senses = (Expansion(long, max(f / total, _LEAST_SHARE)) for long, f in frequencies.items())
    return tuple(sorted(senses, key=lambda sense: (-sense.share, sense.text)))


def _frequency(row: _AbbreviationRow) -> float:
    """Parse a count, a share or a percentage, as a spreadsheet writes it: 1,204 or 0,25 or 25%."""
    number = row.frequency.removesuffix("%").strip()
    if re.fullmatch(r"[1-9][0-9]{0,2}(?:[, ][0-9]{3})+", number):
        number = re.sub("[, ]", "", number)
    if not re.fullmatch(r"[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?", number):
        raise McnError(
            f"line {row.line}: needs a frequency that is a number. Give one for each sense of an "
            "abbreviation, or for none."
        )
    return float(number.replace(",", ".")) / (100 if row.frequency.endswith("%") else 1)


def _abbreviation_rows(file: TextFile) -> Iterator[_AbbreviationRow]:
    columns: dict[str, int] | None
    columns_of = partial(find_columns, accepted=_ABBREVIATION_HEADINGS)
    if table := Table.find(file, lambda headings: {"short", "long"} <= set(columns_of(headings))):
        columns = columns_of(table.headings)
        long, known = table.headings[columns["long"]], _ABBREVIATION_HEADINGS["long"]
        numbered = (name for name in table.headings if name[-1:].isdigit())
        if table.headings.count(long) > 1 or any(n.rstrip("0123456789") in known for n in numbered):
            raise McnError("has several columns of expansions. Give each sense a row of its own.")
    else:
        first = next(filter(str.strip, file.head), "\t")
        if not (separator := next((s for s in "\t;|," if s in first), None)):
            raise McnError("needs a header with `abbreviation` and `expansion`.")
        table, columns = Table(file, separator, list(_ABBREVIATION_HEADINGS)), None
    for number, cells in table.rows(columns):
        row = _AbbreviationRow(
            number, *(visible(cells.get(name, "")) for name in _ABBREVIATION_HEADINGS)
        )
        if not table.line and len(row.short) > len(row.long) > 0:
            raise McnError(f"line {number}: the abbreviation comes first, or add a header.")
        if not table.line and row.frequency:
            _frequency(row)  # otherwise an unquoted separator has cut the expansion
        yield row
