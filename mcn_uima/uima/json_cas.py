"""UIMA's JSON CAS, version 0.4: it is loaded with cassis, and edits are patched into the JSON.

cassis does not write back all that it read: it drops the header, structures that nothing refers
to, and parts of the type system. So only the difference that the edits make to its output is
applied to the file's own JSON.
"""

import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mcn_uima.errors import DocumentError, OutOfMemory
from mcn_uima.records import Mention
from mcn_uima.text.windows import Passages
from mcn_uima.uima import standoff, xml
from mcn_uima.uima.cas_document import CasDocument, NoMentionTypes
from mcn_uima.uima.ctakes import IDENTIFIED_ANNOTATION
from mcn_uima.uima.document import Edit, MentionAnnotation, MentionFault, SofaText
from mcn_uima.uima.mention_types import DocumentSettings

if TYPE_CHECKING:
    from cassis import Cas


ID, TYPE, SOFA = "%ID", "%TYPE", "@sofa"
SOFA_TYPE = "uima.cas.Sofa"
_TYPES, _STRUCTURES, _VIEWS = "%TYPES", "%FEATURE_STRUCTURES", "%VIEWS"
_MEMBERS, _ELEMENTS = "%MEMBERS", "%ELEMENTS"
_FS_ARRAY = "uima.cas.FSArray"
_START = re.compile(r'\s*\{\s*(?:"%(?:HEADER|TYPES|FEATURE_STRUCTURES|VIEWS)"|(?:"%?[A-Z_]*)?\Z)')
"""The start of a JSON CAS file, even of one that is cut off before the end of its first key."""
_INDENT = re.compile(rb"[^{]*\{\r?\n([ \t]+)")
Structure = dict[str, Any]
"""A feature structure, as the JSON has it."""


def is_json_cas(head: bytes) -> bool:
    """Whether a file starts like JSON CAS, even in an encoding that `JsonCas` refuses."""
    return _START.match(head[:4096].decode(json.detect_encoding(head), "replace")) is not None


def json_cas_as_xmi(data: bytes) -> bytes:
    """The same document with the same ids and offsets, for the commands that only read."""
    with _explained():
        cas = JsonCas(json.dumps(_with_placeholders(_parse(data))).encode()).cas
        return xml.as_version_1_1(cas.to_xmi())


def _with_placeholders(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_placeholders(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_placeholders, value))
    return xml.with_placeholders(value) if isinstance(value, str) else value


class JsonCas:
    """A parsed JSON CAS. Edit `cas`, and `to_bytes` then gives the file with those edits."""

    def __init__(self, data: bytes, *, with_standoff_types: bool = False) -> None:
        import cassis  # here, since it takes a while and XMI does not need it

        self._json = _parse(data)
        self._indent = match[1].decode() if (match := _INDENT.match(data)) else None
        self._before_edits: Structure | None = None
        with _explained():
            self.structures = _by_id(self._json[_STRUCTURES])
            if len(self.structures) < len(self._json[_STRUCTURES]):
                raise DocumentError("gives several feature structures the same id.")
            if any(type(id_) is not int for id_ in self.structures):
                raise DocumentError("has a feature structure whose id is not an integer.")
            _check_names(self._json[_TYPES])
            types = cassis.load_typesystem(standoff.descriptor()) if with_standoff_types else None
            self.cas: Cas = cassis.load_cas_from_json(json.dumps(self._for_cassis()), types)

    def _for_cassis(self) -> Structure:
        """The JSON with the values that Java may leave out, and that cassis needs."""
        structures = []
        for id_, structure in self.structures.items():
            defaults: Structure = {ID: id_}
            if structure[TYPE] == _FS_ARRAY:
                defaults[_ELEMENTS] = []
            elif SOFA in structure and structure.keys() & {"begin", "end"}:
                defaults |= {"begin": 0, "end": 0}
            structures.append(defaults | structure)
        # cassis numbers new structures from the highest id, but overlooks those of the sofas.
        last = {ID: max(self.structures, default=0) + 1, TYPE: _FS_ARRAY, _ELEMENTS: []}
        return {_VIEWS: {}} | self._json | {_STRUCTURES: [*structures, last]}

    def start_editing(self) -> None:
        """Remember the CAS as it was. Call this before each edit."""
        self._before_edits = self._before_edits or self._written_by_cassis()

    def to_bytes(self) -> bytes | None:
        """The file with the edits, or None if nothing was edited."""
        if self._before_edits is None:
            return None
        before, after = self._before_edits, self._written_by_cassis()
        structures = self._patched(_by_id(before[_STRUCTURES]), _by_id(after[_STRUCTURES]))
        if isinstance(self._json[_STRUCTURES], list):
            self._json[_STRUCTURES] = list(structures.values())
        else:
            self._json[_STRUCTURES] = {
                id_: {key: value for key, value in structure.items() if key != ID}
                for id_, structure in structures.items()
            }
        for name, view in after[_VIEWS].items():
            if added := set(view[_MEMBERS]) - set(before[_VIEWS][name][_MEMBERS]):
                own = self._json.setdefault(_VIEWS, {}).setdefault(name, view | {_MEMBERS: []})
                own[_MEMBERS] = own.get(_MEMBERS, []) + sorted(added)
        if any(structure[TYPE] == standoff.LINK for structure in structures.values()):
            for name in (standoff.LINK, standoff.CANDIDATE):
                self._json[_TYPES].setdefault(name, after[_TYPES][name])
        text = json.dumps(self._json, indent=self._indent, ensure_ascii=False)
        return f"{text}\n".encode(errors="backslashreplace")  # a lone surrogate stays an escape

    def _patched(
        self, before: dict[int, Structure], after: dict[int, Structure]
    ) -> dict[int, Structure]:
        """The file's structures, with all that differs between two of cassis's outputs."""
        structures = dict(self.structures)
        for id_, new in after.items():
            if (old := before.get(id_)) is None:
                structures[id_] = (
                    new | {_ELEMENTS: new.get(_ELEMENTS, [])} if new[TYPE] == _FS_ARRAY else new
                )
            elif new != old:
                kept = {k: v for k, v in structures[id_].items() if k in new or k not in old}
                structures[id_] = kept | {k: v for k, v in new.items() if old.get(k) != v}
        # Replaced concepts go, unless a structure that cassis does not see may refer to them.
        if self.structures.keys() <= before.keys():
            for id_ in before.keys() - after.keys():
                del structures[id_]
        return structures

    def _written_by_cassis(self) -> Structure:
        with _explained():
            return dict(json.loads(self.cas.to_json()))


def _parse(data: bytes) -> Structure:
    if not (encoding := json.detect_encoding(data)).startswith("utf-8"):
        raise DocumentError(f"is JSON CAS in {encoding.upper()}. Save it as UTF-8.")
    try:
        parsed: Structure = json.loads(data)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno:,}, column {error.colno:,}"
        raise DocumentError(f"is JSON CAS that is cut off or broken, at {where}.") from None
    except (ValueError, RecursionError):
        raise DocumentError("is JSON CAS that is not UTF-8, or is broken.") from None
    if not isinstance(parsed.get(_TYPES), dict):
        raise DocumentError("is JSON CAS without a type system. Export it with its types.")
    return parsed


def _check_names(types: dict[str, Structure]) -> None:
    """Refuse names that are no identifiers, since cassis makes Python code of them unchecked."""
    for name, declaration in types.items():
        features = (key for key in declaration if not key.startswith("%"))
        if not all(map(str.isidentifier, (*name.removesuffix("[]").split("."), *features))):
            raise DocumentError("declares a type or a feature whose name UIMA does not allow.")


def _by_id(structures: list[Structure] | dict[str, Structure]) -> dict[int, Structure]:
    """The format allows a list, or an object whose keys are the ids."""
    if isinstance(structures, dict):
        return {int(id_): structure for id_, structure in structures.items()}
    return {structure[ID]: structure for structure in structures}


@contextmanager
def _explained() -> Iterator[None]:
    """Keep cassis's errors and warnings from the log, since they may quote the note."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except DocumentError:
        raise
    except MemoryError:
        raise OutOfMemory from None
    except Exception as error:
        raise DocumentError(
            f"is JSON CAS that cassis cannot handle ({type(error).__name__}). Does it declare "
            "all its types, and have every structure that it refers to? If so, export it as XMI."
        ) from None


class JsonDocument:
    """A `FileDocument` read from the bytes of a JSON CAS file."""

    def __init__(self, data: bytes, settings: DocumentSettings) -> None:
        self._data, self._settings = data, settings
        self._file = file = JsonCas(data, with_standoff_types=settings.standoff)
        sofas = {id_: each for id_, each in file.structures.items() if each[TYPE] == SOFA_TYPE}
        self._view_names = {id_: sofa.get("sofaID", "") for id_, sofa in sofas.items()}
        self._texts = {id_: SofaText(sofa.get("sofaString") or "") for id_, sofa in sofas.items()}
        self.mentions: list[MentionAnnotation] = []
        self.features: dict[str, set[str]] = {}
        """Empty, since the file's own type system has already checked the concept feature."""
        try:
            self.mentions += map(self._as_in_file, self._document.mentions)
        except NoMentionTypes:
            # A file may declare only the types that it uses. Like XMI, it then has no mentions.
            if not settings.mention_types and file.cas.typesystem.contains_type(
                IDENTIFIED_ANNOTATION
            ):
                raise

    @cached_property
    def _document(self) -> CasDocument:
        return CasDocument(self._file.cas, self._settings)

    def _as_in_file(self, annotation: MentionAnnotation) -> MentionAnnotation:
        """The annotation with its view and its offsets in UTF-16 units."""
        structure = self._file.structures[int(annotation.id)]
        sofa, begin, end = structure[SOFA], structure.get("begin", 0), structure.get("end", 0)
        annotation = annotation._replace(view=self._view_names[sofa], begin=begin, end=end)
        try:
            self._texts[sofa].mention(begin, end, None)  # cassis lets impossible offsets pass
        except MentionFault as fault:
            mention = Mention("", annotation.mention.mention_class)
            return annotation._replace(mention=mention, fault=str(fault))
        return annotation

    def edit(self, index: int, edit: Edit) -> None:
        self._file.start_editing()
        self._document.edit(index, edit)

    def add(self, annotation: MentionAnnotation) -> None:
        self._file.start_editing()
        self._document.add(annotation)
        sofa, mention = self.sofas()[annotation.view or ""], annotation.mention
        begin, end = map(sofa.utf16_offset, (mention.begin or 0, mention.end or 0))
        self.mentions.append(self._document.mentions[-1]._replace(begin=begin, end=end))

    def passages(self, view: str | None) -> Passages:
        return self._document.passages(view)

    def sofas(self) -> dict[str, SofaText]:
        return {self._view_names[id_]: sofa for id_, sofa in self._texts.items() if sofa.text}

    def to_bytes(self) -> bytes:
        return self._file.to_bytes() or self._data

    def views(self) -> set[str]:
        return set(self._view_names.values())

    def count_annotation_types(self) -> Counter[str]:
        return Counter(each[TYPE] for each in self._file.structures.values() if SOFA in each)
