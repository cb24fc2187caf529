"""Reads ICD-10-CM: its order file, its codes file or its tabular XML.

Its titles are written for coders. By its conventions, a note that says only "asthma" is coded as
"Unspecified asthma, uncomplicated". So each code also gets the names that its title implies.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from lxml import etree

from mcn_uima.errors import McnError
from mcn_uima.files.other_formats import first_bytes
from mcn_uima.files.text_file import TextFile
from mcn_uima.text import squeeze
from mcn_uima.text.terms import fold
from mcn_uima.uima.xml import parse
from mcn_uima.vocabulary.entries import Edge, Entry, RowFilter, coded

_CODE = r"[A-Z][0-9A][0-9A-Z]{1,5}"
_ORDER_ROW = re.compile(rf"[0-9]{{5}} ({_CODE}) +[01] .{{60}} (\S.*)")
_CODES_ROW = re.compile(rf"(?=.{{7}} \S)({_CODE}) +(\S[^\t]*)")
_CATEGORY_LENGTH = 3
_NO_LATER_ENCOUNTER = re.compile(r"S06..[78][DS]")
"""The tabular list says in a note, and not in its markup, that these fatal injuries have none."""

_QUALITY = r"(?:site|type|organism|side|severity|stage|trimester|part|cause|eye|ear)"
_UNSTATED = re.compile(
    r" ?\([^()]*\)| ?\[[^][]*\]| NOS\b"  # words that the note may have or lack
    rf"|, (?:unspecified(?: {_QUALITY})?|{_QUALITY} (?:unspecified|not specified)"
    r"|not (?:otherwise )?specified(?: as [^,]*)?|unspecified (?:as to|whether) [^,]*)(?=,|$)"
    r"| (?:of|in|at) (?:an )?unspecified (?:site|type|cause|degree)\b|^unspecified type of "
    r"|(?<!and )(?<!or )\bunspecified (?!and |or )",
    re.IGNORECASE,
)
"""The parts of a title which say that the note says no more."""
_DEFAULT = re.compile(
    r"(?:,? without (?!.* (?:in|with) )[^,]*(?:(?:, [^,]*)+, (?:and|or) [^,]*)?"
    r"|,? uncomplicated|, not intractable|,? not elsewhere classified|,? NEC)$|^Essential "
)
"""A part of a title that a coder assumes where the note is silent."""
_EITHER = re.compile(r"(\w+) and (\w+)")
"""In a title such as "Syncope and collapse", "and" means "and/or"."""
_WITH_EXAMPLES = re.compile(r"[S-TV-Z]|F1|R402")
"""The codes of injuries, causes, circumstances, drug use and the coma scale."""
_SETTING = re.compile(r".* (?:in|manifestations of) ")
"""Leads to the disease of which a code has the manifestations."""


@dataclass
class _Code:
    """A code's title and its inclusion terms."""

    title: str
    terms: list[str] = field(default_factory=list)


def is_icd10cm(file: TextFile) -> bool:
    first = next(filter(None, map(str.rstrip, file.head)), "")
    # HCPCS and ICD-10-PCS have rows like those of the codes file.
    is_named = first.startswith("A000 ") or re.search("icd.?10.?cm", file.name)
    is_codes_file = is_named and _CODES_ROW.fullmatch(first)
    return bool(is_codes_file or _ORDER_ROW.fullmatch(first)) or _is_tabular(file)


def read_icd10cm(
    file: TextFile, lines: Iterable[str], row_filter: RowFilter
) -> Iterator[Entry | Edge]:
    """Read the codes, both the billable ones and the headers above them."""
    codes: dict[str, _Code] = {}
    if _is_tabular(file):
        if b"</ICD10CM.tabular" not in (data := file.read_bytes())[-1_000:]:
            raise McnError("is cut off: its XML does not end.")
        root = parse(data)
        for section in root.iter("section"):
            for category in section.iterfind("diag"):
                codes.update(_diagnoses(category, {}))
        yield from _sections(root)
    else:
        codes.update(_rows(lines))
    row_filter.unit, row_filter.read = "code", len(codes)
    headers = {header for code in codes for header in _headers_of(code)}
    for code in sorted(headers | codes.keys()):
        # A code that X pads to seven characters skips the levels between.
        above = [each for each in _headers_of(code) if each in codes or not each.endswith("X")]
        yield from (Edge(_dotted(code), _dotted(parent)) for parent in above[-1:])
    for code, names in _names(codes, headers).items():
        id_ = _dotted(code)
        yield coded(id_, "ICD10CM", id_, names)._replace(aliases=(code,) * (code != id_))


def _is_tabular(file: TextFile) -> bool:
    return b"<ICD10CM.tabular" in first_bytes(file.parts[0])[:1_000]


def _rows(lines: Iterable[str]) -> Iterator[tuple[str, _Code]]:
    for number, line in enumerate(map(str.rstrip, lines), 1):
        if row := _ORDER_ROW.fullmatch(line) or _CODES_ROW.fullmatch(line):
            yield row[1], _Code(row[2])
        elif line:
            raise McnError(
                f"line {number}: is cut off, or is not a row of ICD-10-CM's order file or codes "
                "file, whose columns have fixed widths."
            )


def _diagnoses(diag: etree._Element, extensions: Mapping[str, str]) -> Iterator[tuple[str, _Code]]:
    """Yield a `diag` element's code and those below it. `extensions` are its seventh characters."""
    code, title = (squeeze(diag.findtext(tag) or "") for tag in ("name", "desc"))
    if not (title and re.fullmatch(_CODE, code := code.replace(".", ""))):
        raise McnError(f"line {diag.sourceline}: this `diag` lacks its code or its `desc`.")
    own = {each.get("char", ""): each.text or "" for each in diag.iterfind("sevenChrDef/extension")}
    notes = (*diag.iterfind("inclusionTerm/note"), *diag.iterfind("includes/note"))
    terms = (squeeze(note.text or "") for note in notes)
    yield code, _Code(title, [term for term in terms if _stands_alone(term, code, title)])
    for child in (children := diag.findall("diag")):
        yield from _diagnoses(child, own or extensions)
    for character, meaning in () if children else (own or extensions).items():
        if not _NO_LATER_ENCOUNTER.fullmatch(extended := f"{code:X<6}{character}"):
            yield extended, _Code(f"{title}, {squeeze(meaning)}")


def _stands_alone(term: str, code: str, title: str) -> bool:
    """Whether an inclusion term is a name. Many only complete their title.

    "Axis" is under a fracture, and "Polyneuropathy" under disorders in Lyme disease. Where such
    terms are usual, a name must repeat a word of the title, or be marked as the default by "NOS".
    """
    if not term or re.search(r"\b[A-Z]\d\d|:", term):  # an instruction, which cites other codes
        return False
    setting = _SETTING.match(title)
    if " NOS" in term or not (setting or _WITH_EXAMPLES.match(code)):
        return True
    return not _stems(_stated(term)).isdisjoint(_stems(title[setting.end() if setting else 0 :]))


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{4,}", text.lower())}


def _sections(root: etree._Element) -> Iterator[Edge]:
    """Sections and chapters are no concepts, but `--under I30-I5A` can name them."""
    for chapter in root.iter("chapter"):
        span = re.search(r"\((\w{3}-\w{3})\)", chapter.findtext("desc") or "")
        for section in chapter.iterfind("section[@id]"):
            id_ = section.attrib["id"]
            yield from (
                Edge(squeeze(name.text or ""), id_) for name in section.iterfind("diag/name")
            )
            if span:
                yield Edge(id_, span[1])


def _headers_of(code: str) -> list[str]:
    """The codes that a code extends, from its category on."""
    return [code[:length] for length in range(_CATEGORY_LENGTH, len(code))]


def _dotted(code: str) -> str:
    return f"{code[:_CATEGORY_LENGTH]}.{code[_CATEGORY_LENGTH:]}".removesuffix(".")


def _names(codes: Mapping[str, _Code], headers: set[str]) -> dict[str, tuple[str, ...]]:
    """Each code's names, its title first.

    A header whose title a code below it implies hands its names over to that code. It is then
    named as the tabular list cites it, as in "Asthma (J45.-)".
    """
    claimed = _owners(codes, headers)
    titles, sources = {}, {code: _Code(each.title) for code, each in codes.items()}
    for code, each in codes.items():
        owners = claimed.get(fold(_stated(each.title)), {})
        heirs = [other for other in owners if other != code and other.startswith(code)]
        dash = ".-" if len(code) == _CATEGORY_LENGTH else "-"
        titles[code] = f"{each.title} ({_dotted(code)}{dash})" if heirs else each.title
        sources[heirs[0] if len(heirs) == 1 else code].terms += each.terms
        sources[code].title = "" if heirs else each.title
    names = {code: [title] for code, title in titles.items()}
    for owners in _owners(sources, headers).values():
        for code, name in owners.items():
            names[code].append(name)
    return {code: tuple(each) for code, each in names.items()}


def _owners(codes: Mapping[str, _Code], headers: set[str]) -> dict[str, dict[str, str]]:
    """For each name that some codes imply, the codes that get it, with their spelling.

    A code goes before the headers above it. Then the one with the least doubt wins. A name that
    several codes get with the same doubt goes only to those whose titles state it.
    """
    claims: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
    for code, each in codes.items():
        for doubt, name in _implied(each, is_billable=code not in headers):
            rivals = claims[fold(name)]
            rivals[code] = min(rivals.get(code, (doubt, name)), (doubt, name))
    claims.pop("", None)
    owners = {}
    for key, rivals in claims.items():
        above = {header for code in rivals for header in _headers_of(code)}
        least = min(rivals[code][0] for code in rivals.keys() - above)
        best = {c: name for c, (doubt, name) in rivals.items() if doubt == least and c not in above}
        stated = {code: name for code, (doubt, name) in rivals.items() if not doubt}
        owners[key] = best if len(best) == 1 or not least else stated
    return owners


def _implied(code: _Code, *, is_billable: bool) -> Iterator[tuple[int, str]]:
    """Yield what a note may say for this code to apply, each after its doubt.

    That is 0 for the title, 1 for an inclusion term, and more for each thing that a coder assumes.
    """
    doubt, name = 1, _stated(code.title)
    yield 0, name
    yield from ((1, _stated(term)) for term in code.terms)
    while is_billable and (shorter := _DEFAULT.sub("", name, count=1)) != name:
        doubt, name = doubt + 1, shorter
        yield doubt, name
    if is_billable and (either := _EITHER.fullmatch(name)):
        yield from ((doubt + 1, word) for word in either.groups())


def _stated(text: str) -> str:
    name = squeeze(_UNSTATED.sub("", text))
    return name[:1].upper() + name[1:]
