"""False hits: mentions that a dictionary marked, but that are no medical term where they stand.

`suspicion` reads a mention in its document, before it is linked. `veto` then tests that suspicion,
and the mention's class and letter case, against each concept. docs/method.md lists the kinds.
"""

import re

from mcn_uima.linking.vetoes import Veto
from mcn_uima.records import Concept, Mention
from mcn_uima.text import language
from mcn_uima.text.abbreviations import is_acronym_among
from mcn_uima.text.language import is_common_word, is_everyday_word, is_listed
from mcn_uima.text.windows import WORD, occurrences
from mcn_uima.uima.ctakes import DISORDERS, excludes_disorders, likely_tuis

UNIT, TITLE, FRAGMENT, EVERYDAY_WORD = "unit_of_measure", "title", "fragment", "everyday_word"
OTHER_SENSE = "other_sense"
"""The kind for an abbreviation whose context shows a sense to which it cannot be linked."""
KINDS = (UNIT, TITLE, FRAGMENT, EVERYDAY_WORD, OTHER_SENSE)
CLASS, ACRONYM = "class", "acronym"
"""The kinds for a body part or a drug that is no disorder, and for "all" that is not ALL."""

_UNIT = (
    "(?:[kmnu\u00b5\u03bc]?g|mcg|gm|[dmu\u00b5]?l|cc|[cmnk]?m|meq|m?mol|i?u|units?|oz|lbs?|ft|mmhg"
    "|m?sec|ms|mins?|hrs?|h|hz|c?gy|fr|bpm|mv|cal|kcal)"
)
_UNITS = re.compile(rf"(?:[\d.,]+[ -]?)?{_UNIT}(?:/{_UNIT})*", re.IGNORECASE)
_QUANTITY_BEFORE = re.compile(rf"(?<![^\W\d])\d[\d.,]*(?<![.,])[ \xa0-]?(?:{_UNIT}/)*$", re.I)
_NO_QUANTITY_BEFORE = re.compile(
    r"(?:\b(?:type|stage|grade|class|day|age|in|since|problem|item) |#|\d/)[\d.]+[ -]?$",
    re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"(?:^|[\r\n])[ \t]*\d{1,2} $")
_VALUE_AFTER = re.compile(r"[ :=]+\d+\.\d")
_TITLE = re.compile(r"(?:Mr|Mrs|Ms|Dr|Miss)\.?")
_NAME_AFTER = re.compile(r"\.?\s*[A-Z_\[*]")
_DOTTED = re.compile(r"(?<![\w.])(?:[a-z]\.){1,4}[a-z](?![\w])\.?", re.IGNORECASE)
_UNIT_OR_TITLE = re.compile(
    r"(?:kilo|deci|centi|milli|micro|nano|cubic centi|international )?"
    r"(?:gram|met(?:er|re)|lit(?:er|re)|unit|equivalent|mole|pound|ounce|foot|feet|mile|inch|second"
    r"|minute|hour|hertz|gray|volt|calorie|(?:beat|breath)(?=s per))"
    r"s?(?:(?: per |/).*| of mercury)?"
    r"|mister|miss|doctor|m(?:rs?|s)\.",
    re.IGNORECASE,
)
_QUANTITY_TUIS = frozenset({"T079", "T081"})
_MID_SENTENCE = re.compile(r"[a-z,] $")
_DOSE_OR_LINE_END = re.compile(rf" ?\d[\d.]* ?(?:%|{_UNIT}\b)|[ \t]*(?:[\r\n]|$)", re.IGNORECASE)
_LONGEST_ACRONYM = 4
_ENGLISH_SHARE = 1 / 3
"""The least share of everyday words around a mention, for its text to count as English."""
_REACH = 40
"""How many characters on each side are read."""

_TRUE_WORDS = {
    likely_tuis("MedicationMention"): language.SUBSTANCES,
    likely_tuis("AnatomicalSiteMention"): language.BODY_PARTS,
    likely_tuis("DiseaseDisorderMention"): language.DISORDERS,
}
"""The everyday words that are terms of each semantic group. Findings have too many to list."""


def suspicion(mention: Mention) -> str | None:
    """The kind of false hit that the mention may be. Without offsets, each occurrence must be."""
    text, document = mention.text.strip(), mention.document
    if not document or not (" " not in text or _UNITS.fullmatch(text)):
        return None
    if mention.begin is not None and mention.end is not None:
        return _suspicion_at(document, mention.begin, mention.end)
    kinds = {_suspicion_at(document, *span) for span in occurrences(text, document)}
    return kinds.pop() if len(kinds) == 1 else None


def veto(
    text: str,
    tuis: frozenset[str],
    kind: str | None,
    concept: Concept,
    name: str,
    is_labelled: bool,
) -> Veto | None:
    """Why the mention cannot be this concept, although it matches this name of it.

    `tuis` suit its class, and `kind` is the `suspicion`. `is_labelled` is for this very text.
    """
    if kind and kind != EVERYDAY_WORD:
        is_unsuited = bool(tuis and concept.tuis)
        if kind == FRAGMENT or is_unsuited or not is_unit_or_title(concept):
            return Veto(kind)
    if is_labelled:
        return None
    if excludes_disorders(tuis) and concept.tuis and DISORDERS.issuperset(concept.tuis):
        return Veto(CLASS)
    if is_common_word(text) and is_acronym_among(name, concept.names):
        return Veto(ACRONYM, is_sure=text.lower().startswith(name.lower()))
    if kind == EVERYDAY_WORD and (
        own := tuis.intersection(concept.tuis) or tuis or set(concept.tuis)
    ):
        groups = (words for group, words in _TRUE_WORDS.items() if own <= group)
        if any(not is_listed(text, words) for words in groups):
            return Veto(kind)
    return None


def is_unit_or_title(concept: Concept) -> bool:
    return not _QUANTITY_TUIS.isdisjoint(concept.tuis) or bool(
        _UNIT_OR_TITLE.fullmatch(concept.name)
    )


def _suspicion_at(document: str, begin: int, end: int) -> str | None:
    text, start = document[begin:end].strip(), max(begin - _REACH, 0)
    before, after = document[start:begin], document[end : end + _REACH]
    if _UNITS.fullmatch(text) and _is_unit(text, before, after):
        return UNIT
    if _TITLE.fullmatch(text) and _NAME_AFTER.match(after):
        return TITLE
    if "." in before[-1:] + after[:1]:
        for match in _DOTTED.finditer(document, start, end + _REACH):
            letters = match[0].rstrip(".")
            if match.start() <= begin < end <= match.end() and letters != text.rstrip("."):
                return FRAGMENT  # as the "m" of "p.m."
    return EVERYDAY_WORD if _is_used_as_a_word(text, before, after) else None


def _is_unit(text: str, before: str, after: str) -> bool:
    if text[0].isdigit():
        return True
    # In "Ca 9.1 Mg 2.0" and "stage 3 MM", the number is not the text's quantity.
    if text == "Mg" or _VALUE_AFTER.match(after) or _NO_QUANTITY_BEFORE.search(before):
        return False
    if text.isupper() and _LIST_NUMBER.search(before):
        return False
    return bool(_QUANTITY_BEFORE.search(before))


def _is_used_as_a_word(text: str, before: str, after: str) -> bool:
    """Whether the text is an everyday word in English text, and is not written like a name."""
    if not text.isalpha() or len(text) < 3 or (text.isupper() and len(text) <= _LONGEST_ACRONYM):
        return False
    if not (text[1:].islower() or text.isupper()):  # as "cAMP"
        return False
    if not text.islower() and (_MID_SENTENCE.search(before) or _DOSE_OR_LINE_END.match(after)):
        return False
    if not is_everyday_word(text):
        return False
    words = [word for word in WORD.findall(f"{before} {after}") if word[2:].isalpha()]
    return sum(map(is_everyday_word, words)) >= len(words) * _ENGLISH_SHARE
