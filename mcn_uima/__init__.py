"""Link the mentions in UIMA documents to UMLS concepts. Only the names here are public."""

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.normalizer import Annotated, Normalizer
from mcn_uima.pipeline.policy import Outcome, Result
from mcn_uima.records import Candidate, Concept, Link, Mention
from mcn_uima.uima.document import Assertion

__all__ = [
    "Annotated",
    "Assertion",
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
