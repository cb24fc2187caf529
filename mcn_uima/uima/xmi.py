"""The structure of an XMI file: feature structures, their ids, sofas and views."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain

from lxml import etree

from mcn_uima.errors import DocumentError
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import is_descriptor
from mcn_uima.uima.document import MentionFault, check_span, check_text

Element = etree._Element

XMI_ID = "{http://www.omg.org/XMI}id"
FS_ARRAY = "uima.cas.FSArray"

_ROOT = "{http://www.omg.org/XMI}XMI"
_SOFA, _VIEW = "{http:///uima/cas.ecore}Sofa", "{http:///uima/cas.ecore}View"
_DELTA_FEATURES = {"added_members", "deleted_members", "reindexed_members"}
_NEVER_REFERENCES = {XMI_ID, "begin", "end", "sofaString"}
_JAVA_INT_LIMIT = 2**31
_INTEGER = re.compile(r"[-+]?[0-9]{1,10}")


class Xmi:
    def __init__(self, data: bytes) -> None:
        self.root = xml.parse(data)
        _check_root(str(self.root.tag))
        views = self.root.findall(_VIEW)
        if any(_DELTA_FEATURES.intersection(view.keys()) for view in views):
            raise DocumentError("is a delta CAS, which means nothing without its base.")
        self._has_views = bool(views)
        self._view_of: dict[str, Element] = {}
        for view in views:
            self._view_of |= dict.fromkeys(references(view, "members"), view)
        self._data = data
        self._new_members: dict[Element, list[str]] = defaultdict(list)
        self._discarded: Counter[Element] = Counter()
        self._texts: dict[str, tuple[str, bytes]] = {}
        self.elements = list(self.root.iterchildren(etree.Element))
        """As they were read."""
        ids = [element.get(XMI_ID) for element in self.elements]
        self._by_id = dict(zip(ids, self.elements, strict=True))
        self._sharing: dict[str | None, list[Element]] = {}
        if len(ids) - max(ids.count(None) - 1, 0) > len(self._by_id):
            for id_, element in zip(ids, self.elements, strict=True):
                self._sharing.setdefault(id_, []).append(element)

    def find(self, id_: str) -> list[Element]:
        """Every element with this id: one, in a sound document."""
        found = self._by_id.get(id_)
        return [] if found is None else self._sharing.get(id_) or [found]

    @cached_property
    def view_names(self) -> dict[str | None, str]:
        """By the id of each view's sofa."""
        return {sofa.get(XMI_ID): get_feature(sofa, "sofaID") for sofa in self.root.findall(_SOFA)}

    def annotation_types(self) -> Counter[str]:
        return Counter(type_of(e) for e in self.root.iterfind("*[@sofa]") if e.tag != _VIEW)

    def check_reachable(self, annotation: Element) -> None:
        """Raise unless a Java pipeline would find this very annotation."""
        id_ = annotation.get(XMI_ID)
        if id_ is None:
            raise MentionFault("has no id.")
        if len(self.find(id_)) > 1:
            raise MentionFault("shares its id with another element.")
        if self._has_views and id_ not in self._view_of:
            raise MentionFault("is in no view, so Java pipelines do not see it.")

    def covered_text(self, annotation: Element, begin: int, end: int) -> tuple[str, str]:
        """The annotation's text, and all the text of its sofa."""
        whole, units = self._sofa_text(annotation.get("sofa", ""))
        check_span(begin, end, len(units) // 2)
        try:
            return check_text(units[2 * begin : 2 * end].decode("utf-16-le")), whole
        except UnicodeDecodeError:
            raise MentionFault("splits a character. Do its offsets count UTF-16 units?") from None

    def _sofa_text(self, id_: str) -> tuple[str, bytes]:
        if id_ not in self._texts:
            # An annotation that shares the sofa's id leaves no doubt about which is the sofa.
            sofas = [element for element in self.find(id_) if element.tag == _SOFA]
            if len(sofas) != 1:
                raise MentionFault("has several sofas with one id." if sofas else "has no sofa.")
            text = sofas[0].get("sofaString") or str(sofas[0].xpath("string(sofaString)"))
            if not text:
                raise MentionFault("has a sofa with no text in this file.")
            text = xml.true_text(text, self.root)
            self._texts[id_] = text, text.encode("utf-16-le")
        return self._texts[id_]

    def create(self, type_name: str, features: dict[str, str]) -> Element:
        """A new element, to pass to `add`."""
        package, _, name = type_name.rpartition(".")
        uri = f"http:///{package.replace('.', '/')}.ecore"
        # lxml drops this declaration on insertion if the document already has one for the URI.
        nsmap = {package.rpartition(".")[2]: uri}
        return etree.Element(f"{{{uri}}}{name}", {XMI_ID: "", **features}, nsmap)

    def add(self, element: Element, *, before: Element) -> str:
        """Insert the element under a new id, and return that."""
        id_ = next(self._free_ids)
        element.set(XMI_ID, id_)
        previous = before.getprevious()
        indent = self.root.text if previous is None else previous.tail
        element.tail = indent if indent and indent.isspace() else None
        before.addprevious(element)
        return id_

    @cached_property
    def _numbers(self) -> Counter[bytes]:
        """How often each run of digits came in the file. This is far quicker than a walk."""
        return Counter(xml.digit_runs(self._data))

    @cached_property
    def _free_ids(self) -> Iterator[str]:
        numbers = (int(id_) for id_ in self._by_id if id_ and id_.isdecimal() and len(id_) <= 10)
        highest = min(max(numbers, default=0), _JAVA_INT_LIMIT)
        candidates = map(str, chain(range(highest + 1, _JAVA_INT_LIMIT), range(1, highest)))
        # A dangling reference must not start to point at something new.
        return (id_ for id_ in candidates if id_.encode() not in self._numbers)

    def index(self, annotation: Element, *, beside: Element) -> None:
        """Make a new annotation a member of the view that an old one is in."""
        if (view := self._view_of.get(beside.attrib[XMI_ID])) is not None:
            self._new_members[view].append(annotation.attrib[XMI_ID])

    def discard(self, elements: Iterable[Element]) -> None:
        """One reference to each was just removed. It will go, if no other is left in the end."""
        self._discarded.update(elements)

    def to_bytes(self) -> bytes:
        while self._new_members:
            view, ids = self._new_members.popitem()
            set_feature(view, "members", " ".join(references(view, "members") + ids))
        # Mostly an id came only as itself and in the references that were removed.
        in_doubt = any(
            self._numbers[element.get(XMI_ID, "").encode()] != 1 + removed
            for element, removed in self._discarded.items()
        )
        used = self._possible_references() if in_doubt else set()
        while self._discarded:
            element, _ = self._discarded.popitem()
            if element.get(XMI_ID) not in used and not (element.tail or "").strip():
                self.root.remove(element)
        return xml.serialize(self.root)

    def _possible_references(self) -> set[str]:
        """Without a type system, any value that looks like an id may be a reference."""
        values: set[str] = set()
        for element in self.root.iter(etree.Element):
            values.update(v for name, v in element.items() if name not in _NEVER_REFERENCES)
            if element.text and element.tag not in _NEVER_REFERENCES:
                values.add(element.text)
        return {token.removeprefix("#") for value in values for token in value.split()}


def type_of(element: Element) -> str:
    return _type_name(str(element.tag))


def offset(annotation: Element, feature: str) -> int | None:
    """None unless it is a Java integer."""
    text = annotation.get(feature, "0")
    return int(text) if _INTEGER.fullmatch(text) and abs(int(text)) < _JAVA_INT_LIMIT else None


def references(element: Element, feature: str) -> list[str]:
    """The ids in a feature, whether listed inline or as child elements. 0 is null."""
    ids = element.get(feature, "").split()
    for child in element.iterchildren(feature) if len(element) else ():
        ids += child.get("href", child.text or "").removeprefix("#").split()
    return [id_ for id_ in ids if id_ != "0"]


def get_feature(element: Element, feature: str) -> str:
    """A string feature, whether inline or a child element. Null is the empty string."""
    text = element.get(feature) or (element.findtext(feature, "") if len(element) else "")
    return text if text.isascii() else xml.true_text(text, element)


def set_feature(element: Element, feature: str, value: str | None) -> None:
    """Write it inline, in place of any child elements that held it. None is null."""
    for child in element.findall(feature) if len(element) else ():
        element.remove(child)
    if value is None:
        element.attrib.pop(feature, "")
    else:
        element.set(feature, value)


@lru_cache(maxsize=4_096)
def _type_name(tag: str) -> str:
    """A type is its namespace URI and local name. Prefixes mean nothing."""
    name = etree.QName(tag)
    package = (name.namespace or "").removeprefix("http:///").removesuffix(".ecore")
    return f"{package.replace('/', '.')}.{name.localname}".removeprefix("uima.noNamespace.")


def _check_root(tag: str) -> None:
    if tag == "CAS":
        raise DocumentError("is XCAS, not XMI. Have the producer write XMI.")
    if is_descriptor(tag):
        raise DocumentError("is a UIMA descriptor, not XMI.")
    if tag != _ROOT:
        raise DocumentError("is XML, but not XMI: its root element is not xmi:XMI.")
