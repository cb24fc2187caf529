"""Readers for cTAKES's dictionaries: BSV, and the fast dictionary's HSQLDB `.script` file.

A BSV row is `cui|text`, `cui|tui|text` or `cui|tui|text|preferred`.
"""

import logging
import re
from collections.abc import Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.cells import visible
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.entries import Entry, RowFilter

log = logging.getLogger(__name__)

_CUI = re.compile(r"[Cc]?0*([0-9]{1,7})")
_TUI = re.compile(r"[Tt]?([0-9]{1,3})")
_CUSTOM_ID = re.compile(r"[A-Za-z]{2,}[0-9]+|[ABD-Z][0-9]+")  # cTAKES allows other prefixes
_HEADER = re.compile(
    r"cui\|(text|term|name)|cui\|tui\|(text|term|name)(\|pref[^|]*)?", re.IGNORECASE
)
_TERMS = "CUI_TERMS"
_TABLE = r'(?:PUBLIC\.)?"?([^\s"(]+)"?'
_CREATE = re.compile(rf"CREATE (?:(\w+) )?TABLE {_TABLE} ?\((.*)\);?")
_VALUE = re.compile(r"'(?:[^']|'')*+'|[^\s,()']+")
_INSERT = re.compile(
    rf"INSERT INTO {_TABLE} VALUES ?\(((?:{_VALUE.pattern})(?:, ?(?:{_VALUE.pattern}))*+)\);?"
)
_STATEMENT = re.compile(r"(SET|CREATE|ALTER|GRANT|COMMENT) |--|/\*|COMMIT|$")
_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4})+")


def _ctakes_cui(text: str) -> str | None:
    """Parse a CUI as cTAKES does, as a number: 5, C5 and C00000005 are all C0000005."""
    match = _CUI.fullmatch(text)
    return f"C{match[1]:0>7}" if match else None


def _ctakes_tui(text: str, line: int) -> tuple[str, ...]:
    """Parse a list of TUIs as cTAKES does: 47 is T047, and 0 means unknown."""
    matches = [_TUI.fullmatch(word) for word in text.replace(",", " ").split()]
    if not all(matches):
        raise McnError(f"line {line}: {text!r} is not a TUI, such as T047 or 47.")
    return tuple(f"T{match[1]:0>3}" for match in matches if match and int(match[1]))


def is_bsv(file: TextFile) -> bool:
    """Whether a file is BSV, by its name and its first row."""
    _, row = next(_rows(file.head), (0, [""]))
    first = "|".join(row)
    if file.name.endswith(".bsv"):  # with a header that is not BSV's, it is a name table
        return not re.match(r"[^|0-9]+\|", first) or bool(_HEADER.fullmatch(first))
    # Without the extension, ask for more evidence, so that numeric local ids do not become CUIs.
    has_cui = re.match(r"C[0-9]{7,}\|(?!C[0-9]{7})|[0-9]+\|T[0-9]{3}\|", first)
    commented = any(line.startswith("//") for line in file.head)
    return bool(has_cui or (commented and len(row) > 1 and _ctakes_cui(row[0])))


def read_bsv(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read a custom dictionary."""
    # Only the whole file can tell `cui|tui` from `cui|text`, since T3 and T4 are hormones too.
    only_tuis = all(len(row) == 2 and _TUI.fullmatch(row[1]) for _, row in _rows(file.lines()))
    for number, row in _rows(lines):
        if _HEADER.fullmatch("|".join(row)):
            continue
        if len(row) < 2 or any(row[4:]):
            raise McnError(f"line {number}: needs 2 to 4 fields, as in cui|tui|text|preferred.")
        id_ = _ctakes_cui(row[0]) or row[0]
        if not _CUI.fullmatch(id_) and not _CUSTOM_ID.fullmatch(id_):
            raise McnError(f"line {number}: {id_!r} is not a CUI, such as C0015967 or 15967.")
        if len(row) == 2 and not only_tuis:
            row.insert(1, "")
        tui, text, preferred = (*row, "", "")[1:4]
        if not (tui or text or preferred):
            raise McnError(f"line {number}: has nothing but an id.")
        row_filter.read += 1
        names = tuple(filter(None, (text, preferred)))
        yield Entry(id_, names, preferred, tuis=_ctakes_tui(tui, number))
    if only_tuis and row_filter.read:
        row_filter.only_describes = True
        log.warning("%s: is read as cui|tui, and gives no names.", file)


def _rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.strip("| ") and not line.startswith(("//", "#")):
            yield number, [visible(field.strip()) for field in line.split("|")]


def is_hsqldb(file: TextFile) -> bool:
    starts = ("SET DATABASE ", "CREATE MEMORY TABLE ", "INSERT INTO ")
    return file.name.endswith(".script") or any(line.startswith(starts) for line in file.head)


def read_hsqldb(file: TextFile, lines: Iterable[str], row_filter: RowFilter) -> Iterator[Entry]:
    """Read the fast dictionary, from the statements of its script."""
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
    cui = _ctakes_cui(_text(row.pop("CUI")))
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
        yield Entry(cui, tuis=_ctakes_tui(value, number))
    else:
        yield Entry(cui, codes=((table, value),))


def _text(literal: str) -> str:
    if not literal.startswith("'"):
        return "" if literal == "NULL" else literal
    return _ESCAPES.sub(_unescape, literal[1:-1].replace("''", "'"))


def _unescape(run: re.Match[str]) -> str:
    """Decode a run of escapes together, since a character may take two UTF-16 units."""
    return bytes.fromhex(run[0].replace("\\u", "")).decode("utf-16-be", "replace")
