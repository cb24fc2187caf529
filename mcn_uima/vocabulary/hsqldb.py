"""Reads the cTAKES fast dictionary, which is an HSQLDB database saved as a `.script` file."""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.bsv import ctakes_cui, ctakes_tui
from mcn_uima.vocabulary.filters import RowFilter
from mcn_uima.vocabulary.merge import Entry

log = logging.getLogger(__name__)

_TERMS = "CUI_TERMS"
_TABLE = r'(?:PUBLIC\.)?"?([^\s"(]+)"?'
_CREATE = re.compile(rf"CREATE (?:(\w+) )?TABLE {_TABLE} ?\((.*)\);?")
_VALUE = re.compile(r"'(?:[^']|'')*+'|[^\s,()']+")
_INSERT = re.compile(
    rf"INSERT INTO {_TABLE} VALUES ?\(((?:{_VALUE.pattern})(?:, ?(?:{_VALUE.pattern}))*+)\);?"
)
_STATEMENT = re.compile(r"(SET|CREATE|ALTER|GRANT|COMMENT) |--|/\*|COMMIT|$")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


def is_hsqldb(name: str, head: list[str]) -> bool:
    starts = ("SET DATABASE ", "CREATE MEMORY TABLE ", "INSERT INTO ")
    return name.endswith(".script") or any(line.startswith(starts) for line in head)


def read_hsqldb(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    # The columns of each table that has CUIs. A table of codes is named after its source.
    tables = {_TERMS: ["CUI", "RINDEX", "TCOUNT", "TEXT", "RWORD"]}
    ignored, with_rows, number = set(), set(), 1
    for number, line in enumerate(map(str.strip, lines), 1):
        if insert := _INSERT.fullmatch(line):
            table, values = insert[1], _VALUE.findall(insert[2])
            if table not in ignored:
                columns = tables.setdefault(table, ["CUI", table])
                if len(values) != len(columns):
                    raise McnError(f"line {number}: a row of {table} needs {len(columns)} values.")
                with_rows.add(table)
                row_filter.read += 1
                yield from _entries(
                    table, dict(zip(columns, values, strict=True)), number, row_filter
                )
        elif create := _CREATE.fullmatch(line):
            storage, table = create[1], create[2]
            columns = re.findall(r'(?:^|,) ?"?([^\s",()]+)"? [A-Z]', create[3])
            if "CUI" in columns and ("TEXT" in columns if table == _TERMS else len(columns) == 2):
                if storage == "TEXT":
                    raise McnError(f"line {number}: {table} is a TEXT table, kept in another file.")
                if storage == "CACHED":
                    raise McnError(
                        f"line {number}: {table} is a CACHED table, whose rows are not in the "
                        f"script. In a copy, run SET TABLE {table} TYPE MEMORY and SHUTDOWN."
                    )
                tables[table] = columns
            else:
                ignored.add(table)
        elif line == "SET SCHEMA SYSTEM_LOBS":
            ignored.add("BLOCKS")  # HSQLDB's own
        elif not _STATEMENT.match(line):
            raise McnError(f"line {number}: is cut off, or is not a statement that HSQLDB writes.")
    if _TERMS not in with_rows:
        raise McnError(
            f"line {number}: ends with no row of {_TERMS}(CUI, ..., TEXT, ...), so it is cut off "
            "or is not a cTAKES fast dictionary."
        )
    if empty := sorted(tables.keys() - with_rows):
        log.warning("%s: has no rows in %s. Is it cut off?", file, ", ".join(empty))


def _entries(
    table: str, row: dict[str, str], number: int, row_filter: RowFilter
) -> Iterator[Entry]:
    cui = ctakes_cui(_text(row.pop("CUI")))
    literal = row["TEXT"] if table == _TERMS else row.popitem()[1]
    value = _text(literal)
    is_fraction = re.fullmatch(r"-?[0-9.]+E-?[0-9]+", literal) is not None
    if not row_filter.keeps(
        (cui is None, "whose number is not a CUI"),
        (not value.strip(), "empty"),
        # Stored as a number, the ICD-9 code 250.10 has become 250.1, which is another code.
        (is_fraction, "with a code stored as a fraction"),
    ):
        return
    assert cui is not None
    if table == _TERMS:
        yield Entry(cui, (value,))
    elif table == "PREFTERM":
        yield Entry(cui, preferred=value)
    elif table == "TUI":
        yield Entry(cui, tuis=ctakes_tui(value, number))
    else:
        yield Entry(cui, codes=((table, value),))


def _text(literal: str) -> str:
    if not literal.startswith("'"):
        return "" if literal == "NULL" else literal
    return _ESCAPES.sub(_unescape, literal[1:-1].replace("''", "'"))


def _unescape(run: re.Match[str]) -> str:
    """Decode a run of escapes together, since a character may take two UTF-16 units."""
    return bytes.fromhex(run[0].replace("\\u", "")).decode("utf-16-be", "replace")
