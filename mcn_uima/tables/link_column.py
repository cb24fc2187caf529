"""`link --input`: links one column of a site's table, and writes a copy with the answers."""

import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from tqdm import tqdm

from mcn_uima.files.tables import heading
from mcn_uima.linking.linker import Linker
from mcn_uima.messages import counted
from mcn_uima.pipeline.policy import Outcome
from mcn_uima.records import Link, Mention, link_json
from mcn_uima.tables.mention_table import Row, columns
from mcn_uima.tables.site_table import SiteTable
from mcn_uima.text.windows import mention_in
from mcn_uima.uima.ctakes import likely_tuis

log = logging.getLogger(__name__)

_PREFIX = "linked_"
"""Goes before the heading of an answer's column if the input has that heading too."""
_EMPTY = "empty"
_MEANINGS = {
    Outcome.LINKED: "linked",
    Outcome.AMBIGUOUS: "ambiguous: several concepts tie",
    Outcome.OVERRIDDEN: "overridden by the site's table",
    Outcome.CUILESS: "CUI-less",
    _EMPTY: "with no text",
}


class ColumnLinking:
    """The linking of one table. Making it checks the columns, before any model is loaded."""

    def __init__(
        self,
        table: Path,
        column: str,
        class_column: str | None = None,
        context_column: str | None = None,
        mention_class: str | None = None,
        document: str | None = None,
        top_k: int | None = None,
    ) -> None:
        """`mention_class` and `document` are for the rows that have none of their own."""
        self._table = SiteTable(table, column)
        self._columns = [
            None if name is None else self._table.text_column(name)
            for name in (column, class_column, context_column)
        ]
        self._mention_class, self._document, self._top_k = mention_class, document, top_k
        self._answers = _answer_columns(with_runners_up=bool(top_k))
        self._outcomes: Counter[str] = Counter()
        self._truncated = self._unknown_classes = 0

    def write(self, output: Path, linker: Linker) -> str:
        """Write the copy, and return the counts of its outcomes as text."""
        schema = self._output_schema()
        bar = tqdm(desc="Linking", unit=" rows", disable=None, leave=False)
        with self._table.new_copy(output, schema) as add, bar:
            for batch in self._table.batches():
                answers = pa.RecordBatch.from_pylist(list(self._link(batch, linker)), self._answers)
                add(pa.record_batch([*batch.columns, *answers.columns], schema=schema))
                bar.update(len(batch))
        if self._truncated:
            log.warning("Texts cut at the model's token limit: %s.", f"{self._truncated:,}")
        if self._unknown_classes:
            log.warning(
                "The class of %s says nothing of semantic types. Use cTAKES's classes, such as "
                "MedicationMention, or CLAMP's tags.",
                counted(self._unknown_classes, "row"),
            )
        total = f"{self._outcomes.total():,}"
        counts = ((self._outcomes[outcome], meaning) for outcome, meaning in _MEANINGS.items())
        lines = (f"  {count:>{len(total)},} {meaning}" for count, meaning in counts if count)
        return "\n".join([f"Rows: {total}", *lines])

    def _output_schema(self) -> pa.Schema:
        schema = self._table.schema
        taken = set(map(heading, schema.names))
        for field in self._answers:
            name = field.name
            while heading(name) in taken:
                name = _PREFIX + name
            if name != field.name:
                log.warning(
                    "The input has a column `%s`, so the answer's is `%s`.", field.name, name
                )
            schema = schema.append(field.with_name(name))
        return schema

    def _link(self, batch: pa.RecordBatch, linker: Linker) -> Iterator[Row]:
        texts, classes, contexts = (self._table.texts(batch, index) for index in self._columns)
        mentions: list[Mention] = []
        for text, name, context in zip(texts, map(str.strip, classes), contexts, strict=True):
            if text:
                self._unknown_classes += bool(name) and not likely_tuis(name)
                mention_class = name or self._mention_class
                mentions.append(mention_in(context or self._document, text, mention_class))
        links = iter(linker.link(mentions, self._top_k or 1))
        for text in texts:
            row: Row = _answer(next(links)) | {"model_id": linker.model.id} if text else {}
            self._outcomes[row.get("outcome", _EMPTY)] += 1
            self._truncated += row.get("truncated", 0)
            yield row


def _answer_columns(*, with_runners_up: bool) -> pa.Schema:
    """The mention table's columns for a link, and those of `link --json` for a tie."""
    string, mention_table = pa.string(), columns(with_text=False)
    scored = ["concept_id", "cui", "name", "tuis", "codes", "similarity", "probability", "outcome"]
    others = ["conflict", *["runners_up"] * with_runners_up, "model_id"]
    return pa.schema(
        [
            *map(mention_table.field, scored),
            ("tied", pa.list_(pa.struct({"id": string, "name": string}))),
            ("possible_cuis", pa.list_(string)),
            *map(mention_table.field, others),
        ]
    )


def _answer(link: Link) -> Row:
    """A link's cells, among others that the schema leaves out."""
    fields = link_json("", link)
    for scored in (fields, *fields["candidates"]):
        scored.update({name: round(scored[name], 6) for name in ("similarity", "probability")})
    if link.overridden:
        outcome = Outcome.OVERRIDDEN
    elif link.concept is None:
        outcome = Outcome.CUILESS
    else:
        outcome = Outcome.AMBIGUOUS if link.tied or fields["possible_cuis"] else Outcome.LINKED
    if link.tied:  # no one of them is the answer, as in the mention table
        first = {name: fields[name] for name in ("id", "name")}
        fields |= dict.fromkeys(("id", "cui", "name")) | {"tied": [first, *fields["tied"]]}
        fields |= {name: [] for name in ("tuis", "codes", "possible_cuis")}
    return fields | {
        "concept_id": fields["id"],
        "outcome": str(outcome),
        "runners_up": [each for each in fields["candidates"] if each["id"] != fields["id"]],
        "truncated": link.truncated,
    }
