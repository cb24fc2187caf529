"""The formats, and how each is recognised."""

import re
from collections.abc import Callable, Iterable, Iterator

from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.bsv import is_bsv, read_bsv
from mcn_uima.vocabulary.entry import Entry
from mcn_uima.vocabulary.filters import RowFilter
from mcn_uima.vocabulary.hsqldb import is_script, read_script
from mcn_uima.vocabulary.obo import is_obo, read_obo
from mcn_uima.vocabulary.omop import omop_header, read_omop
from mcn_uima.vocabulary.rrf import read_rrf, rrf_table
from mcn_uima.vocabulary.table import read_table

AUTO = "auto"

READERS: dict[str, Callable[[TextFile, Iterable[str], RowFilter], Iterator[Entry]]] = {
    "rrf": read_rrf,
    "hsqldb": read_script,
    "bsv": read_bsv,
    "obo": read_obo,
    "omop": read_omop,
    "table": read_table,
}


def recognise(file: TextFile) -> str:
    name, head = file.name, file.head()
    if name.endswith(".rrf") or rrf_table(name, head):
        return "rrf"
    if is_obo(name, head):
        return "obo"
    if is_script(name, head):
        return "hsqldb"
    if is_bsv(name, head):
        return "bsv"
    if re.match(r"[Cc]?[0-9]+ *\|[^\t]*$", next(filter(str.strip, head), "")):
        raise McnError("has numbers that may be CUIs, or not. Pass --format bsv or --format table.")
    return "omop" if omop_header(head) else "table"
