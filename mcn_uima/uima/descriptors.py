"""A site's type system descriptors.

cassis is not used here: it refuses a descriptor whose supertypes are declared elsewhere, and a
site's usually imports cTAKES's from the Java classpath.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lxml import etree

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.uima import xml
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, PACKAGE, Types

log = logging.getLogger(__name__)

NAMESPACE = "http://uima.apache.org/resourceSpecifier"


def is_descriptor(root_tag: str) -> bool:
    return root_tag.startswith(f"{{{NAMESPACE}}}") or root_tag == "typeSystemDescription"


def read_types(paths: Iterable[str | os.PathLike[str]]) -> Types:
    types = types_of(read_descriptors(paths).values())
    for name in sorted(set(types.supertypes.values()) - types.supertypes.keys()):
        if not name.startswith((PACKAGE, "uima.")):
            log.warning("The supertype %s is not declared. Pass its descriptor too.", name)
    return types


def read_descriptors(paths: Iterable[str | os.PathLike[str]]) -> dict[Path, etree._Element]:
    """Read the descriptors, and those that they import by location."""
    roots: dict[Path, etree._Element] = {}
    queue = [Path(path).resolve() for path in paths]
    for path in queue:
        if path not in roots:
            roots[path] = _read(path)
            for element in roots[path].iterfind(".//{*}import[@location]"):
                location = unquote(urlsplit(element.attrib["location"]).path)
                queue.append((path.parent / location).resolve())
    return roots


def types_of(roots: Iterable[etree._Element]) -> Types:
    supertypes: dict[str, str] = {}
    features: dict[str, dict[str, str]] = {}
    separate_arrays = False
    for description in (found for root in roots for found in root.iter("{*}typeDescription")):
        name = value(description, "name")
        supertypes[name] = value(description, "supertypeName")
        for feature in description.iter("{*}featureDescription"):
            features.setdefault(name, {})[value(feature, "name")] = value(feature, "rangeTypeName")
            separate_arrays |= (
                value(feature, "name") == CONCEPTS_FEATURE
                and value(feature, "multipleReferencesAllowed").lower() == "true"
            )
    return Types(supertypes, features, separate_arrays)


def _read(path: Path) -> etree._Element:
    try:
        root = xml.parse(path.read_bytes())
    except OSError as error:
        raise McnError(f"{path}: this descriptor cannot be read: {error.strerror}.") from None
    except DocumentError as error:
        raise McnError(f"{path}: {error}") from None
    if not is_descriptor(str(root.tag)):
        raise McnError(f"{path}: is not a UIMA type system descriptor.")
    return root


def value(element: etree._Element, child: str) -> str:
    return element.findtext(f"{{*}}{child}", "").strip()
