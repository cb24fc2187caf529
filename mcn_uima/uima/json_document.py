"""The mentions of a JSON CAS file, which is the format of INCEpTION's exports."""

from collections import Counter

from mcn_uima.records import Mention
from mcn_uima.text.windows import Passages
from mcn_uima.uima.cas_document import CasDocument, NoMentionTypes
from mcn_uima.uima.config import AnnotationConfig
from mcn_uima.uima.ctakes import IDENTIFIED_ANNOTATION
from mcn_uima.uima.document import (
    ASSERTION_FEATURES,
    Edit,
    MentionAnnotation,
    MentionFault,
    SofaText,
    assertion_of,
)
from mcn_uima.uima.json_cas import SOFA, SOFA_TYPE, TYPE, JsonCas, is_json_cas
from mcn_uima.uima.xmi_document import XmiDocument


class JsonDocument:
    """A `FileDocument` read from the bytes of a JSON CAS file."""

    def __init__(self, data: bytes, config: AnnotationConfig) -> None:
        self._data = data
        self._file = file = JsonCas(data, with_standoff_types=config.standoff)
        sofas = {id_: each for id_, each in file.structures.items() if each[TYPE] == SOFA_TYPE}
        self._view_names = {id_: sofa.get("sofaID", "") for id_, sofa in sofas.items()}
        self._texts = {id_: SofaText(sofa.get("sofaString") or "") for id_, sofa in sofas.items()}
        self.mentions: list[MentionAnnotation] = []
        self.features: dict[str, set[str]] = {}
        """Empty, since the file's own type system has already checked the concept feature."""
        try:
            self._document = CasDocument(file.cas, config)
        except NoMentionTypes:
            # A file may declare only the types that it uses. Like XMI, it then has no mentions.
            if not config.mention_types and file.cas.typesystem.contains_type(
                IDENTIFIED_ANNOTATION
            ):
                raise
        else:
            self.mentions = list(map(self._as_in_file, self._document.mentions))

    def _as_in_file(self, annotation: MentionAnnotation) -> MentionAnnotation:
        """The annotation with its view, its assertion status and its offsets in UTF-16 units."""
        structure = self._file.structures[int(annotation.id)]
        sofa, begin, end = structure[SOFA], structure.get("begin", 0), structure.get("end", 0)
        values = (structure.get(feature) for feature in ASSERTION_FEATURES)
        as_in_xmi = (str(v).lower() if isinstance(v, int) else v for v in values)
        annotation = annotation._replace(
            view=self._view_names[sofa], begin=begin, end=end, assertion=assertion_of(*as_in_xmi)
        )
        try:
            self._texts[sofa].mention(begin, end, None)  # cassis lets impossible offsets pass
        except MentionFault as fault:
            mention = Mention("", annotation.mention.mention_class)
            return annotation._replace(mention=mention, fault=str(fault))
        return annotation

    def edit(self, index: int, edit: Edit) -> None:
        self._file.start_editing()
        self._document.edit(index, edit)

    def passages(self, index: int) -> Passages:
        return self._document.passages(index)

    def sofa_texts(self) -> list[str]:
        return [sofa.text for sofa in self._texts.values()]

    def to_bytes(self) -> bytes:
        return self._file.to_bytes() or self._data

    def views(self) -> set[str]:
        return set(self._view_names.values())

    def count_annotation_types(self) -> Counter[str]:
        return Counter(each[TYPE] for each in self._file.structures.values() if SOFA in each)


FileDocument = XmiDocument | JsonDocument
"""A `Document` that is read from bytes, and written to bytes of the same format."""


def parse_document(data: bytes, config: AnnotationConfig) -> FileDocument:
    return JsonDocument(data, config) if is_json_cas(data) else XmiDocument(data, config)


def mention_texts(document: FileDocument) -> dict[str, str]:
    """The text of each mention, by its id."""
    return {annotation.id: annotation.mention.text for annotation in document.mentions}
