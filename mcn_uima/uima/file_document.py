"""Documents that are files, in XMI or JSON CAS, and statistics of those that a run has read."""

from collections import Counter
from collections.abc import Iterator

from mcn_uima.messages import listed
from mcn_uima.uima.json_cas import JsonDocument, is_json_cas
from mcn_uima.uima.mention_types import DocumentSettings, is_named
from mcn_uima.uima.xmi_document import XmiDocument

FileDocument = XmiDocument | JsonDocument
"""A `Document` that is read from bytes, and written to bytes of the same format."""


def parse_document(data: bytes, settings: DocumentSettings) -> FileDocument:
    return JsonDocument(data, settings) if is_json_cas(data) else XmiDocument(data, settings)


class InputStats:
    """The views, annotation types and features seen in the documents of a run."""

    def __init__(self, settings: DocumentSettings) -> None:
        self._settings = settings
        self._types: Counter[str] = Counter()
        self._views: set[str] = set()
        self._features: dict[str, set[str]] = {}
        self._documents = self._mentions = 0

    def add(self, document: FileDocument) -> None:
        """Count a document. Call this before the document is edited."""
        self._documents += 1
        self._mentions += len(document.mentions)
        self._views.update(document.views())
        if self._settings.mention_types or not self._mentions:
            self._types += document.count_annotation_types()
        if self._settings.concept_feature:
            for name, features in document.features.items():
                self._features.setdefault(name, set()).update(features)

    def merge(self, other: "InputStats") -> None:
        self._documents += other._documents
        self._mentions += other._mentions
        self._views |= other._views
        self._types += other._types
        for name, features in other._features.items():
            self._features.setdefault(name, set()).update(features)

    def warnings(self, *, writes: bool = True, finds: bool = False) -> Iterator[str]:
        """Warn of options that matched nothing. `writes` is false if the run only reads."""
        if not self._documents:
            return
        settings = self._settings
        if views := set(settings.views) - self._views:
            yield f"No document has the view {listed(views)}. Views seen: {listed(self._views)}."

        seen = ", ".join(f"{name} ({n:,})" for name, n in self._types.most_common()) or "none"
        names = {name for type_ in self._types for name in settings.types.lineage(type_)}
        absent = [t for t in settings.mention_types if not any(is_named(n, t) for n in names)]
        if absent and not finds:
            yield f"No document has the type {listed(absent)}. Annotation types seen: {seen}."
        elif not (self._mentions or views or settings.mention_types or finds):
            yield (
                "No cTAKES or CLAMP mention was found. Name another producer's with "
                "--mention-type, or a site's subtypes with --typesystem. "
                f"Annotation types seen: {seen}."
            )

        for name, features in sorted(self._features.items()):
            if settings.concept_feature not in {*features, *settings.types.features_of(name)}:
                risk = (
                    " before, and no --typesystem declares it. If that type lacks it, Java will "
                    "refuse the output"
                )
                yield (
                    f"No {name} had the feature `{settings.concept_feature}`"
                    f"{risk if writes else ''}. Features seen: {listed(features)}."
                )
