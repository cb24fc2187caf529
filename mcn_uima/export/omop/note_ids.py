"""Finds the OMOP `note_id` of each document.

An id is never guessed, since a wrong one would put facts in another patient's record.
"""

import re
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Table, find_columns
from mcn_uima.files.text_file import TextFile

LARGEST_ID = 2**31 - 1

_HEADINGS = {"document": ("document", "file", "filename", "path", "name"), "id": ("noteid",)}
_EXTENSIONS = re.compile(r"(\.txt)?(\.xmi|\.xml|\.json)?(\.gz)?$", re.IGNORECASE)


class NoteIds:
    """Maps documents to note ids: by a site's table, a regex, or else a numeric file name."""

    def __init__(self, table: Path | None, pattern: re.Pattern[str] | None) -> None:
        self._table, self._pattern = table, pattern
        self._listed = _read_id_table(table) if table else {}

    def find(self, document: str) -> int | None:
        """A document's note id, if it has one."""
        if self._table:
            return self._listed.get(_stem(document))
        if self._pattern is None:
            return _parse_id(_stem(document).rpartition("/")[2])
        match = self._pattern.search(document)
        return _parse_id(match[1] or "") if match else None

    def require(self, document: str) -> int:
        """A document's note id. It is an error if it has none."""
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
        table = Table.find(file, lambda headings: len(find_columns(headings, _HEADINGS)) == 2)
        if table is None:
            raise McnError("needs a header with `document` and `note_id`.")
        for number, row in table.rows(find_columns(table.headings, _HEADINGS)):
            id_ = _parse_id(row["id"].removesuffix(".0"))
            if id_ is None or not row["document"]:
                raise McnError(f"line {number}: needs a document, and a whole number as note_id.")
            if ids.setdefault(_stem(row["document"]), id_) != id_:
                raise McnError(f"line {number}: gives a document a second note_id. Keep one.")
    return ids
