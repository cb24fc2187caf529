"""Maps source codes to OMOP concept ids, using the vocabulary files that Athena distributes."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.tables import Table, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.omop import NULLS, repaired_code, repaired_id

log = logging.getLogger(__name__)

Code = tuple[str, str]
"""A source code: OMOP's name for its vocabulary, in lower case, and the code itself."""

_OMOP = "omop"
"""The coding scheme whose codes are OMOP concept ids. Models built from Athena have it."""
_PREFERRED_VOCABULARIES = (_OMOP, "snomed", "rxnorm", "loinc", "mesh")
_CONCEPT = ("concept_id", "vocabulary_id", "concept_code", "standard_concept", "concept_name")
_RELATIONSHIP = ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason")
_MAY_BE_CHANGED = (
    r"(?i)^[0-9][0-9,.]*(E\+?[0-9]+|[.,]0+|,[0-9]{3})$"
    r"|^[a-z]{3}-[0-9]+$|^[0-9]+-[a-z]{3}|^[0-9]+[-/.][0-9]+[-/.][0-9]+"
)
"""Matches a number or a date that a spreadsheet may have made of an id or a code."""


class _SourceConcept(NamedTuple):
    id: int
    name: str
    standard: bool


class OmopMapping(NamedTuple):
    """A mention's OMOP source concept and standard concepts. 0 is "No matching concept"."""

    source: int = 0
    standard: tuple[int, ...] = (0,)


class AthenaVocabulary:
    """The concepts and "Maps to" relationships of an Athena download.

    The files have tens of millions of rows, so only those for the `wanted` codes are loaded.
    """

    def __init__(self, folder: Path, wanted: Collection[Code]) -> None:
        concepts = _find_table(folder, "CONCEPT")
        if concepts is None:
            raise McnError(f"{folder}: has no CONCEPT.csv. Name the folder of an Athena download.")
        self._sources: dict[Code, _SourceConcept] = {}
        for column, by_id in (("concept_code", False), ("concept_id", True)):
            codes = {code for vocabulary, code in wanted if (vocabulary == _OMOP) == by_id}
            for id_, vocabulary, code, standard, name in _select_rows(
                concepts, _CONCEPT, column, codes
            ):
                key = (_OMOP, id_) if by_id else (vocabulary.lower(), code)
                if key in wanted:
                    self._sources[key] = _SourceConcept(int(id_), name, standard == "S")
        self._targets: dict[int, list[int]] = defaultdict(list)
        if relationships := _find_table(folder, "CONCEPT_RELATIONSHIP"):
            self._read_targets(relationships, concepts)
        else:
            log.warning("%s has no CONCEPT_RELATIONSHIP.csv, so only standard codes map.", folder)

    def map(self, codes: Iterable[Code], name: str | None) -> OmopMapping:
        """Map a concept through the best one of its codes.

        A CUI can have many codes. Mapping them all would record one mention as several facts.
        """

        def rank(code: Code) -> tuple[object, ...]:
            source = self._sources[code]
            preference = (
                _PREFERRED_VOCABULARIES.index(code[0])
                if code[0] in _PREFERRED_VOCABULARIES
                else len(_PREFERRED_VOCABULARIES)
            )
            other_name = source.name.casefold() != (name or "").casefold()
            return (
                not source.standard,
                source.id not in self._targets,
                preference,
                other_name,
                source.id,
            )

        if not (known := [code for code in codes if code in self._sources]):
            return OmopMapping()
        best = self._sources[min(known, key=rank)]
        return OmopMapping(
            best.id, (best.id,) if best.standard else (*self._targets.get(best.id, [0]),)
        )

    def _read_targets(self, relationships: Path, concepts: Path) -> None:
        ids = {str(source.id) for source in self._sources.values() if not source.standard}
        rows = _select_rows(relationships, _RELATIONSHIP, "concept_id_1", ids)
        pairs = {(a, b) for a, b, kind, invalid in rows if kind == "Maps to" and invalid in NULLS}
        if ids and not pairs:
            log.warning("%s maps none of the concepts that are not standard.", relationships)
        # A download may lack a target's vocabulary. Skip such targets, which break a foreign key.
        targets = _select_rows(concepts, _CONCEPT, "concept_id", {target for _, target in pairs})
        standard = {row[0] for row in targets if row[3] == "S"}
        for source, target in sorted((int(a), int(b)) for a, b in pairs if b in standard):
            self._targets[source].append(target)


def _find_table(folder: Path, table: str) -> Path | None:
    names = [f"{table}{end}{gz}".lower() for end in (".csv", ".tsv", ".txt") for gz in ("", ".gz")]
    paths = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(paths) > 1:
        raise McnError(f"{folder}: has both {paths[0].name} and {paths[1].name}. Keep one.")
    return paths[0] if paths else None


def _select_rows(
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
        if name.startswith("conceptid"):
            row[name] = repaired_id(cell, line)
        elif name == "conceptcode":
            row[name] = repaired_code(row["vocabularyid"], cell, line)
    return row
