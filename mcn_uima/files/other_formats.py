"""Recognizes formats that users pass by mistake, so that a refusal can name one and the way out.

Each description completes a sentence that starts with the file's path.
"""

import gzip
import re
import zipfile
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from mcn_uima.uima.json_cas import is_json_cas

INCEPTION_PROJECT = "exportedproject.json"
"""The file at the top of every INCEpTION or WebAnno project export."""

_HEAD_BYTES = 65_536
_FILES_TRIED = 50

_SPREADSHEET = 'In the spreadsheet, save the sheet as "CSV UTF-8", and pass that file.'
_TO_OBO = (
    "`build` reads an ontology as OBO. Download its .obo release, or make one with ROBOT: "
    "`robot convert --input FILE --check false --output terms.obo`."
)
_INCEPTION = (
    "is an INCEpTION project export. Export the project with UIMA CAS JSON as its secondary "
    "format, unzip it, and pass its folder `curation` or `annotation`, with --mention-type and "
    "--concept-feature."
)
_UMLS_RELEASE = (
    "is a UMLS download that is not yet unpacked. Unzip it, and any *-meta.nlm files in it, which "
    "are ZIP archives too. Then pass the folder META to `build`."
)
_BY_MEMBER = {
    r"xl/workbook\.(xml|bin)": f"is an Excel workbook (.xlsx). {_SPREADSHEET}",
    r"(.*/)?exportedproject[^/]*\.json": _INCEPTION,
    r"(.*/)?(META/MR\w+\.RRF.*|MRCONSO\.RRF.*|[^/]*-meta\.nlm|mmsys\.jar)": _UMLS_RELEASE,
}
"""The descriptions of ZIP archives, by the name of a member that tells what one is."""
_XML, _JSON = r"\s*<.*?", r"\s*[\[{].*?"
_TURTLE = r"(\s*#[^\n]*+)*+\s*(@(prefix|base) |prefix[(:]|prefix \w*:).*?"
"""The start of a file in Turtle, or in OWL's functional or Manchester syntax."""
_BY_CONTENT = {
    rf'{_XML}<(\w+:)?CodeSystem\b[^>]*hl7\.org/fhir|{_JSON}"resourceType"\s*:\s*"CodeSystem"': (
        "is a FHIR CodeSystem. `build` reads a table: write each concept's `code` and `display` "
        "to a CSV file under those headings, with its designations under `synonyms`."
    ),
    rf'{_XML}<(\w+:)?ValueSet\b[^>]*hl7\.org/fhir|{_JSON}"resourceType"\s*:\s*"ValueSet"': (
        "is a FHIR ValueSet. `build` reads a table: write the `code` and `display` of each "
        "concept in its expansion to a CSV file under those headings."
    ),
    rf"({_XML}|{_TURTLE})(<|[\"'])http://www\.w3\.org/2002/07/owl#": (
        f"is an OWL ontology. {_TO_OBO}"
    ),
    rf'{_JSON}"graphs"\s*:\s*\[': f"is an ontology in OBO Graphs JSON. {_TO_OBO}",
    rf'{_XML}(?<=<)(!DOCTYPE collection|collection\b[^>]*>\s*<source)|{_JSON}"passages"\s*:\s*\[': (
        "is BioC. `train` and `evaluate` read the same corpus as PubTator or brat, and `annotate` "
        "reads UIMA XMI or JSON CAS. Download it in one of those formats, or convert it."
    ),
    rf'{_JSON}"_(context|views)"\s*:\s*{{': (
        "is UIMA's legacy JSON, which cannot be read back into a CAS. Export the document as "
        "UIMA CAS JSON 0.4.0, or as XMI."
    ),
}
_A_DOCUMENT = "a document for `annotate` and not a table or a vocabulary."


def other_format(path: Path) -> str | None:
    """What the file is and what to do about it, if it has a format that no command reads."""
    head = first_bytes(path)
    if head.startswith(b"PK\x03\x04"):
        return _archive_format(path, head)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        return f"is an Office file, such as an .xls or encrypted workbook. {_SPREADSHEET}"
    if path.name == INCEPTION_PROJECT:
        return _INCEPTION.replace("is an", "is part of an", 1)
    text = head.decode("utf-8-sig", "replace")
    if is_json_cas(head) or "http://www.omg.org/XMI" in text:
        return None  # a note may quote anything
    matches = (what for start, what in _BY_CONTENT.items() if re.match(start, text, re.I | re.S))
    return next(matches, None)


def other_than_a_table(path: Path) -> str | None:
    """What a file is and what to do about it, if it is no table. A document is none either."""
    if is_json_cas(head := first_bytes(path)):
        return f"is UIMA's JSON CAS, which is {_A_DOCUMENT} Pass a CSV file in its place."
    if re.match(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<xmi:XMI\b", head):
        return f"is UIMA XMI, which is {_A_DOCUMENT} Pass a CSV file in its place."
    return other_format(path)


def first_of_other_format(files: Iterable[Path]) -> str:
    """A sentence on the first file of another format, or "", for a folder with nothing to read."""
    for path in islice(files, _FILES_TRIED):
        if description := other_format(path):
            return f" {path} {description}"
    return ""


def _archive_format(path: Path, head: bytes) -> str:
    if b"application/vnd.oasis.opendocument.spreadsheet" in head[:100]:
        return f"is an OpenDocument spreadsheet (.ods). {_SPREADSHEET}"
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return "is a ZIP archive that is cut off or damaged. Get it again, and unzip it."
    for pattern, description in _BY_MEMBER.items():
        if any(re.fullmatch(pattern, member, re.IGNORECASE) for member in members):
            return description
    return "is a ZIP archive. Unzip it, and pass what it holds."


def first_bytes(path: Path) -> bytes:
    """The file's first bytes. It is for the file's reader to say why there are none."""
    try:
        if not path.is_file():  # a pipe cannot be read twice
            return b""
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except (OSError, EOFError, zlib.error):
        return b""
