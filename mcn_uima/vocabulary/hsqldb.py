"""The cTAKES fast dictionary: the `.script` file in which HSQLDB keeps its tables."""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.bsv import ctakes_cui, ctakes_tui
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import RowFilter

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


def is_script(name: str, head: list[str]) -> bool:
    starts = ("SET DATABASE ", "CREATE MEMORY TABLE ", "INSERT INTO ")
    return name.endswith(".script") or any(line.startswith(starts) for line in head)


def read_script(file: TextFile, lines: Iterable[str], tally: RowFilter) -> Iterator[Entry]:
    # Each table that has a CUI, with its columns. A source's table is named for the source.
    tables = {_TERMS: ["CUI", "RINDEX", "TCOUNT", "TEXT", "RWORD"]}
    others, filled, number = set(), set(), 1
    for number, line in enumerate(map(str.strip, lines), 1):
        if insert := _INSERT.fullmatch(line):
            table, values = insert[1], _VALUE.findall(insert[2])
            if table not in others:
                columns = tables.setdefault(table, ["CUI", table])
                if len(values) != len(columns):
                    raise McnError(f"line {number}: a row of {table} needs {len(columns)} values.")
                filled.add(table)
                tally.read += 1
                yield from _entries(table, dict(zip(columns, values, strict=True)), number, tally)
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
                others.add(table)
        elif line == "SET SCHEMA SYSTEM_LOBS":
            others.add("BLOCKS")  # HSQLDB's own
        elif not _STATEMENT.match(line):
            raise McnError(f"line {number}: is cut off, or is not a statement that HSQLDB writes.")
    if _TERMS not in filled:
        raise McnError(
            f"line {number}: ends with no row of {_TERMS}(CUI, ..., TEXT, ...), so it is cut off "
            "or is not a cTAKES fast dictionary."
        )
    if empty := sorted(tables.keys() - filled):
        log.warning("%s: has no rows in %s. Is it cut off?", file, ", ".join(empty))


def _entries(table: str, row: dict[str, str], number: int, tally: RowFilter) -> Iterator[Entry]:
    cui = ctakes_cui(_text(row.pop("CUI")))
    literal = row["TEXT"] if table == _TERMS else row.popitem()[1]
    value = _text(literal)
    is_fraction = re.fullmatch(r"-?[0-9.]+E-?[0-9]+", literal) is not None
    if not tally.keeps(
        (cui is None, "whose number is not a CUI"),
        (not value.strip(), "empty"),
        # As a number, the ICD-9 code 250.10 has become another one, 250.1.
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
    """Each escape is a UTF-16 unit, so one character may take two."""
    return bytes.fromhex(run[0].replace("\\u", "")).decode("utf-16-be", "replace")
