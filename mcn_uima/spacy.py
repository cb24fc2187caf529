"""The spaCy component `mcn_uima_linker`, which links `doc.ents`. It needs the extra `spacy`."""

from collections.abc import Iterable, Iterator
from typing import Any

from mcn_uima.normalizer import Normalizer
from mcn_uima.records import Link, Mention, link_json

try:
    from spacy.language import Language
    from spacy.tokens import Doc, Span
    from spacy.util import minibatch
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'mcn_uima.spacy needs `pip install ".[spacy]"`, in a clone.'
    ) from error

_CLASSES = {"disease": "problem", "chemical": "drug"}
"""The mention classes for scispaCy's labels. medspaCy's labels are classes as they stand."""


class EntityLinker:
    """Sets each entity's `kb_id_`, `_.kb_ents` and `_.mcn_link`, and changes nothing else."""

    def __init__(self, normalizer: Normalizer, labels: Iterable[str] | None, top_k: int) -> None:
        self._normalizer, self._top_k = normalizer, top_k
        self._labels = None if labels is None else frozenset(labels)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]))

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 128) -> Iterator[Doc]:
        """Link the entities of each batch of documents in one call."""
        for batch in minibatch(docs, batch_size):
            entities = [pair for doc in batch for pair in self._entities(doc)]
            links = self._normalizer.link((mention for _, mention in entities), top_k=self._top_k)
            for (entity, _), link in zip(entities, links, strict=True):
                _write(entity, link)
            yield from batch

    def _entities(self, doc: Doc) -> Iterator[tuple[Span, Mention]]:
        text = doc.text  # spaCy joins the tokens again on each access
        for entity in doc.ents:
            if self._labels is None or entity.label_ in self._labels:
                mention_class = _CLASSES.get(entity.label_.lower(), entity.label_)
                span = entity.start_char, entity.end_char
                yield entity, Mention(entity.text, mention_class, text, *span)


def _write(entity: Span, link: Link) -> None:
    ids = [concept.id for concept in (link.concept, *link.tied)] if link.concept else []
    for token in entity:  # `doc.ents` makes its spans from the tokens
        token.ent_kb_id_ = ids[0] if len(ids) == 1 else ""
    entity._.kb_ents = [(id_, link.similarity) for id_ in ids]
    entity._.mcn_link = link_json(entity.text, link)


def _make_linker(
    nlp: Language,
    name: str,
    model: str,
    labels: list[str] | None,
    top_k: int,
    options: dict[str, Any],
) -> EntityLinker:
    return EntityLinker(Normalizer(model, **options), labels, top_k)


Language.factory(
    "mcn_uima_linker",
    default_config={"labels": None, "top_k": 5, "options": {}},
    requires=["doc.ents"],
    assigns=["token.ent_kb_id", "span._.kb_ents", "span._.mcn_link"],
    func=_make_linker,
)
# On import, so that stored documents can be read without a model. scispaCy has `kb_ents` too.
if not Span.has_extension("kb_ents"):
    Span.set_extension("kb_ents", default=[])
Span.set_extension("mcn_link", default=None, force=True)
