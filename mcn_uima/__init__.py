"""Link the mentions in UIMA documents to UMLS concepts. Only the names here are public."""

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.normalizer import Annotated, Normalizer
from mcn_uima.pipeline.policy import Outcome, Result
from mcn_uima.records import Candidate, Concept, Link, Mention

__all__ = [
    "Annotated",
    "Candidate",
    "Concept",
    "DocumentError",
    "Link",
    "McnError",
    "Mention",
    "Normalizer",
    "Outcome",
    "Result",
]
