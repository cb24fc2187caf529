"""Maps source codes to OMOP concept ids, using the vocabulary files that Athena distributes."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from mcn_uima.errors import McnError
from mcn_uima.vocabulary.omop_rows import (
    BRAND_OF,
    NULLS,
    RELATIONSHIP,
    find_table_file,
    ingredient_ids,
    select_rows,
)

log = logging.getLogger(__name__)

Code = tuple[str, str]
"""A source code: OMOP's name for its vocabulary, in lower case, and the code itself."""

_OMOP = "omop"
"""The coding scheme whose codes are OMOP concept ids. Models built from Athena have it."""
_PREFERRED_VOCABULARIES = (_OMOP, "snomed", "rxnorm", "loinc", "mesh")
_CONCEPT = ("concept_id", "vocabulary_id", "concept_code", "standard_concept", "concept_name")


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
        concepts = find_table_file(folder, "CONCEPT")
        if concepts is None:
            raise McnError(f"{folder}: has no CONCEPT.csv. Name the folder of an Athena download.")
        self._sources: dict[Code, _SourceConcept] = {}
        for column, by_id in (("concept_code", False), ("concept_id", True)):
            codes = {code for vocabulary, code in wanted if (vocabulary == _OMOP) == by_id}
            for id_, vocabulary, code, standard, name in select_rows(
                concepts, _CONCEPT, column, codes
            ):
                key = (_OMOP, id_) if by_id else (vocabulary.lower(), code)
                if key in wanted:
                    self._sources[key] = _SourceConcept(int(id_), name, standard == "S")
        self._targets: dict[int, list[int]] = defaultdict(list)
        if relationships := find_table_file(folder, "CONCEPT_RELATIONSHIP"):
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
        """Follow "Maps to". A brand name maps to nothing, and stands for its ingredients."""
        ids = {str(source.id) for source in self._sources.values() if not source.standard}
        rows = select_rows(relationships, RELATIONSHIP, "concept_id_1", ids)
        valid = [(a, b, kind) for a, b, kind, invalid in rows if invalid in NULLS]
        pairs = {(a, b) for a, b, kind in valid if kind == "Maps to"}
        mapped = {a for a, _ in pairs}
        if brands := {(a, b) for a, b, kind in valid if kind == BRAND_OF and a not in mapped}:
            ingredients = ingredient_ids(concepts)
            pairs |= {(brand, b) for brand, b in brands if b in ingredients}
        if ids and not pairs:
            log.warning("%s maps none of the concepts that are not standard.", relationships)
        # A download may lack a target's vocabulary. Skip such targets, which break a foreign key.
        targets = select_rows(concepts, _CONCEPT, "concept_id", {target for _, target in pairs})
        standard = {row[0] for row in targets if row[3] == "S"}
        for source, target in sorted((int(a), int(b)) for a, b in pairs if b in standard):
            self._targets[source].append(target)
