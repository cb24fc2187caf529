"""The mentions of a cassis `Cas`, and a `ConceptAccessor` for each way that it holds concepts."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.text.windows import Passages
from mcn_uima.uima.concept_feature import ConceptFeature, is_found
from mcn_uima.uima.ctakes import (
    CONCEPTS_FEATURE,
    IDENTIFIED_ANNOTATION,
    ONTOLOGY_CONCEPT,
    UMLS_CONCEPT,
    TypeDeclarations,
    concept_structures,
    existing_id,
    successor_features,
)
from mcn_uima.uima.document import (
    ASSERTION_FEATURES,
    HEADING_FEATURE,
    SEGMENT,
    SENTENCE,
    Assertion,
    ConceptAccessor,
    Edit,
    ExistingConcept,
    MentionAnnotation,
    MentionFault,
    SofaText,
    Storage,
    as_in_xmi,
    assertion_of,
    check_span,
    mention_at,
    passages_of,
)
from mcn_uima.uima.mention_types import DocumentSettings, MentionKind, MentionRecognizer
from mcn_uima.uima.new_mentions import MentionFormat
from mcn_uima.uima.standoff import CANDIDATE, LINK, standoff_features, standoff_storage

if TYPE_CHECKING:
    from cassis import Cas, TypeSystem

_CASSIS_NAMES = {"type": "type_", "self": "self_"}
"""The features that cassis renames."""


class NoMentionTypes(DocumentError):
    """The type system of a CAS lacks the types that would be its mentions."""


class CasDocument:
    """A `Document` over a CAS in memory, which is edited in place."""

    def __init__(self, cas: "Cas", settings: DocumentSettings) -> None:
        self.mentions: list[MentionAnnotation] = []
        self._accessors: list[tuple[Any, ConceptAccessor]] = []
        self._cas, self._settings, self._passages = cas, settings, dict[str | None, Passages]()

        types = _types(cas.typesystem)
        recognizer = MentionRecognizer(settings, types, types.supertypes)
        type_names = _mention_supertypes(recognizer, types)
        self._arrays = arrays = _ArrayAccessor(cas.typesystem)
        for sofa in cas.sofas:
            if not settings.reads(sofa.sofaID):
                continue
            view = cas.get_view(sofa.sofaID)
            standoff = _StandoffAccessor(view) if settings.standoff else None
            annotations = {id(a): a for name in type_names for a in view.select(name)}
            for annotation in sorted(annotations.values(), key=lambda a: a.xmiID or 0):
                kind = recognizer.kind(
                    annotation.type.name,
                    partial(_get_feature, annotation),
                    carries_concepts=bool(_concepts(annotation)),
                )
                if kind:
                    native = _StringAccessor(kind.feature) if kind.feature else arrays
                    self._read_mention(annotation, kind, native, standoff, sofa.sofaString or "")

    def edit(self, index: int, edit: Edit) -> None:
        annotation, accessor = self._accessors[index]
        accessor.write(annotation, edit)

    @cached_property
    def _format(self) -> MentionFormat:
        used = {annotation.type.name for annotation, _ in self._accessors}
        return MentionFormat(
            self._settings, used, {t.name for t in self._cas.typesystem.get_types()}
        )

    def add(self, annotation: MentionAnnotation) -> None:
        type_name, features = self._format.of(annotation)
        if not self._cas.typesystem.contains_type(type_name):
            raise DocumentError(f"lacks the type {type_name}. Export it with its full type system.")
        type_, mention = self._cas.typesystem.get_type(type_name), annotation.mention
        declared = {name: value for name, value in features.items() if type_.get_feature(name)}
        new = type_(begin=mention.begin, end=mention.end, **declared)
        self._cas.get_view(annotation.view).add(new)
        kind = self._format.kind(type_name, partial(_get_feature, new))
        native = _StringAccessor(kind.feature) if kind.feature else self._arrays
        self._read_mention(new, kind, native, None, mention.document or "")
        self.mentions[-1] = self.mentions[-1]._replace(found=True)

    def sofas(self) -> dict[str, SofaText]:
        return {s.sofaID: SofaText(s.sofaString) for s in self._cas.sofas if s.sofaString}

    def passages(self, view: str | None) -> Passages:
        if view not in self._passages:
            self._passages[view] = passages_of(
                (kind, each.begin or 0, each.end or 0, _get_feature(each, HEADING_FEATURE))
                for each in self._cas.get_view(view).select("uima.tcas.Annotation")
                if (kind := each.type.name.rpartition(".")[2]) in (SENTENCE, SEGMENT)
            )
        return self._passages[view]

    def _read_mention(
        self,
        annotation: Any,
        kind: MentionKind,
        native: ConceptAccessor,
        standoff: ConceptAccessor | None,
        document: str,
    ) -> None:
        """Add a mention. `native` is the accessor for the producer's own concepts."""
        id_, accessor = str(annotation.xmiID), standoff or native
        begin, end = (getattr(annotation, offset, None) or 0 for offset in ("begin", "end"))
        try:
            existing = accessor.existing(annotation)
            check_span(begin, end, len(document))  # in memory, cassis counts code points
            mention = mention_at(document, begin, end, kind.mention_class)
            storage = accessor.storage(annotation)
            producers = kind.producer_concepts(annotation, native) if standoff else None
            self.mentions.append(
                MentionAnnotation(
                    id_,
                    mention,
                    existing,
                    kind.classes,
                    view=annotation.sofa.sofaID,
                    assertion=_assertion(annotation),
                    producers=producers,
                    storage=storage,
                    found=is_found(partial(_get_feature, annotation)),
                )
            )
        except MentionFault as fault:
            mention = Mention("", kind.mention_class)
            self.mentions.append(MentionAnnotation(id_, mention, fault=str(fault)))
        self._accessors.append((annotation, accessor))


class _ArrayAccessor:
    """Reads and writes cTAKES's concept array, `ontologyConceptArr`."""

    def __init__(self, typesystem: "TypeSystem") -> None:
        self._type = typesystem.get_type

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        return tuple(
            ExistingConcept(
                existing_id(_get_feature(concept, "cui"), concept.code),
                concept.score or 0.0,
                bool(concept.disambiguated),
                tui=_get_feature(concept, "tui"),
                scheme=concept.codingScheme or "",
                code=concept.code or "",
            )
            for concept in _concepts(mention)
        )

    def storage(self, mention: Any) -> Storage:
        return Storage()

    def write(self, mention: Any, edit: Edit) -> None:
        old, new = _concepts(mention), []
        for id_, concept, keep in edit.assignments:
            # A kept concept is copied too, since other mentions may share the old one.
            for kept in (old[index] for index in keep):
                new.append(
                    _copy(kept, successor_features(partial(_get_feature, kept), id_, concept))
                )
            for name, features in () if keep else concept_structures(concept):
                new.append(self._type(name)(**features))
        if edit.link:
            for structure in new:
                structure.score = round(edit.link.probability, 6)
                structure.disambiguated = edit.is_disambiguated
        mention.ontologyConceptArr = self._type("uima.cas.FSArray")(elements=new)


class _StringAccessor:
    """Reads and writes a concept in one of the mention's string features."""

    def __init__(self, feature: ConceptFeature) -> None:
        self._feature = feature

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        return self._feature.existing(partial(_get_feature, mention))

    def storage(self, mention: Any) -> Storage:
        return self._feature.storage

    def write(self, mention: Any, edit: Edit) -> None:
        for feature, value in self._feature.changes(partial(_get_feature, mention), edit).items():
            setattr(mention, _CASSIS_NAMES.get(feature, feature), value)


class _StandoffAccessor:
    """Reads and writes a `ConceptLink` annotation beside each mention, reusing an earlier one."""

    def __init__(self, view: "Cas") -> None:
        if not view.typesystem.contains_type(LINK):
            raise DocumentError(f"lacks the type {LINK}. `mcn-uima typesystem` adds it.")
        self._view, self._type = view, view.typesystem.get_type
        self._links = {id(link.mention): link for link in view.select(LINK)}

    def existing(self, mention: Any) -> tuple[ExistingConcept, ...]:
        link = self._read_link(mention)
        return (link,) if link and link.id else ()

    def storage(self, mention: Any) -> Storage:
        return standoff_storage(self._read_link(mention))

    def _read_link(self, mention: Any) -> ExistingConcept | None:
        if (link := self._links.get(id(mention))) is None:
            return None
        same_span = (link.begin or 0, link.end) == (mention.begin or 0, mention.end)
        candidates = len(_elements(link.candidates))
        return ExistingConcept(link.conceptId or "", link.probability or 0.0, same_span, candidates)

    def write(self, mention: Any, edit: Edit) -> None:
        link = self._links.get(id(mention))
        if link is None:
            link = self._type(LINK)(mention=mention)
        else:
            self._view.remove(link)  # the view's index is sorted by span, which may change
        link.begin, link.end = mention.begin or 0, mention.end
        self._view.add(link)
        link_features, candidates = standoff_features(edit)
        for feature, value in link_features.items():
            setattr(link, feature, value)
        elements = [self._type(CANDIDATE)(**features) for features in candidates]
        link.candidates = self._type("uima.cas.FSArray")(elements=elements)


def _types(typesystem: "TypeSystem") -> TypeDeclarations:
    declared = [t for t in typesystem.get_types() if t.supertype]
    uima_names = {renamed: name for name, renamed in _CASSIS_NAMES.items()}
    return TypeDeclarations(
        supertypes={t.name: t.supertype.name for t in declared},
        features={
            t.name: {uima_names.get(f.name, f.name): f.rangeType.name for f in t.features}
            for t in declared
        },
    )


def _mention_supertypes(recognizer: MentionRecognizer, types: TypeDeclarations) -> list[str]:
    """The types to select, with their subtypes, so that no mention is missed."""
    needed = (IDENTIFIED_ANNOTATION, ONTOLOGY_CONCEPT, UMLS_CONCEPT)
    lacking = [name for name in needed if name not in types.supertypes]
    with_string_feature = [name for name in recognizer.features if name in types.supertypes]
    if recognizer.reads_ctakes and not lacking:
        return [IDENTIFIED_ANNOTATION, *with_string_feature]
    if with_string_feature:
        return with_string_feature
    if recognizer.reads_ctakes:
        raise NoMentionTypes(
            f"is not a cTAKES CAS or CLAMP's: its type system lacks {lacking[0]}. If it comes from "
            "cTAKES, export it with the full type system, and not a minimal one."
        )
    raise NoMentionTypes("has none of the mention types in its type system.")


def _get_feature(structure: Any, feature: str) -> str:
    return getattr(structure, _CASSIS_NAMES.get(feature, feature), None) or ""


def _assertion(annotation: Any) -> Assertion:
    values = (getattr(annotation, feature, None) for feature in ASSERTION_FEATURES)
    return assertion_of(*(as_in_xmi(v) if isinstance(v, str | int) else None for v in values))


def _concepts(annotation: Any) -> list[Any]:
    return _elements(getattr(annotation, CONCEPTS_FEATURE, None))


def _elements(array: Any) -> list[Any]:
    elements = getattr(array, "elements", array) or []  # cassis also takes a plain list
    return [element for element in elements if element is not None]


def _copy(concept: Any, changes: dict[str, str]) -> Any:
    features = {f.name: getattr(concept, f.name) for f in concept.type.all_features}
    return concept.type(**features | changes)
