"""The schema of the mention table, and the conversion of mention records to rows."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from mcn_uima.linking.model import Model
from mcn_uima.pipeline.mention_record import MentionRecord
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Concept, is_cui
from mcn_uima.uima.document import Assertion

if TYPE_CHECKING:
    import pyarrow

Row = dict[str, Any]

TEXT = "text"
"""The optional column that holds the mention's text."""
_ADDED_COLUMNS = ("concepts_after", "codes_after", "conflict", "section")
"""The columns that the tables of earlier releases lack."""


def columns(with_text: bool) -> "pyarrow.Schema":
    """The table's schema, which is the same in every file format."""
    import pyarrow as pa  # here, so that only a run with a table pays for the import

    string = pa.string()
    codes = pa.list_(pa.struct({"scheme": string, "code": string}))
    scores = {"similarity": pa.float64(), "probability": pa.float64()}
    types = {
        "document": string,
        "view": string,
        "mention_id": string,
        "mention_class": string,
        "begin": pa.int32(),
        "end": pa.int32(),
        "offset_unit": string,
        **dict.fromkeys(Assertion._fields, pa.bool_()),
        "subject": string,  # the one field of an assertion that is not a flag
        "concept_id": string,
        "cui": string,
        "name": string,
        "tuis": pa.list_(string),
        "codes": codes,
        **scores,
        "runners_up": pa.list_(pa.struct({"id": string, "name": string, **scores})),
        "concepts_before": pa.list_(string),
        "codes_before": codes,
        "outcome": string,
        "fault": string,
        "model_id": string,
        "concepts_after": pa.list_(string),
        "codes_after": codes,
        "conflict": string,
        "section": string,
    }
    return pa.schema(types | {TEXT: string} if with_text else types)


@cache
def required_columns() -> list[str]:
    """The columns that the table of every release has."""
    return [name for name in columns(with_text=False).names if name not in _ADDED_COLUMNS]


class HeldConcepts(NamedTuple):
    """The concepts that a mention holds in the output, and their source codes."""

    ids: list[str]
    codes: list[dict[str, str]]


def concepts_after(row: Row) -> HeldConcepts:
    """What a row's mention holds in the output.

    An earlier release's table does not say whether a CUI-less mention kept its concepts. As in that
    release, it then counts as having none.
    """
    if row.get("concepts_after") is not None:
        return HeldConcepts(row["concepts_after"], row.get("codes_after") or [])
    if row["outcome"] in (Outcome.KEPT, Outcome.NOT_COVERED, Outcome.FAULTY):
        return HeldConcepts(row["concepts_before"], row["codes_before"])
    return HeldConcepts([row["concept_id"]] if row["concept_id"] else [], row["codes"])


class RowMaker:
    """Turns mention records into table rows, adding names, TUIs and codes from the model."""

    def __init__(self, model: Model) -> None:
        self._concepts, self.model_id = model.concepts, model.id
        self._concept = lru_cache(maxsize=16_384)(self._look_up)

    def rows(
        self, document: str, records: Sequence[MentionRecord], texts: dict[str, str] | None = None
    ) -> Iterator[Row]:
        """One document's rows. With `texts`, which maps mention ids to text, they get a `text`."""
        for record in records:
            row = self._row(document, record)
            if texts is not None:
                row[TEXT] = texts.get(record.mention_id) or None
            yield row

    def _row(self, document: str, record: MentionRecord) -> Row:
        concept = self._concept(record.concept) if record.concept else None
        if concept and record.written and record.written in concept.possible_cuis:
            concept = concept.with_cui(record.written)
        # A concept that the mention already had keeps the producer's TUIs and codes, as in the XMI.
        kept = self._kept(record, record.written) if record.written else []
        tuis = list(dict.fromkeys(tui for _, tui, _, _ in kept if tui))
        codes = _codes(existing[2:] for existing in kept) or _codes(
            concept.codes if concept else ()
        )
        if record.codes_after is not None:
            codes_after = _codes(record.codes_after)
        else:
            codes_after = codes if concept else _codes(self._codes_after(record))
        return {
            "document": document,
            "view": record.view,
            "mention_id": record.mention_id,
            "mention_class": record.mention_class,
            "begin": record.begin,
            "end": record.end,
            "offset_unit": "utf-16",
            **dict(zip(Assertion._fields, record.assertion, strict=True)),
            "concept_id": record.written,
            "cui": record.written if is_cui(record.written or "") else None,
            "name": concept.name if concept else None,
            "tuis": tuis or list(concept.tuis if concept else ()),
            "codes": codes,
            "similarity": record.similarity,
            "probability": record.probability,
            "runners_up": [
                {"id": id_, "name": self._name(id_), "similarity": s, "probability": p}
                for id_, s, p in record.runners_up
            ],
            "concepts_before": list(
                dict.fromkeys(existing[0] for existing in record.before if existing[0])
            ),
            "codes_before": _codes(existing[2:] for existing in record.before),
            "outcome": record.outcome,
            "fault": record.fault,
            "model_id": self.model_id,
            "concepts_after": list(record.after),
            "codes_after": codes_after,
            "conflict": record.conflict,
            "section": record.section,
        }

    def _codes_after(self, record: MentionRecord) -> Iterator[Sequence[str]]:
        """For each concept that it holds, the document's codes, or else the vocabulary's."""
        for id_ in record.after:
            if kept := [old[2:] for old in self._kept(record, id_) if old[3]]:
                yield from kept
            elif concept := self._concept(id_):
                yield from concept.codes

    def _kept(self, record: MentionRecord, id_: str) -> list[Sequence[str]]:
        """The producer's concepts that have this id in the output, as a successor or as before."""
        if kept := [old for old in record.before if old[0] == id_]:
            return kept
        concept = self._concept(id_) if record.before else None
        return [
            [id_ if value == old[0] else value for value in old]
            for old in record.before
            if concept and concept.supersedes(old[0])
        ]

    def _name(self, id_: str) -> str | None:
        concept = self._concept(id_)
        return concept.name if concept else None

    def _look_up(self, id_: str) -> Concept | None:
        if not (indices := self._concepts.named(id_)):
            return None
        concept = self._concepts.at(indices[0])
        return concept.with_cui(id_) if id_ in concept.possible_cuis else concept


def _codes(pairs: Iterable[Sequence[str]]) -> list[dict[str, str]]:
    distinct = dict.fromkeys(map(tuple, pairs))
    return [{"scheme": scheme, "code": code} for scheme, code in distinct if code]
