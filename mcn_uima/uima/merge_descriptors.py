"""Several type system descriptors as one."""

import logging
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path

from lxml import etree

from mcn_uima.errors import McnError
from mcn_uima.uima import xml
from mcn_uima.uima.descriptors import NAMESPACE, read_descriptors, types_of, value
from mcn_uima.uima.xmi import Element

log = logging.getLogger(__name__)


def merge_descriptors(paths: Iterable[Path]) -> bytes:
    """As in UIMA, a type that is declared twice gets the features of both declarations."""
    descriptors = read_descriptors(paths)
    types = types_of(descriptors.values())
    declared: dict[str, Element] = {}
    for path, root in descriptors.items():
        for description in root.iter("{*}typeDescription"):
            name = value(description, "name")
            first = declared.setdefault(name, deepcopy(description))
            old, new = (value(d, "supertypeName") for d in (first, description))
            if old != new and old in types.lineage(new):
                next(first.iterchildren("{*}supertypeName")).text = new
            elif new not in types.lineage(old):
                raise McnError(f"{path}: derives {name} from {new}, and another from {old}.")
            _add_features(first, description, path)

    merged = etree.Element(f"{{{NAMESPACE}}}typeSystemDescription", nsmap={None: NAMESPACE})
    imports = _imports_by_name(descriptors.values())
    used = {kind for own in types.features.values() for kind in own.values()}
    lacking = used.union(types.supertypes.values()) - declared.keys()
    if not imports and (lacking := {name for name in lacking if not name.startswith("uima.")}):
        log.warning("Java will need the descriptors of these too: %s.", ", ".join(sorted(lacking)))
    for name in imports:
        log.warning("%s is imported by name. Pass it too, or have it on Java's classpath.", name)
        etree.SubElement(_child(merged, "imports"), f"{{{NAMESPACE}}}import", name=name)
    _child(merged, "types").extend(declared.values())
    etree.indent(merged)
    return xml.serialize(merged)


def _add_features(target: Element, description: Element, path: Path) -> None:
    features = "{*}features/{*}featureDescription"
    ranges = {value(f, "name"): value(f, "rangeTypeName") for f in target.iterfind(features)}
    for feature in description.iterfind(features):
        name, kind = value(feature, "name"), value(feature, "rangeTypeName")
        if name not in ranges:
            _child(target, "features").append(deepcopy(feature))
        elif ranges[name] != kind:
            raise McnError(
                f"{path}: makes {value(target, 'name')}:{name} a {kind}, and another makes it a "
                f"{ranges[name]}."
            )


def _imports_by_name(roots: Iterable[Element]) -> list[str]:
    """But for those that are here. cTAKES's descriptor bears the name that it is imported by."""
    systems = [system for root in roots for system in root.iter("{*}typeSystemDescription")]
    imports = (i for system in systems for i in system.iterfind("{*}imports/{*}import[@name]"))
    return sorted({i.attrib["name"] for i in imports} - {value(s, "name") for s in systems})


def _child(parent: Element, name: str) -> Element:
    child = parent.find(f"{{*}}{name}")
    return etree.SubElement(parent, f"{{{NAMESPACE}}}{name}") if child is None else child
