"""Reader for a table of mentions and their gold ids, with or without a header."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from mcn_uima.corpora.labelled import ID, LabelledMention, digest_of, gold_ids
from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn, IsKnown, looks_like_header, none_known
from mcn_uima.files.tables import Table, find_columns, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.site_tables import KEEP
from mcn_uima.messages import counted
from mcn_uima.records import Mention, is_cui
from mcn_uima.text.windows import mention_in
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.vocabulary.usagi import UNMAPPED, approved_terms

log = logging.getLogger(__name__)

UNDECIDED = "undecided"
"""The word that a row has in place of an id, to withdraw an override."""
# Of several in a header, the earliest here is read: beside `cui`, `id` is mostly the row's own.
_HEADINGS = {
    "mention": (
        "mention",
        "mentiontext",
        "coveredtext",
        "phrase",
        "term",
        "entity",
        "span",
        "text",
        "name",
    ),
    "id": (
        "goldid",
        "goldcui",
        "gold",
        "cui",
        "cuis",
        "umlscui",
        "conceptid",
        "code",
        "label",
        "concept",
        "id",
    ),
    "document": ("document", "documentid", "doc", "docid", "noteid", "pmid", "file"),
    "class": ("mentionclass", "semanticclass", "class", "entitytype", "type"),
    "context": ("context", "sentence", "snippet", "passage", "window"),
    "begin": ("begin", "start", "startoffset", "spanstart"),
    "end": ("end", "endoffset", "spanend"),
    # The other columns of the review page's file.
    "concept name": ("conceptname",),
    "occurrence": ("occurrencekey",),
    "producer ids": ("producerids",),
    "unchecked": ("idunchecked",),
    "reviewer": ("reviewer",),
    "decided at": ("decidedat",),
    "replaces": ("replaces",),
    "seen": ("seendecisions",),
}
_OF_OVERRIDES = {"mention": ("text",), "id": ("id",), "class": ("class",)}
OVERRIDE_HEADINGS = {
    column: (*_OF_OVERRIDES.get(column, ()), *known) for column, known in _HEADINGS.items()
}
"""The headings of a table of overrides, whose documented ones win over any other."""
_KEYWORDS = {heading(word): word for word in (KEEP, UNDECIDED)}
_SAMPLED_ROWS = 100
# Without a header, by which columns hold ids.
_LAYOUTS: dict[tuple[bool, ...], list[str]] = {
    (True, False, False): ["id", "name", "mention"],
    (True, False, True): ["document", "mention", "id"],
    (True, False): ["id", "mention"],
    (False, True): ["mention", "id"],
}


class TableRow(NamedTuple):
    """A row of a table: its cells, by the keys of `_HEADINGS`, and the mention that they give."""

    line: int
    cells: dict[str, str]
    labelled: LabelledMention

    @property
    def producer_ids(self) -> tuple[str, ...]:
        return tuple(filter(None, gold_ids(self.cells.get("producer ids", ""))))


def find_label_table(file: TextFile) -> Table | None:
    """The file as a table of mentions and ids, if its header or its cells show which is which."""
    table = Table.find(file, lambda cells: {"mention", "id"} <= set(find_columns(cells, _HEADINGS)))
    return table or _without_header(file)


def read_label_table(file: TextFile, is_known: IsKnown = none_known) -> Iterator[LabelledMention]:
    """The table's mentions. An override that names no concept is not a label, and is left out."""
    for row in read_label_rows(file, is_known):
        if row.labelled.ids == (KEEP,):
            if row.producer_ids:
                yield replace(row.labelled, ids=row.producer_ids)
        elif row.labelled.ids != (UNDECIDED,):
            yield row.labelled


def read_label_rows(
    file: TextFile, is_known: IsKnown = none_known, *, as_overrides: bool = False
) -> Iterator[TableRow]:
    """Read the rows of a table of labels or, `as_overrides`, of overrides."""
    if not (table := find_label_table(file)):
        raise McnError(
            "is not XMI, PubTator, brat, Anafora, Usagi, n2c2 or ShARe, nor a table whose columns "
            "are clear. Give a table a header with `mention` and `id`."
        )
    if as_overrides:
        columns = find_columns(table.headings, OVERRIDE_HEADINGS)
    else:
        columns = _corpus_columns(table, is_known)
    if len(table.header) > len(columns) or not table.line:
        chosen = (f"{column} in column {index + 1}" for column, index in columns.items())
        log.info("%s: reading the %s.", file, ", ".join(chosen))
    digest = None if "document" in columns else digest_of(*file.lines())
    id_column = IdColumn(is_known)
    texts = {columns[name] for name in ("mention", "context") if name in columns}
    for number, row in table.rows(columns, verbatim=texts):
        if not row["mention"]:
            raise McnError(f"line {number}: has no mention.")
        # A word such as NIL stays, and is reported as an id that the vocabulary lacks.
        ids = gold_ids(*id_column.parse_many(row["id"], number, "|+;,") or [row["id"]])
        if len(ids) > 1 and is_known(row["id"]):  # one id with a separator in it, such as 46,XX
            ids = (row["id"],)
        elif len(ids) == 1 and not is_known(ids[0]):
            ids = (_KEYWORDS.get(heading(ids[0]), ids[0]),)
        document = row.get("document") or None
        begin, end = _offset(row.get("begin", "")), _offset(row.get("end", ""))
        span = (begin, end) if begin is not None and end and begin < end else None
        mention = mention_in(row.get("context"), row["mention"], row.get("class") or None, span)
        place = f"line {number}"
        labelled = LabelledMention(
            mention,
            ids,
            str(file),
            place,
            document,
            digest,
            table_span=span,
            is_text_override=row.get("occurrence") == "",
        )
        yield TableRow(number, row, labelled)


def _offset(cell: str) -> int | None:
    """A whole number, as a spreadsheet or pandas may write it: 1204, 1,204 or 1204.0."""
    match = re.fullmatch(r"([0-9]{1,3}(?:[,. ][0-9]{3})+|[0-9]+)(?:[.,]00?)?", cell)
    return int(re.sub("[,. ]", "", match[1])) if match else None


def _corpus_columns(table: Table, is_known: IsKnown) -> dict[str, int]:
    """A corpus's columns. If its `id` holds the concepts, it is read as overrides are."""
    headings = table.headings
    columns = find_columns(headings, _HEADINGS)
    if "id" not in headings:
        return columns
    index = headings.index("id")
    if columns["id"] != index:
        rows = islice(table.cells(), _SAMPLED_ROWS)
        ids = [id_ for _, cells in rows for id_ in gold_ids(*cells[index : index + 1])]
        if (
            sum(id_ == CUILESS.id or is_cui(id_) or bool(is_known(id_)) for id_ in ids)
            <= len(ids) / 2
        ):
            return columns
    if "mention" in headings:
        return columns | {"id": index}
    return find_columns(headings, OVERRIDE_HEADINGS)


def _without_header(file: TextFile) -> Table | None:
    lines = [line.rstrip("\n") + "\n" for line in file.head]
    for separator in "\t,;|":
        with suppress(McnError):
            rows = [cells for _, cells in Table(file, separator, [""] * 3).cells(lines)]
            columns = [[row[i] for row in rows if any(row[i : i + 1])] for i in range(3)]
            layout = _LAYOUTS.get(tuple(_holds_ids(cells) for cells in columns if cells))
            if layout and not _starts_with_header(rows, layout.index("id")):
                return Table(file, separator, layout)
    return None


def _starts_with_header(rows: list[list[str]], id_column: int) -> bool:
    """Whether the first row is a header whose words are unknown."""
    first, *others = ("".join(row[id_column : id_column + 1]) for row in rows)
    return not _holds_ids([first]) or looks_like_header(rows[0], id_column, others)


def _holds_ids(cells: list[str]) -> bool:
    ids = [id_ for cell in cells for id_ in gold_ids(cell)]
    return sum(id_ == CUILESS.id or bool(ID.fullmatch(id_)) for id_ in ids) > len(ids) * 0.8


def read_usagi(table: Table) -> Iterator[LabelledMention]:
    """Read a Usagi export as a corpus: each approved source term is a labelled mention."""
    file, (terms, left_out) = table.file, approved_terms(table)
    for reason, count in left_out.items():
        log.warning("%s: left out, Usagi rows %s: %s.", file, reason, counted(count, "row"))
    digest = digest_of(*file.lines())
    for name, line, concepts in terms:
        ids = tuple(concept_id for concept_id in concepts if concept_id != UNMAPPED) or (
            CUILESS.id,
        )
        yield LabelledMention(Mention(name), ids, str(file), f"line {line}", digest=digest)
