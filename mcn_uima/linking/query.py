"""Queries: all that a mention's link depends on. Mentions with equal queries get the same link."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from mcn_uima.linking import false_hits
from mcn_uima.linking.model import Model
from mcn_uima.linking.site_tables import Expansion
from mcn_uima.records import Link, Mention
from mcn_uima.text import squeeze
from mcn_uima.text.abbreviations import is_short_form
from mcn_uima.text.windows import Context, Passages
from mcn_uima.uima.ctakes import likely_tuis

BLANK = Link(concept=None, similarity=0.0, probability=1.0)


class Hidden(Enum):
    """What a training example hides of a concept, so that the model cannot simply look it up."""

    CONCEPT = auto()
    NAME = auto()
    """The example's text as a name or a label, with its plurals and other word orders."""
    LABEL = auto()
    """One of the documents in which the text has that label."""


class Query(NamedTuple):
    """A mention, as the linker sees it."""

    text: str
    """The text, with its abbreviations spelt out where each has one sure meaning."""
    likely_tuis: frozenset[str] = frozenset()
    """The semantic types that suit the mention's class."""
    existing: tuple[int, ...] = ()
    """The indices of the concepts that the producer gave it, where those count."""
    readings: tuple[Expansion, ...] = ()
    """The text spelt out in each way, if there are several."""
    context: Context | None = None
    """Where the mention stands, if it may have several senses."""
    suspicion: str | None = None
    """The kind of false hit that it may be."""
    is_spelt_out: bool = False
    """Whether `text` is the one long form that the document or the site gives the mention."""
    hidden: tuple[Hidden, int] | None = None
    """What a training example hides, and of which concept."""

    @property
    def has_doubtful_definition(self) -> bool:
        """Whether what looks like the text's definition may be a remark, so that it stands too."""
        return any(reading.text == self.text for reading in self.readings)


def make_query(
    model: Model,
    mention: Mention,
    existing_ids: Iterable[str] = (),
    passages: Callable[[], Passages] = Passages,
    other_classes: Sequence[str | None] = (),
) -> Query | Link:
    """The query to score for this mention, or its link if there is nothing to score.

    `passages` reads its document's sentences and sections.
    `other_classes` are those of any rivals, which are linked together with it.
    """
    if override := model.site.overrides.get(mention):
        return override
    if not (written := squeeze(mention.text)):
        return BLANK
    classes = (mention.mention_class, *other_classes) if model.manifest.reranks else ()
    existing = {index for id_ in existing_ids for index in model.concepts.with_id(id_)}
    text, readings = model.readings(mention)
    tuis = frozenset[str]().union(*map(likely_tuis, classes))
    query = Query(text, tuis, tuple(sorted(existing)), readings)
    if existing and text != written and model.site.defines(mention, written):
        query = query._replace(is_spelt_out=True)
    if not (model.reads_context and mention.document):
        return query
    in_doubt = (
        not query.has_doubtful_definition
        if readings
        else model.may_have_senses(text) or bool(existing and is_short_form(text))
    )
    context = Context.of(mention, passages()) if in_doubt else None
    return query._replace(context=context, suspicion=false_hits.suspicion(mention))


def distinct_queries(queries: Iterable[object]) -> list[Query]:
    return list(dict.fromkeys(query for query in queries if isinstance(query, Query)))
