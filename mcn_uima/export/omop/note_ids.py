"""Which note a document is. A wrong id would put facts on another patient, so none is guessed."""

import re
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import find_header, heading, read_rows
from mcn_uima.files.text_file import TextFile

LARGEST_ID = 2**31 - 1

_EXTENSIONS = re.compile(r"(\.txt)?(\.xmi|\.xml)?(\.gz)?$", re.IGNORECASE)
_DOCUMENT = ("document", "file", "filename", "path", "name")


class NoteIds:
    """By a site's table, by a pattern's group, or else by a file name that is a number."""

    def __init__(self, table: Path | None, pattern: re.Pattern[str] | None) -> None:
        self._table, self._pattern = table, pattern
        self._listed = _read(table) if table else {}

    def find(self, document: str) -> int | None:
        if self._table:
            return self._listed.get(_stem(document))
        if self._pattern is None:
            return _number(_stem(document).rpartition("/")[2])
        match = self._pattern.search(document)
        return _number(match[1] or "") if match else None

    def of(self, document: str) -> int:
        if (id_ := self.find(document)) is not None:
            return id_
        if self._table:
            raise McnError(f"{document}: has no note_id in {self._table}.")
        how = "--note-id-pattern finds" if self._pattern else "its name is"
        raise McnError(
            f"{document}: has no note_id, for {how} no number up to {LARGEST_ID:,}. "
            "Say where it is with --note-id-pattern, or list the ids with --note-ids."
        )


def _stem(document: str) -> str:
    return _EXTENSIONS.sub("", document.replace("\\", "/").removeprefix("./"), count=1)


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"0*[0-9]{1,10}", text) and int(text) <= LARGEST_ID else None


def _read(path: Path) -> dict[str, int]:
    file, ids = TextFile((path,)), dict[str, int]()
    with file.named_in_errors():
        header = find_header(
            file.head(), lambda found: "noteid" in found and any(n in found for n in _DOCUMENT)
        )
        if header is None:
            raise McnError("needs a header with `document` and `note_id`.")
        found = list(map(heading, header.cells))
        name = next(name for name in _DOCUMENT if name in found)
        for number, cells in read_rows(file.lines(), header):
            if cells == header.cells:
                continue
            row = dict(zip(found, cells, strict=False))
            id_ = _number(row.get("noteid", "").removesuffix(".0"))
            if id_ is None or not row.get(name):
                raise McnError(f"line {number}: needs a document, and a whole number as note_id.")
            if ids.setdefault(_stem(row[name]), id_) != id_:
                raise McnError(f"line {number}: gives a document a second note_id. Keep one.")
    return ids
