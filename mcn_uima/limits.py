"""The limits on input, past which a file is refused before it can use up the memory.

docs/reference/cli.md lists them.
"""

import json
import os
from typing import Any

from mcn_uima.errors import McnError

LONGEST_LINE = 2**24
"""The most characters in a line or a cell of a text file. A cell may hold a whole note."""

DOCUMENT_MIB = 256
"""The size of a document or a corpus's file, unzipped. cTAKES writes 200 bytes for a character."""
DOCUMENT_MIB_VARIABLE = "MCN_UIMA_MAX_DOCUMENT_MIB"

LONGEST_NOTE = 2_000_000
"""The most characters of a text in which mentions are found. Its spans are linked together."""

ELEMENTS = 5_000_000
"""The elements and attributes of an XML document. Each takes up to 250 bytes once it is parsed."""
ELEMENTS_VARIABLE = "MCN_UIMA_MAX_ELEMENTS"


def most_document_bytes() -> int:
    return _setting(DOCUMENT_MIB_VARIABLE, DOCUMENT_MIB) * 2**20


def most_elements() -> int:
    return _setting(ELEMENTS_VARIABLE, ELEMENTS)


def too_large(most_bytes: int, option: str | None = None) -> str:
    """Why a file is refused, after its name. `option` is the command's own way to raise that."""
    remedy = option or f"The environment variable {DOCUMENT_MIB_VARIABLE}"
    return f"has more than {most_bytes // 2**20:,} MiB, which is the limit. {remedy} raises it."


def parse_json(text: str | bytes) -> Any:
    """Parse JSON. Values that are nested too deeply are a `ValueError`, like any other fault."""
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _setting(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal():
        raise McnError(f"{variable} must be a whole number, not {value!r}.")
    return int(value)
