"""The sections of a clinical note, such as "Allergies": their names, and how they are found."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from mcn_uima.text import Span, words_of

ALLERGIES, FAMILY_HISTORY, IMMUNIZATIONS = "allergies", "family history", "immunizations"
HISTORIES = ("past medical history", "past surgical history")
LISTS = (ALLERGIES, FAMILY_HISTORY, *HISTORIES)
"""The sections that are short lists, and that change what their mentions say of the patient."""
# A name, its LOINC code, and its other headings. Plurals need no entry.
_TABLE = """
allergies | 48765-2 | adverse reaction, adverse drug reaction, adr, drug sensitivity
family history | 10157-6 | fh, f h, fhx, famhx, fam hx, family hx, fmh, fmhx, family medical history
family history | 10157-6 | family psychiatric history, family health history, past family history
family history | 10157-6 | family history of cancer, family cancer history, family ocular history
chief complaint | 10154-3 | cc, presenting complaint, reason for visit
reason for referral | 42349-1 | reason for consultation, reason for consult
history of present illness | 10164-2 | hpi, history present illness, present illness
history of present illness | 10164-2 | history of the present illness, history of presenting illness
past medical history | 11348-0 | pmh, pmhx, medical history, past history, past medical hx
past surgical history | 10167-5 | psh, pshx, surgical history, past surgical hx, previous surgery
social history | 29762-2 | sh, shx, social hx, soc hx, personal history
medications | 10160-0 | med, medication at home
medications | 10160-0 | medication on admission, admission medication, medication history, medicine
discharge medications | 10183-2 | medication on discharge, medication at discharge
immunizations | 11369-6 | vaccination
problem list | 11450-4 | active problem
review of systems | 10187-3 | ros, system review
physical examination | 29545-1 | physical exam, exam, examination, pe
vital signs | 8716-3 | vital
subjective | 61150-9 |
objective | 61149-1 |
results | 30954-2 | lab, laboratory, laboratory data, lab data, lab result, laboratory result
results | 30954-2 | laboratory study, diagnostic study, pertinent result
findings | 59776-5 | operative finding
impression | 19005-8 |
assessment | 51848-0 |
plan | 18776-5 | recommendation, treatment plan, plan of care
assessment and plan | 51847-2 | a p, assessment plan, impression and plan, impression plan
diagnoses | 29548-5 | diagnosis, final diagnosis
admission diagnoses | 46241-6 | admission diagnosis, admitting diagnosis
discharge diagnoses | 11535-2 | discharge diagnosis
preoperative diagnoses | 10219-4 | preoperative diagnosis, preop diagnosis
postoperative diagnoses | 10218-6 | postoperative diagnosis, postop diagnosis
hospital course | 8648-8 | brief hospital course
indications | 59768-2 | indication for procedure, indication for surgery
anesthesia | 59774-0 |
procedure | 29554-3 | operation, procedure performed, operation performed, operative procedure
procedure | 29554-3 | description of procedure, procedure in detail, detail of procedure
complications | 55109-3 |
instructions | 69730-0 | discharge instruction, patient instruction
"""
_RELATIVES = words_of(
    """
    mother father mom dad parent sister brother sibling son daughter child children aunt uncle
    cousin niece nephew grandmother grandfather grandparent maternal paternal mgm mgf pgm pgf
    """
)
_BODY_SYSTEMS = words_of(
    """
    general gen constitutional appearance vital heent head eye ear nose throat ent mouth neck chest
    lung pulmonary respiratory resp heart cardiac cardiovascular cv breast abdomen abd abdominal
    gastrointestinal gi genitourinary gu genitalia pelvic rectal back musculoskeletal msk extremity
    ext skin integumentary neuro neurologic neurological psych psychiatric endocrine hematologic
    hematological lymphatic lymph vascular immunologic allergic
    """
)
_SUBHEADINGS = {
    ALLERGIES: words_of("food environmental latex other reaction severity allergen"),
    FAMILY_HISTORY: _RELATIVES,
    **dict.fromkeys(("physical examination", "review of systems", "objective"), _BODY_SYSTEMS),
}
_DRUGS = words_of("medication med medicine drug")
_QUALIFIERS = words_of(
    "pertinent significant relevant current active outpatient inpatient home present list brief"
)
"""Words that a heading may add without naming another section."""
_TITLE_ENDINGS = words_of("history medication exam examination course result study data plan")
_ALLERGY_QUALIFIERS = words_of(
    """
    and to or known no drug medication medicine med food environmental other current history of list
    adverse reaction intolerance sensitivity contraindication alert adr patient
    """
)
"""What a heading may say beside "allergy", as in "Allergies and adverse drug reactions"."""
_ROWS = [[cell.strip() for cell in line.split("|")] for line in _TABLE.strip().splitlines()]
LOINC_CODES = {name: code for name, code, _ in _ROWS}
_PLAIN = str.maketrans("\xa0\u2022\u25cf\u25aa\u00b7\u2013\u2014", " ------")
_LONE_RETURN = re.compile(r"\r(?!\n)")
_MARKER = r"[-*+][ \t]|\d{1,2}[.)][ \t]"
_HEADING = re.compile(
    rf"""
    (?:^|(?<=[.,:;)])|(?<=\S[ \t]{{2}}))  # it starts a line, or a sentence of a note without lines
    (?P<indent>[ \t]*+)(?P<marker>{_MARKER})?[-*#=\[| ]{{0,8}}+
    (?P<words>[^\W\d_][^\W_]*+(?:(?:[ ]?[/&][ ]?|[ '-])[^\W_]++){{0,6}}+)
    (?:[ ]?\([^()\n]{{0,40}}\))?[ *#=\]]*+
    (?:\t*+(?P<colon>:)|[\t|]|(?<=[ ])-[ ]|(?=,|\r?$))
    (?:[ \t*]*+\r?\n[ \t]*+[-=_]{{3,}}+)?  # it may be underlined
    """,
    re.MULTILINE | re.VERBOSE,
)
_BLANK_LINE = re.compile(rf"\n[ \t]*+\r?\n\s*+(?:(?P<marker>{_MARKER})|(?P<word>\w+))?")
_ITEM = re.compile(rf"\n(?P<indent>[ \t]*+)(?P<marker>{_MARKER})")
_NARRATIVE = re.compile(
    r"(?:\n\s*+|\.,)(?:He|She|(?:The p|P)atient|Pt)\b(?![^.\n]*(?i:allerg|react|toler))"
)
"""A new line about the patient, and not about an allergy."""
_CONTENT = re.compile(r"[^\s,]")
IsEntry = Callable[[str, int], bool]
"""Whether an entry of this section, such as a drug among the allergies, starts at this offset."""


class Section(NamedTuple):
    """A section of a note."""

    span: Span
    heading: str


def find_sections(text: str, is_entry: IsEntry = lambda *_: False) -> list[Section]:
    """The sections that have a well-known heading, each under its name and with its heading.

    Any other heading only ends a section, since it could be any words of the note, such as a name.
    """
    text, sections, current = _plain(text), [], None
    for heading in _headings(text):
        if current and current.name:
            is_label = not heading.name and is_entry(current.name, heading.words[0])
            if is_label or _is_inside(current, heading, text):
                continue
            sections.append(_section(current, current.name, heading.span[0], text))
        current = heading
    if current and current.name:
        sections.append(_section(current, current.name, len(text), text))
    return sections


def known_headings(text: str) -> list[Span]:
    """Where the words of each well-known heading stand."""
    return [heading.words for heading in _headings(_plain(text)) if heading.name]


def is_body_system(heading: str) -> bool:
    """Whether the words could label a part of an examination, as "Skin" does."""
    return _BODY_SYSTEMS.issuperset(_words(heading))


def _plain(text: str) -> str:
    return _LONE_RETURN.sub("\n", text if text.isascii() else text.translate(_PLAIN))


def section_at(sections: Sequence[Section], begin: int, end: int) -> Section | None:
    """The section that holds a span. `sections` are in order."""
    at = bisect_right(sections, begin, key=lambda section: section.span[0])
    return sections[at - 1] if at and end <= sections[at - 1].span[1] else None


def _words(heading: str) -> tuple[str, ...]:
    """A heading's words, in lower case and singular, without punctuation."""
    words = re.findall(r"[^\W_]+", heading.lower().replace("&", " and "))
    return tuple(
        re.sub(r"(?<=\w{3})s$", "", re.sub("ies$", "y", word.replace("oses", "osis")))
        for word in words
    )


_NAMES = {
    _words(heading): name
    for name, _, headings in _ROWS
    for heading in filter(None, (name, *headings.split(",")))
}


@lru_cache(maxsize=1_024)
def _section_name(heading: str) -> str | None:
    """The name of the section that has this heading, in any spelling, if it is well known."""
    words = _words(heading)
    if name := _NAMES.get(words):
        return name
    words = tuple(word for word in words if word not in _QUALIFIERS)
    is_whole = words[:1] != ("and",)  # and not the end of "Medical, social, and allergy history"
    if is_whole and set(words) - _ALLERGY_QUALIFIERS in ({"allergy"}, {"allergen"}):
        return ALLERGIES
    return _NAMES.get(words)


def _is_title(line: str) -> bool:
    """Whether these words are a heading even without a colon, as "Birth History" is."""
    is_capitalized = all(word[0].isupper() for word in line.split() if len(word) > 3)
    return bool(_section_name(line)) or (is_capitalized and _words(line)[-1] in _TITLE_ENDINGS)


def normal_heading(heading: str) -> str:
    """A producer's heading as its section's name, or else in lower case and without punctuation."""
    return _section_name(heading) or " ".join(re.findall(r"[^\W_]+", heading.lower()))


def _is_subheading(section: str | None, heading: str, *, is_first: bool = False) -> bool:
    """Whether a heading belongs inside this section, as "Lungs" does in an examination.

    "Medications" is a kind of allergy only if it comes before any allergy is listed.
    """
    if is_first and section == ALLERGIES and _DRUGS.issuperset(_words(heading)):
        return True
    return not _SUBHEADINGS.get(section or "", frozenset()).isdisjoint(_words(heading))


class _Heading(NamedTuple):
    span: Span
    words: Span
    name: str | None
    """The name of its section, if it is a well-known heading."""
    indent: int
    marker: str | None
    """The bullet or the number before it."""


def _headings(text: str) -> Iterator[_Heading]:
    for match in _HEADING.finditer(text):
        words, begin = match["words"], match.start()
        starts_line = begin == 0 or text[begin - 1] == "\n"
        if match["colon"]:
            is_heading = starts_line or words.isupper()
            is_heading = is_heading or (words[0].isupper() and bool(_section_name(words)))
        elif starts_line:  # without its capital, "allergies" is only a line that was wrapped
            is_heading = (
                words[0].isupper() and _is_title(words) and not text.startswith(",", match.end())
            )
        else:  # some exports have a comma for each line break: "NKDA.,MEDICATIONS,1. Aspirin"
            is_heading = words.isupper() and text.endswith(".,", 0, begin) and _is_title(words)
        if is_heading:
            indent = len(match["indent"]) if starts_line else 0
            marker = match["marker"] if starts_line else None
            yield _Heading(match.span(), match.span("words"), _section_name(words), indent, marker)


def _is_inside(outer: _Heading, heading: _Heading, text: str) -> bool:
    """Whether a heading only labels a part of the section, as "Mother:" does."""
    is_first = not _CONTENT.search(text, outer.span[1], heading.span[0])
    if _is_subheading(outer.name, text[slice(*heading.words)], is_first=is_first):
        return True
    is_set_in = heading.indent > outer.indent or bool(heading.marker and not outer.marker)
    return is_set_in and not heading.name


def _section(heading: _Heading, name: str, end: int, text: str) -> Section:
    """A section that is one item of a list ends with that item, and a list with its paragraph."""
    begin, start = heading.span
    if heading.marker and name in LISTS:
        is_numbered = heading.marker[0].isdigit()
        siblings = (
            item.start()
            for item in _ITEM.finditer(text, start, end)
            if len(item["indent"]) <= heading.indent and item["marker"][0].isdigit() == is_numbered
        )
        end = next(siblings, end)
    if name in LISTS and (content := _CONTENT.search(text, start, end)):
        blanks = list(_BLANK_LINE.finditer(text, start, end))
        is_double_spaced = blanks and blanks[0].start() < content.start()
        breaks = (
            blank.start()
            for blank in blanks
            if not (
                is_double_spaced or blank["marker"] or _is_subheading(name, blank["word"] or "")
            )
        )
        end = next(breaks, end)
        if name == ALLERGIES and (narrative := _NARRATIVE.search(text, content.end(), end)):
            end = narrative.start()
    return Section((begin, end), name)
