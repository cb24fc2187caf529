"""A site's type system descriptors.

cassis is not used here: it refuses a descriptor whose supertypes are declared elsewhere, and a
site's usually imports cTAKES's from the Java classpath.
"""

import logging
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from lxml import etree

from mcn_uima.errors import DocumentError, McnError
from mcn_uima.uima import xml
from mcn_uima.uima.ctakes import CONCEPTS_FEATURE, PACKAGE, Types

log = logging.getLogger(__name__)

_NAMESPACE = "{http://uima.apache.org/resourceSpecifier}"


def is_descriptor(root_tag: str) -> bool:
    return root_tag.startswith(_NAMESPACE) or root_tag == "typeSystemDescription"


def read_types(paths: Iterable[str | os.PathLike[str]]) -> Types:
    """Read the descriptors, and those that they import by location."""
    supertypes: dict[str, str] = {}
    separate_arrays = False
    queue = [Path(path).resolve() for path in paths]
    for path in queue:
        root = _read(path)
        for description in root.iter("{*}typeDescription"):
            supertypes[_value(description, "name")] = _value(description, "supertypeName")
        separate_arrays |= any(
            _value(feature, "name") == CONCEPTS_FEATURE
            and _value(feature, "multipleReferencesAllowed").lower() == "true"
            for feature in root.iter("{*}featureDescription")
        )
        for element in root.iterfind(".//{*}import[@location]"):
            imported = (path.parent / unquote(element.attrib["location"])).resolve()
            if imported not in queue:
                queue.append(imported)

    for name in sorted(set(supertypes.values()) - supertypes.keys()):
        if not name.startswith((PACKAGE, "uima.")):
            log.warning("The supertype %s is not declared. Pass its descriptor too.", name)
    return Types(supertypes, separate_arrays)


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


def _value(element: etree._Element, child: str) -> str:
    return element.findtext(f"{{*}}{child}", "").strip()
