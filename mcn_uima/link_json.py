"""A link in the shape that `link --json` and the server share."""

from typing import Any

from mcn_uima.records import Candidate, Link


def link_json(text: str, link: Link) -> dict[str, Any]:
    return {"text": text, **_fields(link), "candidates": list(map(_fields, link.candidates))}


def _fields(answer: Link | Candidate) -> dict[str, Any]:
    concept = answer.concept
    return {
        "id": concept.id if concept else None,
        "cui": concept.cui if concept else None,
        "name": concept.name if concept else None,
        "similarity": answer.similarity,
        "probability": answer.probability,
    }
