"""NOTE_NLP's rows as a script for PostgreSQL's psql, or as CSV for any other database."""

from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from mcn_uima.export.omop.note_nlp import NoteNlp
from mcn_uima.files import atomic
from mcn_uima.tables.write import csv_lines

_WRITER = "omop"
"""One name, so that a killed export's draft, with its text, goes with the next."""


def notes_path(path: Path) -> Path:
    return path.with_suffix(".notes.csv")


def write_csv(path: Path, notes: Iterable[int], rows: Iterable[NoteNlp]) -> None:
    with atomic.writing(path), atomic.new_file(path, _WRITER) as file:
        file.write(csv_lines([NoteNlp._fields]))
        file.writelines(csv_lines([row]) for row in rows)
        atomic.write_file(notes_path(path), csv_lines([("note_id",), *zip(notes)]))


def write_sql(path: Path, notes: Iterable[int], rows: Iterable[NoteNlp]) -> None:
    """The notes' text is only ever data of a COPY, and never part of a statement."""
    *parts, end = (files(__package__) / "load.sql").read_bytes().split(b"\\.")
    with atomic.writing(path), atomic.new_file(path, _WRITER) as file:
        for part, data in zip(parts, (zip(notes), rows), strict=True):
            file.write(part)
            file.writelines(("\t".join(map(_copy_cell, row)) + "\n").encode() for row in data)
            file.write(b"\\.")
        file.write(end)


def _copy_cell(value: object) -> str:
    """Its white space is squeezed already."""
    return "\\N" if value is None else str(value).replace("\\", "\\\\")
