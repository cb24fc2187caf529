"""Assertion status by ConText (Harkema and others, 2009): negated, uncertain, a relative's, etc.

A text becomes tokens, and the cues of its language are matched on them, the longest first. A sweep
forward and one backward carry each cue along until a terminator or the end of its sentence. A
mention gets what reaches it from outside, so a cue among its own words does not apply to it.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from mcn_uima.records import Mention
from mcn_uima.text import language
from mcn_uima.text.language import Cue
from mcn_uima.text.sections import ALLERGIES, FAMILY_HISTORY, HISTORIES, IMMUNIZATIONS
from mcn_uima.uima.ctakes import excludes_disorders, likely_tuis
from mcn_uima.uima.document import Assertion

Kinds = frozenset[str]
"""Kinds of cue, such as "negated" and "history"."""
_NONE: Kinds = frozenset()
_DRUGS = likely_tuis("MedicationMention")
_SENTENCE, _PARAGRAPH, _LINE, _ITEM = ".", "<paragraph>", "<line>", "<item>"
_BREAKS = frozenset((_SENTENCE, _PARAGRAPH, _LINE, _ITEM))
_STOPS = frozenset(("ends", "pauses", "resumes"))
"""The roles of terminators. A cue with any other role is a trigger."""
_BULLET = r"(?:[-*+\u2013](?=[ \t])|[-*](?=[A-Za-z])|[\u2022\u25cf\u25aa\u00b7]|\d{1,2}[.)](?=\s))"
_LABEL = re.compile(r"[A-Z][A-Za-z]{0,20}+(?:[ /&-]{1,3}[A-Z][A-Za-z]{0,20}+){0,3}+ ?:")
_EMPTY_BOX = r"\[[ _]?\]|\u2610"
_ANSWER = rf"""
    (?<=[\w)])(?:
        (?:(?:[ \t]*+[:?|=(\u2013-]|\t|[ ]{{2}}|[ ]?\.{{3}})[\s.|]*+
            (?:(?i:yes|no|y|n|denied|unknown)|{_EMPTY_BOX})|[ ](?:Yes|No|Y|N))
        # It ends its line or its cell, or another question and its answer follow.
        (?=[ ]*+(?:\Z|[\r\n]++(?![ ]*+[a-z])|[|\t)]
            |[A-Z][\w ]{{0,30}}+[:?][ ]*+(?:Yes|No)\b(?![ ][a-z])))
        |:?[ ]0/10\b
    )"""
"""What a form answers to the words before it: "Fever: No", "Stroke    Y", "Pain 0/10"."""
_TOKEN = re.compile(
    rf"""
    (?P<answer>{_ANSWER})
    |(?P<unticked>{_EMPTY_BOX}|[\u00d8\u2205\u274c](?!\w))
    |(?P<ticked>\[[xX]\]|[\u2611\u2612\u2713\u2714])
    |(?P<word>[^\W\d_](?:\.[^\W\d_]\b)++|[^\W\d_][^\W_]*+(?:['\u2019][tT]\b)?)
    # Some exports have a comma for each line break: "no fever.,PLAN:,1. Rest,2. Fluids"
    |(?P<newline>(?:[\r\n]\s*+|(?:(?<=:)|(?<=\w\w\.)|(?<=:[ ])),[ ,]*+|,(?=[A-Z][a-z]|{_BULLET}))
        (?P<bullet>{_BULLET})?)
    |(?P<number>\d++(?:\.\d++)?)
    |(?P<period>[.!]++)
    |(?P<query>(?<![\w)])\?)
    |\S
    """,
    re.VERBOSE,
)
_NEXT_WORD = re.compile(r"\s*+(\w{0,20})")
_BLANK_LINE = re.compile(r"\n\s*\n|\r\r")
_WRAPPED, _FULL = 30, 60
"""The least length of a line that was wrapped, and the length at which any line may have been."""
_REACH = 10_000
"""How many characters are read around a mention. So a huge text with few mentions costs little."""
_Placed = tuple[int, int, int]
"""A mention's offsets, and its index."""


class _Scopes(NamedTuple):
    """The tokens of a text, and the kinds of cue that reach each from the left and the right."""

    starts: list[int]
    from_left: list[Kinds]
    from_right: list[Kinds]
    is_english: bool

    def at(self, begin: int, end: int) -> Kinds:
        first = max(bisect_right(self.starts, begin) - 1, 0)
        return self.from_left[first] | self.from_right[max(bisect_left(self.starts, end) - 1, 0)]


def assess(mentions: Sequence[Mention], sections: Sequence[str | None]) -> list[Assertion]:
    """The assertion of each mention, given its section's name. One without offsets gets none."""
    assertions = [Assertion()] * len(mentions)
    for text, offset, spans in _stretches(mentions):
        scopes = _scopes(text)
        for begin, end, index in spans:
            kinds, mention_class = (
                scopes.at(begin - offset, end - offset),
                mentions[index].mention_class,
            )
            if scopes.is_english:
                assertions[index] = _assertion(kinds, sections[index], likely_tuis(mention_class))
            else:  # its table has too few cues for their absence to mean anything
                assertions[index] = Assertion(negated="negated" in kinds or None)
    return assertions


def _stretches(mentions: Sequence[Mention]) -> Iterator[tuple[str, int, list[_Placed]]]:
    """The parts of the documents that are near a mention, each with its offset and its mentions."""
    by_document: dict[str, list[_Placed]] = defaultdict(list)
    for index, mention in enumerate(mentions):
        if mention.document and mention.begin is not None and mention.end is not None:
            by_document[mention.document].append((mention.begin, mention.end, index))
    for document, spans in by_document.items():
        spans.sort()
        gaps = [n for n in range(1, len(spans)) if spans[n][0] - spans[n - 1][0] > 2 * _REACH]
        for first, last in pairwise([0, *gaps, len(spans)]):
            start, stop = max(spans[first][0] - _REACH, 0), spans[last - 1][0] + _REACH
            yield document[start:stop], start, spans[first:last]


def _assertion(kinds: Kinds, section: str | None, tuis: frozenset[str]) -> Assertion:
    may_be_finding = not excludes_disorders(tuis)
    is_allergen = ("allergen" in kinds or section == ALLERGIES) and not _DRUGS.isdisjoint(tuis)
    is_family = "family_member" in kinds or (section == FAMILY_HISTORY and "patient" not in kinds)
    is_feared = "risk" in kinds or section == IMMUNIZATIONS
    is_negated = "negated" in kinds or ("absent" in kinds and may_be_finding)
    return Assertion(
        negated=is_negated,
        uncertain="uncertain" in kinds and may_be_finding and not is_negated,
        conditional="conditional" in kinds or (is_feared and may_be_finding) or is_allergen,
        subject="family_member" if is_family else "other" if "other" in kinds else "patient",
        history="history" in kinds or section in HISTORIES,
    )


def _scopes(text: str) -> _Scopes:
    starts, tokens = map(list, zip(*_tokens(text), strict=True))
    name = language.language_of(tokens)
    by_first, by_last = defaultdict(list), defaultdict(list)
    for start, end, cue in _matches(tokens, language.cues_of(name)):
        by_first[start].append(cue)
        by_last[len(tokens) - end].append(cue)
    from_left = _sweep(tokens, by_first, forward=True)
    from_right = _sweep(tokens[::-1], by_last, forward=False)[::-1]
    return _Scopes(starts, from_left, from_right, name == language.ENGLISH)


def _tokens(text: str) -> Iterator[tuple[int, str]]:
    """The offset and form of each word, number, sign and break. Wrapped lines are joined."""
    token, line_start, is_initial = _PARAGRAPH, 0, False
    width = max(map(len, text.splitlines()))
    yield 0, token
    for match in _TOKEN.finditer(text):
        group, (start, end), form = match.lastgroup, match.span(), match[0]
        if group == "word":
            if form[0].isupper() and _starts_a_label(text, start, token):
                yield start, _PARAGRAPH
            is_initial = len(form) == 1 or "." in form
            form = language.without_accents(form).lower().replace(".", "").replace("\u2019", "'")
        elif group == "answer":
            yield start, _answer(form)
            start, form = end - 1, _PARAGRAPH
        elif group == "newline":
            form, line_start = _line_break(match, token, line_start, width), end
        elif group == "period":
            goes_on = is_initial and token.isalpha() and not _next_word(text, end)[:2].istitle()
            form = "" if goes_on or token in language.ABBREVIATIONS else _SENTENCE
        elif group:
            form = f"<{group}>"
        if form:
            yield start, (token := form)
    yield len(text), _PARAGRAPH


def _answer(text: str) -> str:
    word = text.lower().rstrip()
    return "<yes>" if word.endswith(("yes", "y")) else "<unknown>" if "unknown" in word else "<no>"


def _starts_a_label(text: str, start: int, previous: str) -> bool:
    """Whether a label such as "Lungs:" starts here, in the middle of a line."""
    if previous in _BREAKS or not _LABEL.match(text, start):
        return False
    before = text[max(start - 20, 0) : start].rsplit(maxsplit=1)[-1]
    return not (before[0].isupper() and before[-1] not in ",;:" and text[start - 2 : start] != "  ")


def _next_word(text: str, at: int) -> str:
    match = _NEXT_WORD.match(text, at)
    return match[1] if match else ""


def _line_break(match: re.Match[str], previous: str, line_start: int, width: int) -> str:
    """The token for a line's end, in a text of this width. It is empty if the line was wrapped."""
    text, length = match.string, match.start() - line_start
    following = _next_word(text, match.end())
    if match["bullet"]:
        return _ITEM
    is_double_spaced = following.islower() and length >= _WRAPPED
    if (_BLANK_LINE.search(match[0]) and not is_double_spaced) or _LABEL.match(text, match.end()):
        return _PARAGRAPH
    if following.islower():  # unless both lines are entries of a list in lower case
        is_full = length >= _WRAPPED or text[line_start].isupper()
    else:
        no_room = length + len(following) >= min(0.9 * width, _FULL) and width > _WRAPPED
        is_full = no_room and not following[:2].istitle()
    is_wrapped = previous in language.LINKING_WORDS or (is_full and match[0][0] != ",")
    return "" if is_wrapped and previous != ":" else _LINE


def _matches(tokens: list[str], index: dict[str, list[Cue]]) -> Iterator[tuple[int, int, Cue]]:
    """Each cue with its range of tokens. A trigger hides the shorter cues inside it."""
    hiding = (0, 0)
    for start, (token, following) in enumerate(pairwise(tokens)):
        for cue in index.get(token, ()):
            if len(cue.slots) > 1 and following not in cue.slots[1]:  # the usual case, made quick
                continue
            end = start + len(cue.slots)
            if end > len(tokens) or (end <= hiding[1] and (start, end) != hiding):
                continue
            if all(map(frozenset.__contains__, cue.slots, tokens[start:end])):
                hiding = hiding if cue.role in _STOPS else (start, end)
                yield start, end, cue


def _sweep(tokens: list[str], cues: dict[int, list[Cue]], *, forward: bool) -> list[Kinds]:
    """The kinds that reach each token from the cues that the sweep has passed."""
    far, near = ("before", "just_before") if forward else ("after", "just_after")
    reached = []
    clause = phrase = paused = heading = active = _NONE
    separator = None  # what starts each entry of the list under `heading`, such as "Denies:"
    for at, token in enumerate(tokens):
        reached.append(active)
        if forward and token == ":" and clause:
            heading, separator = clause, ";"
        if token in _BREAKS or token == ";":
            if forward and token in (_ITEM, _LINE) and tokens[at - 1] == ":":
                heading, separator = clause, token
            elif token != separator and (token, separator) != (_SENTENCE, _ITEM):
                separator = None
            clause, phrase, paused = heading if token == separator else _NONE, _NONE, _NONE
        elif at not in cues:
            continue
        for _, kind, role in cues.get(at, ()):
            if role == "ends":
                clause, phrase = _NONE if kind == "clause" else clause - {kind}, _NONE
            elif role == "pauses" and forward:
                paused |= {kind}
            elif role == "resumes":
                paused = _NONE
            elif role == far:
                clause, paused = clause | {kind}, paused - {kind}
            elif role == near:
                phrase |= {kind}
        active = clause - paused | phrase
    return reached
