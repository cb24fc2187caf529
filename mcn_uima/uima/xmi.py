"""The structure of an XMI file: feature structures, their ids, sofas and views.

A cTAKES note has thousands of elements, and a few hundred matter here. Touching each one from
Python costs about as much as parsing it, so elements are selected by type in lxml, and questions
about all ids are answered from the file's bytes.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property, lru_cache
from itertools import chain, repeat

from lxml import etree

from mcn_uima.errors import DocumentError
from mcn_uima.records import Mention
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import is_descriptor
from mcn_uima.uima.document import MentionFault, SofaText
from mcn_uima.uima.json_cas import is_json_cas, json_cas_as_xmi

JAVA_INT_LIMIT = 2**31
# The high bytes are for the two line ends that XML 1.1 adds to white space.
_ID_ATTRIBUTE = re.compile(rb""":id[\s\x80-\xff]*+=[\s\x80-\xff]*+["']([0-9]{0,10}+)""")
_NUMBER = re.compile("[0-9]{1,10}")
Element = etree._Element
XMI_ID = "{http://www.omg.org/XMI}id"
FS_ARRAY = "uima.cas.FSArray"
_ROOT = "{http://www.omg.org/XMI}XMI"
_SOFA, _VIEW = "{http:///uima/cas.ecore}Sofa", "{http:///uima/cas.ecore}View"
_DELTA_FEATURES = {"added_members", "deleted_members", "reindexed_members"}
_NEVER_REFERENCES = {XMI_ID, "begin", "end", "sofaString"}
_INTEGER = re.compile(r"[-+]?[0-9]{1,10}")


class Xmi:
    """A parsed XMI file, which can be searched, edited and written without a type system.

    A JSON CAS file is converted, so that it can be searched likewise. `JsonDocument` edits one.
    """

    def __init__(self, data: bytes) -> None:
        if is_json_cas(data):
            data = json_cas_as_xmi(data)
        self.root = xml.parse(data)
        _check_root(str(self.root.tag))
        sofas_and_views = list(self.root.iterchildren(_SOFA, _VIEW))
        self._sofas = [element for element in sofas_and_views if element.tag == _SOFA]
        views = [element for element in sofas_and_views if element.tag == _VIEW]
        if any(_DELTA_FEATURES.intersection(view.keys()) for view in views):
            raise DocumentError("is a delta CAS, which cannot be read without its base CAS.")
        self.view_names = {sofa.get(XMI_ID): get_feature(sofa, "sofaID") for sofa in self._sofas}
        """The name of each view, by the id of its sofa."""
        self._views = views
        self._view_of: dict[str, Element] = {}
        for view in views:
            self._view_of |= dict.fromkeys(references(view, "members"), view)
        self._is_xml_1_1 = xml.is_version_1_1(self.root)
        self._namespaces = set(self.root.nsmap.values())
        self._source = xml.searchable_bytes(data, self.root)
        self._ids = IdIndex(self._source)
        self._preloaded: dict[str | None, Element] = {}
        self._sofa_texts: dict[str, SofaText] = {}
        self._new_members: dict[Element, list[str]] = defaultdict(list)
        self._discarded: list[Element] = []

    def select(self, type_names: Iterable[str]) -> list[Element]:
        """The elements of exactly these types, in the order of the file."""
        wanted = frozenset(type_names)
        return [element for element in self.with_short_names(wanted) if type_of(element) in wanted]

    def preload(self, type_names: Iterable[str]) -> None:
        """Let `find` return elements of these types without indexing the whole file."""
        if self._ids.are_unique:
            self._preloaded |= {e.get(XMI_ID): e for e in self.with_short_names(type_names)}

    def with_short_names(self, type_names: Iterable[str]) -> Iterable[Element]:
        """The elements whose type has the last name of one of these, in whatever package."""
        tags = {"{*}" + name.rpartition(".")[2] for name in type_names}
        return self.root.iterchildren(*tags) if tags else ()

    def find(self, id_: str) -> list[Element]:
        """Every element with this id. A valid document has one."""
        element = self._preloaded.get(id_)
        return self._elements_by_id.get(id_, []) if element is None else [element]

    @cached_property
    def _elements_by_id(self) -> dict[str | None, list[Element]]:
        elements_by_id: dict[str | None, list[Element]] = {}
        for element in self.root.iterchildren(etree.Element):
            elements_by_id.setdefault(element.get(XMI_ID), []).append(element)
        return elements_by_id

    def occurrences(self, feature: str) -> int:
        """An upper bound on the number of elements that had this feature when the file was read."""
        return self._source.count(feature.encode())

    def type_names(self) -> set[str]:
        return set(map(type_of, self.root.iterchildren(etree.Element)))

    def packages(self) -> set[str]:
        """The packages that the file declares, whether or not it uses them. Each ends in a dot."""
        uris = (uri for uri in self._namespaces if uri.endswith(".ecore"))
        return {_type_name(f"{{{uri}}}_").removesuffix("_") for uri in uris}

    def count_annotation_types(self) -> Counter[str]:
        return Counter(type_of(e) for e in self.root.iterfind("*[@sofa]") if e.tag != _VIEW)

    def get_features(self, element: Element, features: Iterable[bytes]) -> Iterator[str]:
        """Read several string features at once. lxml looks up their names faster as bytes."""
        if len(element) or self._is_xml_1_1:
            return (get_feature(element, feature.decode()) for feature in features)
        return map(element.get, features, repeat(""))

    def check_reachable(self, id_: str | None) -> None:
        """Raise `MentionFault` unless a Java pipeline would find the annotation with this id."""
        if id_ is None:
            raise MentionFault("has no id.")
        if not self._ids.are_unique and len(self.find(id_)) > 1:
            raise MentionFault("shares its id with another element.")
        if self._views and id_ not in self._view_of:
            raise MentionFault("is in no view, so Java pipelines do not see it.")

    def mention(self, sofa_id: str, begin: int, end: int, mention_class: str | None) -> Mention:
        """The mention between two offsets in UTF-16 units, or else a `MentionFault`."""
        return self.sofa(sofa_id).mention(begin, end, mention_class)

    def sofa(self, id_: str) -> SofaText:
        return self._sofa_texts.get(id_) or self._read_sofa(id_)

    def _read_sofa(self, id_: str) -> SofaText:
        # An annotation may share the sofa's id, since that leaves no doubt about which is the sofa.
        sofas = [sofa for sofa in self._sofas if sofa.get(XMI_ID) == id_]
        if len(sofas) != 1:
            raise MentionFault("has several sofas with one id." if sofas else "has no sofa.")
        text = sofas[0].get("sofaString") or str(sofas[0].xpath("string(sofaString)"))
        if not text:
            raise MentionFault("has a sofa with no text in this file.")
        self._sofa_texts[id_] = SofaText(xml.restore_controls(text, self.root))
        return self._sofa_texts[id_]

    def add(self, type_name: str, features: dict[str, str], *, before: Element) -> Element:
        """Insert a new element, with a new id."""
        tag, prefix, uri = _tag_and_namespace(type_name)
        nsmap = None if uri in self._namespaces else {prefix: uri}
        element = etree.SubElement(self.root, tag, {XMI_ID: self._ids.new_id(), **features}, nsmap)
        self._move(element, before)
        return element

    def add_copy(self, original: Element, *, before: Element) -> Element:
        """Insert a copy of an element, with a new id."""
        element = copy(original)  # lxml copies the children too
        element.set(XMI_ID, self._ids.new_id())
        self._move(element, before)
        return element

    def _move(self, element: Element, before: Element) -> None:
        previous = before.getprevious()
        indent = self.root.text if previous is None else previous.tail
        element.tail = indent if indent and indent.isspace() else None
        before.addprevious(element)

    def add_to_view(self, annotation: Element, *, beside: Element) -> None:
        """Make a new annotation a member of the view that an old one is in."""
        if (view := self._view_of.get(beside.attrib[XMI_ID])) is not None:
            self._new_members[view].append(annotation.attrib[XMI_ID])

    def add_annotation(self, type_name: str, sofa_id: str, features: dict[str, str]) -> Element:
        """Add an annotation to a sofa's view. Java needs it to come before that view."""
        view = next((each for each in self._views if each.get("sofa") == sofa_id), None)
        if view is None:
            if not self._views and self.root.find("*[@sofa]") is not None:
                raise DocumentError("has annotations but no view, so none can be added.")
            self._views.append(view := etree.SubElement(self.root, _VIEW, sofa=sofa_id))
        element = self.add(type_name, {"sofa": sofa_id, **features}, before=view)
        self._new_members[view].append(element.attrib[XMI_ID])
        self._view_of[element.attrib[XMI_ID]] = view
        return element

    def discard(self, elements: Iterable[Element]) -> None:
        """Record that each element lost one reference. It is not written if it has no other."""
        self._discarded += elements

    def to_bytes(self) -> bytes:
        while self._new_members:
            view, ids = self._new_members.popitem()
            set_feature(view, "members", " ".join(references(view, "members") + ids))
        if self._discarded:
            self._remove_discarded()
        return xml.serialize(self.root)

    def _remove_discarded(self) -> None:
        lost_references, self._discarded = Counter(self._discarded), []
        ids = [element.get(XMI_ID, "") for element in lost_references]
        # Usually an id stood in the file only on its element and in the references that it lost.
        expected = [1 + count for count in lost_references.values()]
        accounted_for = list(map(self._ids.occurrences, ids)) == expected
        referenced = set() if accounted_for else self._possible_references()
        for id_, element in zip(ids, lost_references, strict=True):
            if id_ not in referenced and not (element.tail or "").strip():
                self.root.remove(element)

    def _possible_references(self) -> set[str]:
        """Every value that may be a reference. Without a type system, that is nearly any."""
        values: set[str] = set()
        for element in self.root.iter(etree.Element):
            values.update(v for name, v in element.items() if name not in _NEVER_REFERENCES)
            if element.text and element.tag not in _NEVER_REFERENCES:
                values.add(element.text)
        return {token.removeprefix("#") for value in values for token in value.split()}


class IdIndex:
    """An index of a file's ids, which is read from its bytes instead of its tree, for speed.

    Says whether a file's ids are unique and how often one occurs, and gives out new ids.

    Bytes cannot tell an id from a look-alike, such as one in a comment. So every answer errs on the
    safe side: an id may be counted too often, but is never missed.
    """

    def __init__(self, source: bytes) -> None:
        """Index `source`, which comes from `xml.searchable_bytes`."""
        self._source = source
        ids = _ID_ATTRIBUTE.findall(source)
        self.are_unique = len(set(ids)) == len(ids)
        """If this is false, they may still be unique, and only the tree can tell."""
        highest = min(max(map(int, filter(None, ids)), default=0), JAVA_INT_LIMIT)
        self._candidates = map(str, chain(range(highest + 1, JAVA_INT_LIMIT), range(1, highest)))
        self._counts: dict[tuple[str, int], Counter[bytes]] = {}

    def occurrences(self, id_: str) -> int:
        """How often an id stands anywhere in the file as a whole number. 0 if it is no number."""
        # Few of a file's numbers share an id's first digit and length, and the ids that are asked
        # about lie close together. So one or two fast searches replace a count of every number.
        group = id_[:1], len(id_)
        if group not in self._counts:
            if not _NUMBER.fullmatch(id_):
                return 0
            pattern = f"{id_[0]}(?<![0-9].)[0-9]{{{len(id_) - 1}}}(?![0-9])"
            self._counts[group] = Counter(re.findall(pattern.encode(), self._source))
        return self._counts[group].get(id_.encode(), 0)

    def new_id(self) -> str:
        """An id that is nowhere in the file, so that no dangling reference starts to resolve."""
        while self.occurrences(id_ := next(self._candidates)):
            pass
        return id_


def type_of(element: Element) -> str:
    return _type_name(element.tag)  # type: ignore[arg-type]


def offset(annotation: Element, feature: str) -> int | None:
    """The value of `begin` or `end`, or None if it is not a Java integer."""
    text = annotation.get(feature, "0")
    if len(text) < 10 and text.isascii() and text.isdecimal():
        return int(text)
    return int(text) if _INTEGER.fullmatch(text) and abs(int(text)) < JAVA_INT_LIMIT else None


def references(element: Element, feature: str) -> list[str]:
    """The ids in a feature, whether listed inline or as child elements, without the null id 0."""
    ids = element.get(feature, "").split()
    for child in element.iterchildren(feature) if len(element) else ():
        ids += child.get("href", child.text or "").removeprefix("#").split()
    return [id_ for id_ in ids if id_ != "0"] if "0" in ids else ids


def get_feature(element: Element, feature: str) -> str:
    """A string feature, whether inline or a child element. Null gives the empty string."""
    text = element.get(feature) or (element.findtext(feature, "") if len(element) else "")
    return text if text.isascii() else xml.restore_controls(text, element)


def set_feature(element: Element, feature: str, value: str | None) -> None:
    """Write a feature inline, replacing any child elements that held it. None makes it null."""
    for child in element.findall(feature) if len(element) else ():
        element.remove(child)
    if value is None:
        element.attrib.pop(feature, "")
    else:
        element.set(feature, value)


@lru_cache(maxsize=4_096)
def _type_name(tag: str) -> str:
    """The UIMA type of an XML tag. It follows from the namespace's URI, never from its prefix."""
    name = etree.QName(tag)
    package = (name.namespace or "").removeprefix("http:///").removesuffix(".ecore")
    return f"{package.replace('/', '.')}.{name.localname}".removeprefix("uima.noNamespace.")


@lru_cache
def _tag_and_namespace(type_name: str) -> tuple[str, str, str]:
    """The XML tag of a UIMA type, with the prefix and the URI of its namespace."""
    package, _, name = type_name.rpartition(".")
    uri = f"http:///{package.replace('.', '/')}.ecore"
    return f"{{{uri}}}{name}", package.rpartition(".")[2], uri


def _check_root(tag: str) -> None:
    if tag == "CAS":
        raise DocumentError("is XCAS, not XMI. Have the producer write XMI.")
    if is_descriptor(tag):
        raise DocumentError("is a UIMA descriptor, not XMI.")
    if tag != _ROOT:
        raise DocumentError("is XML, but not XMI: its root element is not xmi:XMI.")
