"""The cTAKES mentions of a cassis `Cas`, edited in place."""

from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.uima.ctakes import (
    IDENTIFIED_ANNOTATION,
    ONTOLOGY_CONCEPT,
    UMLS_CONCEPT,
    Types,
    concept_shapes,
    held_id,
)
from mcn_uima.uima.document import Edit, Held, Marked, MentionFault, check_span, check_text

if TYPE_CHECKING:
    from cassis import Cas


class CasDocument:
    def __init__(self, cas: "Cas") -> None:
        self._typesystem = cas.typesystem
        supertypes = {t.name: t.supertype.name for t in cas.typesystem.get_types() if t.supertype}
        for needed in (IDENTIFIED_ANNOTATION, ONTOLOGY_CONCEPT, UMLS_CONCEPT):
            if needed not in supertypes:
                raise DocumentError(f"is not a cTAKES CAS: its type system lacks {needed}.")
        types = Types(supertypes)

        self.mentions: list[Marked] = []
        self._annotations: list[Any] = []
        for sofa in cas.sofas:
            annotations = cas.get_view(sofa.sofaID).select(IDENTIFIED_ANNOTATION)
            for annotation in sorted(annotations, key=lambda a: a.xmiID or 0):
                carries = bool(_concepts(annotation))
                if found := types.mention_class(annotation.type.name, carries_concepts=carries):
                    self.mentions.append(_marked(annotation, found, sofa.sofaString or ""))
                    self._annotations.append(annotation)

    def edit(self, index: int, edit: Edit) -> None:
        annotation = self._annotations[index]
        old = _concepts(annotation)
        # Even a concept that is kept is copied, since others may share the old one.
        new = [_copy(old[position]) for position in edit.keep]
        if edit.concept:
            shapes = concept_shapes(edit.concept)
            new += [self._typesystem.get_type(name)(**features) for name, features in shapes]
        for concept in new:
            concept.score, concept.disambiguated = round(edit.score, 6), True
        annotation.ontologyConceptArr = self._typesystem.get_type("uima.cas.FSArray")(elements=new)


def _marked(annotation: Any, mention_class: str, document: str) -> Marked:
    id_, begin, end = str(annotation.xmiID), annotation.begin or 0, annotation.end or 0
    try:
        check_span(begin, end, len(document))  # in memory, cassis counts code points
        text = check_text(document[begin:end])
    except MentionFault as fault:
        return Marked(id_, Mention("", mention_class), fault=str(fault))
    held = (
        Held(held_id(getattr(c, "cui", None), c.code), c.score or 0.0, bool(c.disambiguated))
        for c in _concepts(annotation)
    )
    return Marked(id_, Mention(text, mention_class, document), tuple(held))


def _concepts(annotation: Any) -> list[Any]:
    array = annotation.ontologyConceptArr
    elements = getattr(array, "elements", array) or []  # cassis also takes a plain list
    return [concept for concept in elements if concept is not None]


def _copy(concept: Any) -> Any:
    return concept.type(**{f.name: getattr(concept, f.name) for f in concept.type.all_features})
