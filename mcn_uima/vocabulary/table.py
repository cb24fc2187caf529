"""Reads a name table: a site's own delimited file of ids and names."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn, is_placeholder, looks_like_header, visible
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.records import is_cui, is_tui
from mcn_uima.text import squeeze
from mcn_uima.uima.coding_schemes import normal_code
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter
from mcn_uima.vocabulary.unread import refuse_unread_table

log = logging.getLogger(__name__)

_HEADINGS = {
    "id": ("id", "conceptid", "code"),
    "exact_id": ("exactid",),
    "cui": ("cui",),
    "name": ("name", "conceptname", "preferredname", "term", "text"),
    "synonyms": ("synonyms", "synonym"),
    "alt_ids": ("altids", "altid", "alternateids"),
    "parents": ("parents", "parentids", "parent", "parentid"),
    "tuis": ("tuis", "tui"),
    "scheme": ("codingscheme", "codesystem", "sab"),
}
_COLUMNS = {heading: column for column, headings in _HEADINGS.items() for heading in headings}
_FALLBACK_NAME_HEADINGS = (
    "preferredterm",
    "preferredtext",
    "label",
    "display",
    "str",
    "description",
)
# The first row of a table without a header. The digit tells an id from a name or a column name.
_ID_AND_NAME = re.compile(
    r" *[^\s,;]*[0-9][^\s,;]*(?<!code)(?<!id) *([\t,;|])"
    r"(?!\W*(name|term|text|label|description)?\W*$)",
    re.IGNORECASE,
)
_NA_IS_A_VALUE = ("id", "exact_id", "name", "synonyms")
"""The columns in which NA may mean sodium, and is not R's missing value."""
_AS_WRITTEN = "To take ids as they are written, name their column `exact id`."
_PLACEHOLDER_NUMBER = re.compile(r"0+|-[0-9]+")


def is_name_table(file: TextFile) -> bool:
    """Whether a file of no other format can be read as a table. BSV can look like one."""
    if re.match(r"[Cc]?[0-9]+ *\|[^\t]*$", next(filter(str.strip, file.head), "")):
        raise McnError(
            "starts with a number that could be a CUI or a local id. Pass --format bsv or "
            "--format table, respectively."
        )
    return True


def _find_table(file: TextFile) -> Table | None:
    def accepts(headings: list[str]) -> bool:
        columns = set(_columns(headings))
        return bool(columns & {"id", "exact_id", "cui"} and columns & {"name", "synonyms"})

    if table := Table.find(file, accepts):
        return table
    head = file.head
    first = next((line for line in head if line.strip("\t,; \n")), None)
    if first is None:
        return Table(file, "\t", ["id", "name"])
    match = _ID_AND_NAME.match(first)
    if not match:
        return None
    rows = [
        [cell.strip('" \n') for cell in line.split(match[1])] for line in head[head.index(first) :]
    ]
    if looks_like_header(rows[0], 0, [row[0] for row in rows[1:]]):
        return None
    return Table(file, match[1], ["id", "name"])


def read_name_table(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry | Edge]:
    """Read a table of ids and names, with or without a header."""
    if (table := _find_table(file)) is None:
        refuse_unread_table(file)
        raise McnError(
            "has no header with the columns `id` and `name`, and its first row is not clearly an "
            "id and a name. Add that header, in place of any other. If it is not a table, pass "
            "--format."
        )
    columns = _columns(table.headings)
    _check_header(table, columns)
    unnamed_columns = [index for index, cell in enumerate(table.header) if not cell]
    lists = ("name", "synonyms", "alt_ids", "parents")
    multiline = {index for index, column in enumerate(columns) if column in lists}

    def read_column(name: str) -> Iterator[str]:
        return (row[name] for _, row in table.rows({name: columns.index(name)}))

    parser = _RowParser(file, read_column, has_parents="parents" in columns)
    for number, cells in table.cells(lines, multiline):
        pairs = zip(columns, map(visible, cells), strict=False)
        row = {column: cell for column, cell in pairs if not _is_missing(column, cell)}
        # Concatenated tables may repeat their header in other words.
        may_be_header = heading(row.get("cui") or row.get("id", "")) in _COLUMNS
        if may_be_header and _columns(list(map(heading, cells))) == columns:
            continue
        row_filter.read += 1
        row_filter.dropped["cells under no heading"] += sum(
            any(cells[i : i + 1]) for i in unnamed_columns
        )
        yield parser.entry(row, number)
    parser.warn_of_words_as_ids()
    yield from parser.edges()


def _is_missing(column: str, cell: str) -> bool:
    if cell == "NA":
        return column not in _NA_IS_A_VALUE
    # "Unknown" and "TBD" (tick-borne disease) are real names.
    return column not in ("name", "exact_id") and is_placeholder(cell)


def _columns(headings: list[str]) -> list[str]:
    """The column under each heading, or "". A column's main heading wins over its others."""
    displaced = {h for main, *others in _HEADINGS.values() if main in headings for h in others}
    columns = ["" if heading in displaced else _COLUMNS.get(heading, "") for heading in headings]
    fallbacks = [heading for heading in _FALLBACK_NAME_HEADINGS if heading in headings]
    if fallbacks and "name" not in columns:
        columns[headings.index(fallbacks[0])] = "name"
    return columns


def _check_header(table: Table, columns: list[str]) -> None:
    for column in _HEADINGS:
        if columns.count(column) > 1:
            raise McnError(f"line {table.line}: several columns could be `{column}`. Rename one.")
    if "id" in columns and "exact_id" in columns:
        raise McnError(f"line {table.line}: has both `id` and `exact id`. Rename one.")
    unread = [cell for cell, column in zip(table.header, columns, strict=True) if not column]
    if any(unread):
        log.warning(
            "%s: columns that are not read: %s.", table.file, ", ".join(filter(None, unread))
        )


def _listed_ids(read_column: Callable[[str], Iterable[str]], column: str) -> Iterator[str]:
    return (id_ for cell in read_column(column) for id_ in re.split("[|;, ]", cell))


class _RowParser:
    """Turns one table's rows into entries, and checks each against the rows before it."""

    def __init__(
        self, file: TextFile, read_column: Callable[[str], Iterable[str]], *, has_parents: bool
    ) -> None:
        self._file = file
        self._cuis = IdColumn()
        self._ids = IdColumn(read_cells=partial(read_column, "id"))
        self._alternate_ids = IdColumn(read_cells=partial(_listed_ids, read_column, "alt_ids"))
        self._parent_ids = IdColumn(self._is_listed, partial(_listed_ids, read_column, "parents"))
        self._has_parents = has_parents
        self._concept_ids: dict[str, str] = {}
        """In a table with parents: the concept that each of its ids means."""
        self._parent_cells: list[tuple[str, str, int]] = []
        """Each id with its cell of `parents`, and the line."""
        self._schemes: dict[str, str] = {}
        self._warned: set[str] = set()
        self._has_id_with_digit = False
        self._names_by_word: dict[str, str] = {}
        """The first name of each id that has no digit, or is a number such as 0 or -1."""
        self._first_shared_word: tuple[int, str] | None = None

    def entry(self, row: dict[str, str], number: int) -> Entry:
        cui = self._cuis.parse_one(row.get("cui", ""), number)
        try:
            local_id = row.get("exact_id") or self._ids.parse_one(row.get("id", ""), number)
        except McnError as error:
            raise McnError(f"{error} {_AS_WRITTEN}") from None
        name, synonyms = self._names(row, number)
        names = tuple(filter(None, (name, *synonyms)))
        if not (cui or local_id) or not names:
            raise McnError(
                f"line {number}: needs both an id and a name. A cell such as #N/A, or an id such "
                f"as TBD, counts as empty. {_AS_WRITTEN}"
            )
        if cui and not is_cui(cui):
            raise McnError(
                f"line {number}: {cui!r} is not a CUI, which is C and seven digits. For other "
                "ids, name the column `id`, or pass --format medcat if the file is MedCAT's."
            )
        tuis = tuple(filter(None, re.split(r"[|,; ]", row.get("tuis", "").upper())))
        for tui in tuis:
            if not is_tui(tui):
                raise McnError(f"line {number}: {tui!r} is not a TUI, which is T and three digits.")
        if cui and local_id == "NA":
            local_id = ""  # as an alias, it would merge the rows that have neither id
        alternates = self._alternate_ids.parse_many(row.get("alt_ids", ""), number)
        id_, *other_ids = filter(None, (cui, local_id, *alternates))
        self._check_word_as_id(id_, names[0], number)
        if self._has_parents:
            self._concept_ids[local_id or id_] = self._concept_ids[id_] = id_
            for alternate in alternates:
                self._concept_ids.setdefault(alternate, id_)
            self._parent_cells.append((id_, row.get("parents", ""), number))

        scheme, is_code = row.get("scheme"), local_id and not is_cui(local_id)
        if scheme and is_code and not cui:
            self._check_scheme(local_id, scheme, number)
        # A plain number is not an alias: it may be a row number, and mean another row elsewhere.
        is_alias = cui and is_code and not local_id.isdecimal()
        return Entry(
            id_,
            names,
            name,
            tuis=tuis,
            codes=((scheme, local_id),) if scheme and is_code else (),
            alternate_ids=tuple(other_ids),
            aliases=(local_id,) if is_alias else (),
            code_key=normal_code(scheme or "", local_id) if is_code and not cui else None,
        )

    def edges(self) -> Iterator[Edge]:
        """The rows' parents. They are read last, since a parent may come after its child."""
        unknown = []
        for id_, cell, number in self._parent_cells:
            parents = [cell] if self._is_listed(cell) else self._parent_ids.parse_many(cell, number)
            unknown += [(number, parent) for parent in parents if not self._is_listed(parent)]
            yield from (Edge(id_, self._concept_ids.get(parent, parent)) for parent in parents)
        if unknown:
            log.info(
                "%s: parents that are no ids of this table: %s, such as %s on line %s.",
                *(self._file, f"{len({parent for _, parent in unknown}):,}", *unknown[0][::-1]),
            )

    def _is_listed(self, id_: str) -> bool:
        return id_ in self._concept_ids

    def warn_of_words_as_ids(self) -> None:
        """Among ids with digits, a word is likely a comment that several rows happen to share."""
        if self._first_shared_word and self._has_id_with_digit:
            number, word = self._first_shared_word
            doubt = f"the id {word!r} has no digit, unlike others, and its rows become one concept"
            self._warn_once(number, doubt)

    def _names(self, row: dict[str, str], number: int) -> tuple[str, list[str]]:
        name, synonyms = row.get("name", ""), row.get("synonyms", "")
        if "|" in name:  # as MedCAT lists them
            name, _, others = name.strip("| ").partition("|")
            synonyms = f"{others}|{synonyms}"
        if "\n" in name:
            self._warn_once(number, "a name has a line break, and is read as one name")
        if ";" in synonyms and "|" not in synonyms:
            self._warn_once(number, "a synonym has a semicolon, but only `|` separates synonyms")
        return squeeze(name), list(filter(None, map(str.strip, re.split(r"[|\n]", synonyms))))

    def _check_word_as_id(self, id_: str, name: str, number: int) -> None:
        if _PLACEHOLDER_NUMBER.fullmatch(id_):
            if self._names_by_word.setdefault(id_, name) != name:
                doubt = f"the id {id_!r} may mean a missing id, and its rows become one concept"
                self._warn_once(number, doubt)
        elif any(map(str.isdigit, id_)):
            self._has_id_with_digit = True
        elif self._names_by_word.setdefault(id_, name) != name:
            if id_ == "NA":
                raise McnError(
                    f"line {number}: NA is the id of several names, so it may mean a missing id. "
                    "If it is a real id, give it a prefix, as in LAB:NA."
                )
            self._first_shared_word = self._first_shared_word or (number, id_)

    def _check_scheme(self, code: str, scheme: str, number: int) -> None:
        if (earlier := self._schemes.setdefault(code, scheme)).lower() != scheme.lower():
            raise McnError(
                f"line {number}: {code} is a code of both {earlier} and {scheme}. Give each id "
                "its scheme as a prefix."
            )

    def _warn_once(self, number: int, doubt: str) -> None:
        if doubt not in self._warned:
            self._warned.add(doubt)
            log.warning("%s: line %s: %s.", self._file, number, doubt)
