"""The stand-off annotation that `--standoff` writes, as typesystems/standoff.xml declares it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mcn_uima.records import Concept
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit, ExistingConcept, Storage

LINK = "mcnuima.type.ConceptLink"
CANDIDATE = "mcnuima.type.Candidate"

FeatureValues = Mapping[str, str | float | None]


def descriptor() -> Path:
    """The path of standoff.xml, which is inside an installed package and beside a cloned one."""
    paths = (folder / "typesystems/standoff.xml" for folder in Path(__file__).parents[1:3])
    return next(filter(Path.is_file, paths))


def standoff_features(edit: Edit) -> tuple[FeatureValues, list[FeatureValues]]:
    """The features of the `ConceptLink`, and those of each of its candidates."""
    link = edit.link
    assert link, "a stand-off annotation is only ever written from a link"
    candidates = [_features(c.concept, c.similarity, c.probability) for c in link.candidates]
    concept = next((replace(each.concept, id=each.id) for each in edit.assignments), None)
    return _features(concept, link.similarity, link.probability), candidates


def standoff_storage(link: ExistingConcept | None) -> Storage:
    """The storage of a mention that has this `ConceptLink` of an earlier run, or none."""
    empty_link = link if link and not link.id else None
    return Storage(holds_several=False, is_standoff=True, empty_link=empty_link)


def _features(concept: Concept | None, similarity: float, probability: float) -> FeatureValues:
    linked = None if concept == CUILESS else concept
    return {
        "conceptId": concept.id if concept else None,
        "cui": linked.cui if linked else None,
        "preferredText": linked.name if linked else None,
        "tuis": " ".join(linked.tuis) if linked and linked.tuis else None,
        "similarity": round(similarity, 6),
        "probability": round(probability, 6),
    }
