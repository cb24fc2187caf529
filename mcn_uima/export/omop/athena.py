"""OMOP's concept ids for source codes, from a site's Athena files."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.files.delimited import find_header, heading
from mcn_uima.files.text_file import TextFile
from mcn_uima.vocabulary.omop import NULLS

log = logging.getLogger(__name__)

Code = tuple[str, str]
"""A vocabulary as OMOP names it, in lower case, and a code."""

_OMOP = "omop"
"""The scheme of a model that was built from Athena, whose codes are concept ids."""
_VOCABULARIES = {
    "snomedct_us": "snomed",
    "snomedct": "snomed",
    "lnc": "loinc",
    "msh": "mesh",
    "cpt": "cpt4",
    "mdr": "meddra",
}
_PREFERRED = (_OMOP, "snomed", "rxnorm", "loinc", "mesh")
_CONCEPT = ("concept_id", "vocabulary_id", "concept_code", "standard_concept", "concept_name")
_RELATIONSHIP = ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason")


class SourceConcept(NamedTuple):
    id: int
    name: str
    standard: bool


class Mapped(NamedTuple):
    """0 is OMOP's "No matching concept"."""

    source: int = 0
    standard: tuple[int, ...] = (0,)


def code_of(scheme: str, code: str) -> Code:
    """An OBO term's code, and an id such as "MESH:D003924", repeat the scheme."""
    prefix, colon, bare = code.partition(":")
    if colon and scheme.lower() in ("", prefix.lower()):
        scheme, code = prefix, bare
    return _VOCABULARIES.get(scheme.lower(), scheme.lower()), code


class Athena:
    """Of files with tens of millions of rows, it holds only what the wanted codes need."""

    def __init__(self, folder: Path, wanted: Collection[Code]) -> None:
        concepts = _find(folder, "CONCEPT")
        if concepts is None:
            raise McnError(f"{folder}: has no CONCEPT.csv. Name the folder of an Athena download.")
        self._sources: dict[Code, SourceConcept] = {}
        for column, own in (("concept_code", False), ("concept_id", True)):
            codes = {code for vocabulary, code in wanted if (vocabulary == _OMOP) == own}
            for id_, vocabulary, code, standard, name in _select(concepts, _CONCEPT, column, codes):
                key = (_OMOP, id_) if own else (vocabulary.lower(), code)
                if key in wanted:
                    self._sources[key] = SourceConcept(_id(concepts, id_), name, standard == "S")
        self._targets: dict[int, list[int]] = defaultdict(list)
        if relationships := _find(folder, "CONCEPT_RELATIONSHIP"):
            self._read_targets(relationships, concepts)
        else:
            log.warning("%s has no CONCEPT_RELATIONSHIP.csv, so only standard codes map.", folder)

    def map(self, codes: Iterable[Code], name: str | None) -> Mapped:
        """A CUI can have many codes, and each row is a fact: so one code speaks for them all."""

        def rank(code: Code) -> tuple[object, ...]:
            source = self._sources[code]
            place = _PREFERRED.index(code[0]) if code[0] in _PREFERRED else len(_PREFERRED)
            other_name = source.name.casefold() != (name or "").casefold()
            return not source.standard, source.id not in self._targets, place, other_name, source.id

        if not (known := [code for code in codes if code in self._sources]):
            return Mapped()
        best = self._sources[min(known, key=rank)]
        return Mapped(best.id, (best.id,) if best.standard else (*self._targets.get(best.id, [0]),))

    def _read_targets(self, relationships: Path, concepts: Path) -> None:
        ids = {str(source.id) for source in self._sources.values() if not source.standard}
        rows = _select(relationships, _RELATIONSHIP, "concept_id_1", ids)
        pairs = {(a, b) for a, b, kind, invalid in rows if kind == "Maps to" and invalid in NULLS}
        if ids and not pairs:
            log.warning("%s maps none of the concepts that are not standard.", relationships)
        # A download can lack the vocabulary of a target, which would then break a foreign key.
        found = _select(concepts, _CONCEPT, "concept_id", {target for _, target in pairs})
        standard = {row[0] for row in found if row[3] == "S"}
        for source, target in sorted((int(a), _id(concepts, b)) for a, b in pairs if b in standard):
            self._targets[source].append(target)


def _id(path: Path, text: str) -> int:
    if not text.isdecimal():
        raise McnError(f"{path}: {text!r} is not a concept_id.")
    return int(text)


def _find(folder: Path, table: str) -> Path | None:
    names = [f"{table}{end}{gz}".lower() for end in (".csv", ".tsv", ".txt") for gz in ("", ".gz")]
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise McnError(f"{folder}: has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _select(
    path: Path, columns: tuple[str, ...], key: str, values: Collection[str]
) -> Iterator[tuple[str, ...]]:
    """These columns, of the rows whose `key` has one of the values."""
    import pyarrow as pa
    from pyarrow import compute, csv

    file, needed = TextFile((path,)), list(map(heading, columns))
    with file.named_in_errors():
        header = find_header(file.head(), lambda found: set(found) >= set(needed))
        if header is None:
            raise McnError(f"needs a header with {', '.join(columns)}.")
        if not values:
            return
        # Athena's own files are between tabs and unquoted, with stray quotes in the names.
        unquoted = header.separator == "\t" and '"' not in file.head()[header.line - 1]
        options = {
            "read_options": csv.ReadOptions(
                skip_rows=header.line, column_names=list(map(heading, header.cells))
            ),
            "parse_options": csv.ParseOptions(
                delimiter=header.separator,
                quote_char=False if unquoted else '"',
                newlines_in_values=not unquoted,
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            "convert_options": csv.ConvertOptions(
                include_columns=needed, column_types=dict.fromkeys(needed, pa.string())
            ),
        }
        wanted = pa.array(values, pa.string())
        try:
            for batch in csv.open_csv(path, **options):
                keys = compute.utf8_trim_whitespace(batch[heading(key)])
                for row in batch.filter(compute.is_in(keys, wanted)).to_pylist():
                    yield tuple(cell.strip() for cell in row.values())
        except (pa.ArrowException, OSError) as error:
            raise McnError(f"cannot be read: {error}") from None
