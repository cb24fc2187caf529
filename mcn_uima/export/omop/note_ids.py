"""Finds the OMOP `note_id` of each document.

An id is never guessed, since a wrong one would put facts in another patient's record.
"""

import re
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile

LARGEST_ID = 2**31 - 1

_EXTENSIONS = re.compile(r"(\.txt)?(\.xmi|\.xml|\.json)?(\.gz)?$", re.IGNORECASE)
_DOCUMENT_HEADINGS = ("document", "file", "filename", "path", "name")


class NoteIds:
    """Maps documents to note ids: by a site's table, a regex, or else a numeric file name."""

    def __init__(self, table: Path | None, pattern: re.Pattern[str] | None) -> None:
        self._table, self._pattern = table, pattern
        self._listed = _read_id_table(table) if table else {}

    def find(self, document: str) -> int | None:
        if self._table:
            return self._listed.get(_stem(document))
        if self._pattern is None:
            return _parse_id(_stem(document).rpartition("/")[2])
        match = self._pattern.search(document)
        return _parse_id(match[1] or "") if match else None

    def require(self, document: str) -> int:
        """Like `find`, but a document without an id is an error."""
        if (id_ := self.find(document)) is not None:
            return id_
        if self._table:
            raise McnError(f"{document}: has no note_id in {self._table}.")
        cause = "--note-id-pattern finds no" if self._pattern else "its name is not a"
        raise McnError(
            f"{document}: has no note_id, because {cause} number up to {LARGEST_ID:,}. "
            "Locate the id with --note-id-pattern, or list the ids with --note-ids."
        )


def _stem(document: str) -> str:
    return _EXTENSIONS.sub("", document.replace("\\", "/").removeprefix("./"), count=1)


def _parse_id(text: str) -> int | None:
    return int(text) if re.fullmatch(r"0*[0-9]{1,10}", text) and int(text) <= LARGEST_ID else None


def _read_id_table(path: Path) -> dict[str, int]:
    file, ids = TextFile((path,)), dict[str, int]()
    with file.named_in_errors():
        header = find_header(
            file.head(),
            lambda headings: (
                "noteid" in headings and any(n in headings for n in _DOCUMENT_HEADINGS)
            ),
        )
        if header is None:
            raise McnError("needs a header with `document` and `note_id`.")
        headings = list(map(heading, header.cells))
        name = next(name for name in _DOCUMENT_HEADINGS if name in headings)
        for number, cells in read_rows(file.lines(), header):
            row = dict(zip(headings, cells, strict=False))
            id_ = _parse_id(row.get("noteid", "").removesuffix(".0"))
            if id_ is None or not row.get(name):
                raise McnError(f"line {number}: needs a document, and a whole number as note_id.")
            if ids.setdefault(_stem(row[name]), id_) != id_:
                raise McnError(f"line {number}: gives a document a second note_id. Keep one.")
    return ids
