"""Our own annotation for a concept, as typesystems/standoff.xml declares it."""

from pathlib import Path

from mcn_uima.records import Concept
from mcn_uima.uima.ctakes import CUILESS
from mcn_uima.uima.document import Edit

LINK = "mcnuima.type.ConceptLink"
CANDIDATE = "mcnuima.type.Candidate"

Values = dict[str, str | float | None]


def descriptor() -> Path:
    """It is inside an installed package, and beside the package in a clone."""
    paths = (folder / "typesystems/standoff.xml" for folder in Path(__file__).parents[1:3])
    return next(filter(Path.is_file, paths))


def standoff_values(edit: Edit) -> tuple[Values, list[Values]]:
    """The link's features, and each candidate's."""
    link = edit.link
    candidates = [_values(c.concept, c.similarity, c.probability) for c in link.candidates]
    return _values(edit.concept, link.similarity, link.probability), candidates


def _values(concept: Concept | None, similarity: float, probability: float) -> Values:
    real = None if concept == CUILESS else concept
    return {
        "conceptId": concept.id if concept else None,
        "cui": real.cui if real else None,
        "preferredText": real.name if real else None,
        "tuis": " ".join(real.tuis) if real and real.tuis else None,
        "similarity": round(similarity, 6),
        "probability": round(probability, 6),
    }
