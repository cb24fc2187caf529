"""Parses and serializes XML as Java UIMA does. Errors never quote the document."""

import re
from collections.abc import Iterable
from contextlib import suppress

from lxml import etree

from mcn_uima import limits
from mcn_uima.errors import DocumentError, OutOfMemory

_VERSION_1_1 = re.compile(rb"""(?:\xef\xbb\xbf)?<\?xml\s+version\s*=\s*["']1\.1["'][^>]*>""")
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!utf-?8)""", re.IGNORECASE)
_LINE_ENDS_1_1 = re.compile(rb"\r?\xc2\x85|\xe2\x80\xa8")
_VERBATIM = r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|<\?.*?\?>"
_REFERENCE = re.compile(
    f"{_VERBATIM}|&#(?:x0*([0-9a-fA-F]{{1,6}})|0*([0-9]{{1,7}}));".encode(), re.S
)
_NEEDS_REFERENCE = re.compile(f"{_VERBATIM}|([\x7f-\x9f\u2028\ufdd0-\ufdef])", re.S)

# XML 1.1 allows control characters such as `&#12;`, and libxml2 does not. In the tree they are
# replaced by placeholders: the 32 noncharacters from U+FDD0, which Unicode keeps for internal use.
_PLACEHOLDER = 0xFDD0
_RAW_PLACEHOLDER = re.compile(rb"\xef\xb7[\x90-\xaf]")
_CONTROLS = {_PLACEHOLDER + code: code for code in range(32)}
_AS_PLACEHOLDERS = {code: mark for mark, code in _CONTROLS.items() if chr(code) not in "\t\n\r"}
_NOT_IN_XML_1_1 = re.compile(r"[\0\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff]")
_NONCHARACTER = "is XML 1.1 with a noncharacter from U+FDD0 to U+FDEF, which is not supported."

_ESCAPED_DIGIT = re.compile(rb"&#(?:0*(?:4[89]|5[0-7])|x0*3[0-9]);")

_OPTIONS = {"resolve_entities": False, "no_network": True, "huge_tree": True}


class _RootFound(Exception):
    """Stops the parser. Its message is the root element's tag."""


class _PrologReader:
    """A parser target that stops at the root element, and refuses a DOCTYPE before that."""

    def doctype(self, *_: object) -> None:
        raise DocumentError("has a DOCTYPE, which UIMA never writes and which is unsafe to read.")

    def start(self, tag: str, *_: object) -> None:
        raise _RootFound(tag)

    def close(self) -> None:
        pass


def root_tag(chunks: Iterable[bytes]) -> str:
    """The root element's tag, reading no further. Empty if the XML is broken before it."""
    parser = etree.XMLParser(target=_PrologReader(), **_OPTIONS)  # type: ignore[call-overload]
    try:
        with suppress(etree.XMLSyntaxError):
            for chunk in chunks:
                parser.feed(chunk)
            parser.close()
    except _RootFound as root:
        return str(root)
    return ""


def parse(data: bytes) -> etree._Element:
    """Parse a document, or raise a `DocumentError` that says where it breaks."""
    if not data or data.isspace():
        raise DocumentError("is empty.")
    _check_element_count(data)
    has_root = root_tag(data[start : start + 4096] for start in range(0, len(data), 4096))
    parser = etree.XMLParser(strip_cdata=False, **_OPTIONS)  # type: ignore[call-overload]
    try:
        root: etree._Element = etree.fromstring(_as_xml_1_0(data), parser)
    except MemoryError:
        raise OutOfMemory from None
    except etree.XMLSyntaxError as error:
        if error.code == etree.ErrorTypes.ERR_NO_MEMORY:
            raise OutOfMemory from None
        # libxml2's own message may quote the note, so only the error's name is passed on.
        line, column = error.position
        where = f"line {line:,}, column {column:,}"
        if not has_root and not data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise DocumentError("is not XML, so it is not XMI.") from None
        if not re.search(rb"</[^<>]*(XMI|CAS|Description)\s*>", data[-1024:]):
            raise DocumentError(f"is cut off, or is not XMI: its XML breaks at {where}.") from None
        cause = parser.error_log.filter_from_errors()[0].type_name
        cause = re.sub(r"^.*?ERR_", "", cause).replace("_", " ").lower()
        raise DocumentError(f"is not well-formed XML: {cause} at {where}.") from None
    return root


def _check_element_count(data: bytes) -> None:
    """Bound the tree's memory before it is built. Each tag has a `<`, and each attribute a `=`."""
    limit = limits.most_elements()
    # Each takes at least four bytes, so a document of ordinary size needs no counting.
    if len(data) > 4 * limit and data.count(b"<") + data.count(b"=") > limit:
        raise DocumentError(
            f"has more than {limit:,} elements and attributes, which is the limit. "
            f"The environment variable {limits.ELEMENTS_VARIABLE} raises it."
        )


def serialize(root: etree._Element) -> bytes:
    """Write UTF-8 with a declaration and no byte-order mark, as Java's `CasIOUtils` needs."""
    tree = root.getroottree()
    standalone = tree.docinfo.standalone or None
    declaration = f'<?xml version="{tree.docinfo.xml_version}" encoding="UTF-8"'
    declaration += ' standalone="yes"?>' if standalone else "?>"
    body = etree.tostring(tree, encoding="UTF-8", xml_declaration=False)
    if tree.docinfo.xml_version == "1.1":
        body = _NEEDS_REFERENCE.sub(_as_reference, body.decode()).encode()
    return b"".join((declaration.encode(), b"\n", body, b"\n"))


def searchable_bytes(data: bytes, root: etree._Element) -> bytes:
    """The bytes of a parsed document, in a form where every name and digit is plain ASCII."""
    encoding = root.getroottree().docinfo.encoding or "UTF-8"
    is_utf_8 = encoding.upper() == "UTF-8" and b"\0" not in data[:4]
    if is_utf_8 and not _ESCAPED_DIGIT.search(data):
        return data
    return etree.tostring(root, encoding="UTF-8")


def is_version_1_1(element: etree._Element) -> bool:
    return element.getroottree().docinfo.xml_version == "1.1"


def restore_controls(text: str, element: etree._Element) -> str:
    """Turn the placeholders in a string from the element's tree back into control characters."""
    return text.translate(_CONTROLS) if is_version_1_1(element) else text


def with_placeholders(text: str) -> str:
    """A string that lxml accepts. What not even XML 1.1 can hold here becomes U+FFFD."""
    return _NOT_IN_XML_1_1.sub("\ufffd", text).translate(_AS_PLACEHOLDERS)


def as_version_1_1(document: str) -> bytes:
    """Turn XML 1.0 that has placeholders into XML 1.1 that has their control characters."""
    body = _NEEDS_REFERENCE.sub(_as_reference, re.sub(r"\A<\?xml[^>]*>", "", document))
    return f'<?xml version="1.1" encoding="UTF-8"?>{body}'.encode()


def _as_xml_1_0(data: bytes) -> bytes:
    """Rewrite XML 1.1 so that libxml2, which knows only the rules of 1.0, reads what Java does."""
    declaration = _VERSION_1_1.match(data)
    if not declaration:
        return data
    if not _OTHER_ENCODING.search(declaration[0]):
        if _RAW_PLACEHOLDER.search(data):
            raise DocumentError(_NONCHARACTER)
        data = _LINE_ENDS_1_1.sub(b"\n", data)
    return _REFERENCE.sub(_as_placeholder, data)


def _as_placeholder(match: re.Match[bytes]) -> bytes:
    code = int(match[1], 16) if match[1] else int(match[2] or 0)
    if code in _CONTROLS:
        raise DocumentError(_NONCHARACTER)
    return b"&#%d;" % (_PLACEHOLDER + code) if 0 < code < 32 and code not in b"\t\n\r" else match[0]


def _as_reference(match: re.Match[str]) -> str:
    return f"&#{_CONTROLS.get(ord(match[1]), ord(match[1]))};" if match[1] else match[0]
