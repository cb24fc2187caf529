"""Selects rows from OMOP's vocabulary tables, which are huge, and repairs their ids."""

from collections.abc import Collection, Iterator
from pathlib import Path

from mcn_uima.errors import McnError
from mcn_uima.files.cells import IdColumn
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile

RELATIONSHIP = ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason")
BRAND_OF = "Brand name of"
"""The relationship of a brand name to its ingredients, and to its products as well."""
_NUMERIC_VOCABULARIES = ("SNOMED", "RxNorm", "LOINC")
"""The vocabularies whose codes are numbers. Other codes can look like anything."""
NULLS = ("", "NULL", "NA", "\\N")
"""The ways in which exports write a missing value."""
_MAY_BE_CHANGED = (
    r"(?i)^[0-9][0-9,.]*(E\+?[0-9]+|[.,]0+|,[0-9]{3})$"
    r"|^[a-z]{3}-[0-9]+$|^[0-9]+-[a-z]{3}|^[0-9]+[-/.][0-9]+[-/.][0-9]+"
)
"""Matches a number or a date that a spreadsheet may have made of an id or a code."""


def find_table_file(folder: Path, table: str) -> Path | None:
    """The file of a table, such as CONCEPT, in a download or an export."""
    names = [f"{table}{end}{gz}".lower() for end in (".csv", ".tsv", ".txt") for gz in ("", ".gz")]
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(paths) > 1:
        raise McnError(f"{folder}: has both {paths[0].name} and {paths[1].name}. Keep one.")
    return paths[0] if paths else None


def select_rows(
    path: Path, columns: tuple[str, ...], key: str, values: Collection[str]
) -> Iterator[tuple[str, ...]]:
    """Yield `columns` of each row whose column `key` holds one of `values`.

    Arrow reads the rows, since these files are too large for `Table.rows`.
    """
    import pyarrow as pa
    from pyarrow import compute, csv

    file, needed = TextFile((path,)), list(map(heading, columns))
    with file.named_in_errors():
        table = Table.find(file, lambda headings: set(headings) >= set(needed))
        if table is None:
            raise McnError(f"needs a header with {', '.join(columns)}.")
        if not values:
            return
        # Athena's own files are tab-separated and unquoted, with stray quotes in the names.
        unquoted = table.separator == "\t" and '"' not in file.head[table.line - 1]
        options = {
            "read_options": csv.ReadOptions(skip_rows=table.line, column_names=table.headings),
            "parse_options": csv.ParseOptions(
                delimiter=table.separator,
                quote_char=False if unquoted else '"',
                newlines_in_values=not unquoted,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            "convert_options": csv.ConvertOptions(
                include_columns=needed, column_types=dict.fromkeys(needed, pa.string())
            ),
        }
        wanted, first_line = pa.array(values, pa.string()), table.line + 1
        try:
            for batch in csv.open_csv(path, **options):
                keys = compute.utf8_trim_whitespace(batch[heading(key)])
                may_be_changed = compute.match_substring_regex(keys, _MAY_BE_CHANGED)
                chosen = compute.indices_nonzero(
                    compute.or_(compute.is_in(keys, wanted), may_be_changed)
                )
                rows = batch.take(chosen).to_pylist()
                for index, cells in zip(chosen.to_pylist(), rows, strict=True):
                    row = _repaired(cells, first_line + index)
                    if row[heading(key)] in values:
                        yield tuple(row.values())
                first_line += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise McnError(f"cannot be read: {error}") from None


def _repaired(cells: dict[str, str], line: int) -> dict[str, str]:
    row = {name: cell.strip() for name, cell in cells.items()}
    for name, cell in row.items():
        if name.startswith(("conceptid", "ancestorconceptid", "descendantconceptid")):
            row[name] = repaired_id(cell, line)
        elif name == "conceptcode":
            row[name] = repaired_code(row["vocabularyid"], cell, line)
    return row


def ingredient_ids(concepts: Path) -> set[str]:
    """The ids of the ingredients in the table CONCEPT."""
    columns = ("concept_id", "concept_class_id")
    return {id_ for id_, _ in select_rows(concepts, columns, "concept_class_id", ["Ingredient"])}


def repaired_id(cell: str, line: int) -> str:
    """A concept_id. What a spreadsheet did to it is undone, or else refused."""
    id_ = cell if cell.isdecimal() else IdColumn().parse_one(cell.removesuffix(".0"), line)
    if not id_.isdecimal():
        raise McnError(f"line {line}: {id_!r} is not a concept_id.")
    return id_


def repaired_code(vocabulary: str | None, cell: str, line: int) -> str:
    """A concept_code. What a spreadsheet did to a numeric one is undone, or else refused."""
    if vocabulary not in _NUMERIC_VOCABULARIES or cell.isdecimal():
        return cell
    return IdColumn().parse_one(cell.removesuffix(".0"), line)
