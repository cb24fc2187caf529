"""The table's columns, and a mention's row."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from mcn_uima.linking.model import Model
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.records import Concept, is_cui
from mcn_uima.uima.assertion import Assertion

if TYPE_CHECKING:
    import pyarrow

Row = dict[str, Any]

_CODES = [{"scheme": str, "code": str}]
COLUMNS: dict[str, Any] = {
    "document": str,
    "view": str,
    "mention_id": str,
    "mention_class": str,
    "begin": int,
    "end": int,
    "offset_unit": str,
    **dict.fromkeys(Assertion._fields, bool),
    "subject": str,
    "concept_id": str,
    "cui": str,
    "name": str,
    "tuis": [str],
    "codes": _CODES,
    "similarity": float,
    "probability": float,
    "runners_up": [{"id": str, "name": str, "similarity": float, "probability": float}],
    "concepts_before": [str],
    "codes_before": _CODES,
    "outcome": str,
    "fault": str,
    "model_id": str,
}
"""A list stands for a list of its one type, and a dict for a record."""
TEXT = "text"


def columns(with_text: bool) -> dict[str, Any]:
    return COLUMNS | {TEXT: str} if with_text else COLUMNS


def arrow_type(kind: Any) -> "pyarrow.DataType":
    import pyarrow as pa

    if isinstance(kind, list):
        return pa.list_(arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pa.struct({name: arrow_type(own) for name, own in kind.items()})
    return {str: pa.string, bytes: pa.binary, int: pa.int32, float: pa.float64, bool: pa.bool_}[
        kind
    ]()


class RowMaker:
    def __init__(self, model: Model) -> None:
        self._concepts, self.model_id = model.concepts, model.id
        self._concept = lru_cache(maxsize=16_384)(self._look_up)

    def rows(
        self, document: str, records: Sequence[MentionRecord], texts: dict[str, str] | None = None
    ) -> Iterator[Row]:
        """`texts` has the mentions' text by their ids, if the rows are to hold it."""
        for record in records:
            row = self._row(document, record)
            if texts is not None:
                row[TEXT] = texts.get(record.mention_id) or None
            yield row

    def _row(self, document: str, found: MentionRecord) -> Row:
        concept = self._concept(found.concept) if found.concept else None
        # As in the document, a concept that the mention had keeps its own TUIs and codes.
        kept = [existing for existing in found.before if existing[0] == found.written]
        tuis = list(dict.fromkeys(tui for _, tui, _, _ in kept if tui))
        codes = _codes(existing[2:] for existing in kept)
        return {
            "document": document,
            "view": found.view,
            "mention_id": found.mention_id,
            "mention_class": found.mention_class,
            "begin": found.begin,
            "end": found.end,
            "offset_unit": "utf-16",
            **dict(zip(Assertion._fields, found.assertion, strict=True)),
            "concept_id": found.written,
            "cui": found.written if is_cui(found.written or "") else None,
            "name": concept.name if concept else None,
            "tuis": tuis or list(concept.tuis if concept else ()),
            "codes": codes or _codes(concept.codes if concept else ()),
            "similarity": found.similarity,
            "probability": found.probability,
            "runners_up": [
                {"id": id_, "name": self._concept(id_).name, "similarity": s, "probability": p}
                for id_, s, p in found.runners_up
            ],
            "concepts_before": list(
                dict.fromkeys(existing[0] for existing in found.before if existing[0])
            ),
            "codes_before": _codes(existing[2:] for existing in found.before),
            "outcome": found.outcome,
            "fault": found.fault,
            "model_id": self.model_id,
        }

    def _look_up(self, id_: str) -> Concept:
        return self._concepts.at(self._concepts.named(id_)[0])


def _codes(pairs: Iterable[Sequence[str]]) -> list[dict[str, str]]:
    distinct = dict.fromkeys(map(tuple, pairs))
    return [{"scheme": scheme, "code": code} for scheme, code in distinct if code]
