"""The mentions of a cassis `Cas`, edited in place."""

from functools import partial
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.uima.cas_accessors import (
    RENAMED,
    ConceptArrays,
    StandoffLinks,
    StringFeature,
    concepts_of,
    get_feature,
)
from mcn_uima.uima.config import AnnotationConfig, MentionKind, MentionRecognizer
from mcn_uima.uima.ctakes import IDENTIFIED_ANNOTATION, ONTOLOGY_CONCEPT, UMLS_CONCEPT, Types
from mcn_uima.uima.document import (
    ConceptAccessor,
    Edit,
    MentionAnnotation,
    MentionFault,
    check_span,
    check_text,
)

if TYPE_CHECKING:
    from cassis import Cas, TypeSystem


class CasDocument:
    def __init__(self, cas: "Cas", config: AnnotationConfig) -> None:
        self.mentions: list[MentionAnnotation] = []
        self._places: list[tuple[Any, ConceptAccessor]] = []

        types = _types(cas.typesystem)
        recognizer = MentionRecognizer(config, types, types.supertypes)
        selected = _selected(recognizer, types)
        arrays = ConceptArrays(cas.typesystem)
        for sofa in cas.sofas:
            if not config.reads(sofa.sofaID):
                continue
            view = cas.get_view(sofa.sofaID)
            standoff = StandoffLinks(view) if config.standoff else None
            annotations = {id(a): a for name in selected for a in view.select(name)}
            for annotation in sorted(annotations.values(), key=lambda a: a.xmiID or 0):
                features, carries = partial(get_feature, annotation), bool(concepts_of(annotation))
                if kind := recognizer.kind(
                    annotation.type.name, features, carries_concepts=carries
                ):
                    own = StringFeature(kind.layer) if kind.layer else arrays
                    self._read(annotation, kind, standoff or own, sofa.sofaString or "")

    def edit(self, index: int, edit: Edit) -> None:
        mention, place = self._places[index]
        place.write(mention, edit)

    def _read(
        self, annotation: Any, kind: MentionKind, place: ConceptAccessor, document: str
    ) -> None:
        id_ = str(annotation.xmiID)
        begin, end = (getattr(annotation, offset, None) or 0 for offset in ("begin", "end"))
        try:
            existing = place.existing(annotation)
            check_span(begin, end, len(document))  # in memory, cassis counts code points
            text = check_text(document[begin:end])
            mention = MentionAnnotation(
                id_, Mention(text, kind.mention_class, document), existing, kind.classes
            )
        except MentionFault as fault:
            mention = MentionAnnotation(id_, Mention("", kind.mention_class), fault=str(fault))
        self.mentions.append(mention)
        self._places.append((annotation, place))


def _types(typesystem: "TypeSystem") -> Types:
    declared = [t for t in typesystem.get_types() if t.supertype]
    true_names = {renamed: name for name, renamed in RENAMED.items()}
    return Types(
        supertypes={t.name: t.supertype.name for t in declared},
        features={
            t.name: {true_names.get(f.name, f.name): f.rangeType.name for f in t.features}
            for t in declared
        },
    )


def _selected(recognizer: MentionRecognizer, types: Types) -> list[str]:
    """The types whose annotations may be mentions."""
    needed = (IDENTIFIED_ANNOTATION, ONTOLOGY_CONCEPT, UMLS_CONCEPT)
    lacking = [name for name in needed if name not in types.supertypes]
    if recognizer.reads_ctakes and not lacking:
        return [IDENTIFIED_ANNOTATION, *recognizer.layers]
    if recognizer.layers:
        return list(recognizer.layers)
    if recognizer.reads_ctakes:
        raise DocumentError(f"is not a cTAKES CAS or CLAMP's: its type system lacks {lacking[0]}.")
    raise DocumentError("has none of the mention types in its type system.")
