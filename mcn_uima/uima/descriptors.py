"""Reads and merges UIMA type system descriptors.

cassis is not used here, because it refuses a descriptor whose supertypes are declared elsewhere. A
site's descriptor usually imports cTAKES's types from the Java classpath.
"""

import logging
import os
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lxml import etree

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.uima import xml
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, PACKAGE, TypeDeclarations

log = logging.getLogger(__name__)

Element = etree._Element

NAMESPACE = "http://uima.apache.org/resourceSpecifier"


def is_descriptor(root_tag: str) -> bool:
    return root_tag.startswith(f"{{{NAMESPACE}}}") or root_tag == "typeSystemDescription"


def read_types(paths: Iterable[str | os.PathLike[str]]) -> TypeDeclarations:
    """Read the types that the descriptors declare, and warn of supertypes that none declares."""
    types = _types_of(_read_descriptors(paths).values())
    for name in sorted(set(types.supertypes.values()) - types.supertypes.keys()):
        if not name.startswith((PACKAGE, "uima.")):
            log.warning("The supertype %s is not declared. Pass its descriptor too.", name)
    return types


def merge_descriptors(paths: Iterable[Path]) -> bytes:
    """Merge descriptors into one. As in UIMA, a type declared twice gets both sets of features."""
    descriptors = _read_descriptors(paths)
    types = _types_of(descriptors.values())
    declared: dict[str, Element] = {}
    for path, root in descriptors.items():
        for description in root.iter("{*}typeDescription"):
            name = _text_of(description, "name")
            first = declared.setdefault(name, deepcopy(description))
            old, new = (_text_of(d, "supertypeName") for d in (first, description))
            if old != new and old in types.lineage(new):
                next(first.iterchildren("{*}supertypeName")).text = new
            elif new not in types.lineage(old):
                raise McnError(f"{path}: derives {name} from {new}, and another from {old}.")
            _add_features(first, description, path)

    merged = etree.Element(f"{{{NAMESPACE}}}typeSystemDescription", nsmap={None: NAMESPACE})
    imports = _imports_by_name(descriptors.values())
    used = {range_ for features in types.features.values() for range_ in features.values()}
    lacking = used.union(types.supertypes.values()) - declared.keys()
    if not imports and (lacking := {name for name in lacking if not name.startswith("uima.")}):
        log.warning("Java will need the descriptors of these too: %s.", ", ".join(sorted(lacking)))
    for name in imports:
        log.warning("%s is imported by name. Pass it too, or have it on Java's classpath.", name)
        etree.SubElement(_child(merged, "imports"), f"{{{NAMESPACE}}}import", name=name)
    _child(merged, "types").extend(declared.values())
    etree.indent(merged)
    return xml.serialize(merged)


def _read_descriptors(paths: Iterable[str | os.PathLike[str]]) -> dict[Path, Element]:
    """Read the descriptors, and those that they import by location."""
    roots: dict[Path, Element] = {}
    queue = [Path(path).resolve() for path in paths]
    for path in queue:
        if path not in roots:
            roots[path] = _read(path)
            for element in roots[path].iterfind(".//{*}import[@location]"):
                location = unquote(urlsplit(element.attrib["location"]).path)
                queue.append((path.parent / location).resolve())
    return roots


def _types_of(roots: Iterable[Element]) -> TypeDeclarations:
    supertypes: dict[str, str] = {}
    features: dict[str, dict[str, str]] = {}
    separate_arrays = False
    for description in (element for root in roots for element in root.iter("{*}typeDescription")):
        name = _text_of(description, "name")
        supertypes[name] = _text_of(description, "supertypeName")
        for feature in description.iter("{*}featureDescription"):
            feature_name = _text_of(feature, "name")
            features.setdefault(name, {})[feature_name] = _text_of(feature, "rangeTypeName")
            is_shared = _text_of(feature, "multipleReferencesAllowed").lower() == "true"
            separate_arrays |= feature_name == CONCEPTS_FEATURE and is_shared
    return TypeDeclarations(supertypes, features, separate_arrays)


def _read(path: Path) -> Element:
    try:
        root = xml.parse(path.read_bytes())
    except OSError as error:
        raise McnError(f"{path}: this descriptor cannot be read: {error.strerror}.") from None
    except DocumentError as error:
        raise McnError(f"{path}: {error}") from None
    if not is_descriptor(str(root.tag)):
        raise McnError(f"{path}: is not a UIMA type system descriptor.")
    return root


def _text_of(element: Element, child: str) -> str:
    return element.findtext(f"{{*}}{child}", "").strip()


def _add_features(target: Element, description: Element, path: Path) -> None:
    features = "{*}features/{*}featureDescription"
    ranges = {_text_of(f, "name"): _text_of(f, "rangeTypeName") for f in target.iterfind(features)}
    for feature in description.iterfind(features):
        name, range_ = _text_of(feature, "name"), _text_of(feature, "rangeTypeName")
        if name not in ranges:
            _child(target, "features").append(deepcopy(feature))
        elif ranges[name] != range_:
            raise McnError(
                f"{path}: makes {_text_of(target, 'name')}:{name} a {range_}, and another makes "
                f"it a {ranges[name]}."
            )


def _imports_by_name(roots: Iterable[Element]) -> list[str]:
    """The names that are imported, except those of the given descriptors, such as cTAKES's."""
    systems = [system for root in roots for system in root.iter("{*}typeSystemDescription")]
    imports = (i for system in systems for i in system.iterfind("{*}imports/{*}import[@name]"))
    return sorted({i.attrib["name"] for i in imports} - {_text_of(s, "name") for s in systems})


def _child(parent: Element, name: str) -> Element:
    child = parent.find(f"{{*}}{name}")
    return etree.SubElement(parent, f"{{{NAMESPACE}}}{name}") if child is None else child
