"""Reader for a site's table of overrides: links that people chose, which always win."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mcn_uima.corpora.gold import GoldKind, resolve
from mcn_uima.corpora.labelled import bare_id
from mcn_uima.corpora.table import read_table, table_header
from mcn_uima.errors import McnError
from mcn_uima.files.text_file import TextFile
from mcn_uima.linking.overrides import Case, Overrides, case_of
from mcn_uima.model.concepts import ConceptTable
from mcn_uima.records import Candidate, Concept, Link, is_cui
from mcn_uima.uima.semantic_types import likely_tuis

log = logging.getLogger(__name__)


def read_overrides(paths: Sequence[Path], concepts: ConceptTable) -> Overrides:
    """The overrides of all the files. Where two files differ, the later one wins."""
    return Overrides({case: link for p in paths for case, link in _read(p, concepts).items()})


def _read(path: Path, concepts: ConceptTable) -> dict[Case, Link]:
    file = TextFile((path,))
    links: dict[Case, Link] = {}
    with file.named_in_errors():
        if not table_header(file.head()):
            raise McnError("needs a header with `text` and `id`, and `class` if it has classes.")
        for row in read_table(file, concepts.with_id):
            name = row.mention.mention_class
            if name and not likely_tuis(name) and "." not in name:
                log.warning("%s: %s: its class is not one of cTAKES's or CLAMP's.", file, row.place)
            gold = resolve(row, concepts)
            # Several ontology terms may have one possible CUI, which is then the answer itself.
            named = map(concepts.at, gold.concept_indices)
            is_ambiguous = len(gold.concept_indices) > 1 and not all(
                bare_id(row.ids[0]) in concept.possible_cuis for concept in named
            )
            if not row.ids or gold.kind == GoldKind.SEVERAL or is_ambiguous:
                raise McnError(f"{row.place}: needs the id of one concept, or CUI-less.")
            if gold.kind == GoldKind.UNKNOWN:
                raise McnError(f"{row.place}: its id is not in the model's vocabulary.")
            link = _link(
                concepts.at(gold.concept_indices[0]) if gold.concept_indices else None, row.ids[0]
            )
            if links.setdefault(case_of(row.mention), link) != link:
                raise McnError(f"{row.place}: gives a text a second concept. Keep one.")
    return links


def _link(concept: Concept | None, id_: str) -> Link:
    if concept is None:
        return Link(concept=None, similarity=0.0, probability=1.0, overridden=True)
    if is_cui(cui := bare_id(id_)):  # of a concept's several CUIs, only this one will do
        concept = concept.with_cui(cui)
    candidates = (Candidate(concept, 1.0, 1.0),)
    return Link(
        concept=concept, similarity=1.0, probability=1.0, candidates=candidates, overridden=True
    )
