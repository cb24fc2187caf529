"""Assertions by cues. The sentences are invented, and [brackets] mark their mentions."""

import re

import pytest

from mcn_uima.finding.assertions import assess
from mcn_uima.records import Mention
from mcn_uima.uima.document import Assertion

CLASSES = {"": "SignSymptomMention", "@": "MedicationMention", "#": "ProcedureMention"}
"""A mention's class, by the sign after its opening bracket."""


def marked(text: str) -> list[Mention]:
    document, *parts = re.split(r"\[([@#]?)([^\]]*)\]", text)
    spans = []
    for sign, words, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        spans.append((words, CLASSES[sign], len(document)))
        document += words + rest
    return [Mention(words, class_, document, at, at + len(words)) for words, class_, at in spans]


def statuses(text: str, section: str | None = None) -> str:
    """A word for each mention: "present", or what is set, joined by "+"."""
    mentions, words = marked(text), []
    for assertion in assess(mentions, [section] * len(mentions)):
        flags = [name for name, value in assertion._asdict().items() if value is True]
        subjects = [] if assertion.subject == "patient" else [str(assertion.subject)]
        words.append("+".join(flags + subjects) or "present")
    return " ".join(words)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("She denies [fever], [chills], or [rash].", "negated negated negated"),
        ("No [fever] but a dry [cough].", "negated present"),
        ("No [fever]. [Cough] for a week.", "negated present"),
        ("No [clubbing], trace [edema].", "negated present"),
        ("He has no [rash] and reports [itching].", "negated present"),
        ("He doesn\u2019t have [gout].", "negated"),
        ("Denies [dyspnea] on [#exercise testing] or [angina].", "negated present negated"),
        ("Takes no [@insulin] for her [diabetes].", "negated present"),
        ("There has not been any [hiccup] or [belching].", "negated negated"),
        ("There is no evidence for [ileus].", "negated"),
        ("[#CT] without contrast showed an [abscess].", "present present"),
        ("The [#biopsy] was negative for [lymphoma].", "present negated"),
        ("[#Culture] was negative. [HIV] negative.", "present negated"),
        ("The calf is not [tender], and is [swollen].", "negated present"),
        ("[@Ibuprofen] did not help the [headache].", "present present"),
        ("No change in the [tremor]. No relief of [pain].", "present present"),
        ("Denies [change in vision] or [diplopia].", "negated negated"),
        ("Grew gram-negative [rods].", "present"),
        ("[Fever]: no, [cough]: yes, [rash]: denies", "negated present negated"),
        ("[Abdomen]: no [masses]", "present negated"),
        ("[Fever]? No. [Gout]? [Cough].", "negated uncertain present"),
        ("(-) [cough] (+) [fever]", "negated present"),
        ("He has [asthma] and is [rash]-free.", "present negated"),
        ("[Rales] and [wheezes] were not heard.", "negated negated"),
        ("He has a [cough] and [fever] was denied.", "present negated"),
        ("[Sepsis] was ruled out.", "negated"),
        ("[Chest pain], rule out [infarction].", "present uncertain"),
        ("[Sepsis] cannot be ruled out.", "uncertain"),
        ("[Sepsis] has not been ruled out.", "uncertain"),
        ("Possible left [pneumonia] with [fever].", "uncertain present"),
        ("[Cough], ?[pertussis]", "present uncertain"),
        ("[Gout] vs. [cellulitis].", "uncertain uncertain"),
        ("If [fever] develops, take [@aspirin].", "conditional present"),
        ("Return for [bleeding] or [fever].", "conditional conditional"),
        ("The risks of [#surgery] include [bleeding].", "present conditional"),
        ("Her risk factors are [obesity] and [smoking].", "present present"),
        ("[@Heparin] to prevent [thrombosis].", "present conditional"),
        ("Screening for [glaucoma]. [DVT] prophylaxis.", "conditional conditional"),
        ("Tylenol p.r.n. [pain], [@losartan] for [hypertension].", "conditional present present"),
        ("Allergic to [@codeine], and takes [@aspirin].", "conditional present"),
        ("Has a [@sulfa] allergy.", "conditional"),
        ("A man with a history of [gout] presents with [fever].", "history present"),
        ("A 3-day history of [fever].", "present"),
        ("He has a history of [gout] and reports [fever].", "history present"),
        ("No history of [stroke].", "negated+history"),
        ("The [nausea] has resolved. The [cough] has not resolved.", "history present"),
        ("Her mother has [lupus] and she has [acne].", "family_member present"),
        ("[Melanoma] in his maternal aunt.", "family_member"),
        ("No family history of [epilepsy].", "negated+family_member"),
        ("Her mother has noticed a [rash].", "present"),
        ("Brought in by his father with [fever].", "present"),
        ("His roommate had [influenza].", "other"),
        # A cue among the mention's own words
        ("She has [no appetite].", "present"),
        ("[History of falls].", "present"),
        ("[Absence of the radius] was seen.", "present"),
        ("Denies [loss of appetite].", "negated"),
    ],
)
def test_a_cue_applies_within_its_scope(text: str, expected: str) -> None:
    assert statuses(text) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("On questioning today she denies any recent\n[fever] or\n[chills].", "negated negated"),
        ("no [fever]\n[cough]", "negated present"),
        ("There is no [tenderness] anywhere along the spine\n[Edema] of feet", "negated present"),
        ("No [fever],\n\n[cough] since May", "negated present"),
        ("Denies:\n- [fever].\n- [chills]\n\n[Cough] is worse.", "negated negated present"),
        ("Denies:\n[Fever]\n[Chills]\nReports:\n[Cough]", "negated negated present"),
        ("Denies: [fever]\n[Cough] is worse.", "negated present"),
        ("Symptoms:\n- no [fever]\n- [cough]", "negated present"),
        ("Return if you have:\n1. [Fever]\n2. [Vomiting]", "conditional conditional"),
        ("Heart: no [murmur] Lungs: [wheezes]", "negated present"),
        ("IMPRESSION:,1.  No [fracture],2.  [Effusion].", "negated present"),
        ("Negative for:,1. [Fever].,2. [Rash].,PLAN:,[Gout] diet", "negated negated present"),
        ("[Gout]\tYes\n[Stroke]\tNo\n[Asthma]\tYes", "present negated present"),
        ("[Gout] No\n[Asthma] Y\n[Stroke]......N", "negated present negated"),
        ("[Fever]: No [Cough]: Yes [Rash]: No", "negated present negated"),
        ("[Fever]? No\n[Cough]? Yes\n[Stroke]: unknown", "negated present uncertain"),
        ("| [Gout] | No |\n| [Rash] | Yes |", "negated present"),
        ("[Fever]:\nNo\n[Rash] (denied). [Pain] 0/10.", "negated negated negated"),
        ("\u2610 [Gout]\n\u2612 [Asthma] \u2610 [Rash]", "negated present negated"),
        ("Lungs: No\n[wheezes]. Has a [cough].  No\n[fever].", "negated present negated"),
        ("She denies [chest\npain], [fever] and [cough].", "negated negated negated"),
        ("HE DENIES ANY [FEVER], CHILLS OR ABDOMINAL\n[PAIN].", "negated negated"),
        ("He denies any [fever], chills, abdominal\n\n[pain] or rash.", "negated negated"),
        ("Denies: [fever]; [cough]. No [rash]; [gout].", "negated negated negated present"),
        ("Go to the ER for [fever]. Call 911 for [pain].", "conditional conditional"),
        ("No growth of E. coli or [candida].", "negated"),
    ],
)
def test_layout_decides_where_a_sentence_ends(text: str, expected: str, newline: str) -> None:
    assert statuses(text.replace("\n", newline)) == expected


@pytest.mark.parametrize(
    ("section", "text", "expected"),
    [
        ("family history", "[Diabetes]. No [cancer].", "family_member negated+family_member"),
        ("family history", "The patient has [asthma].", "present"),
        ("family history", "The patient has a twin brother, [asthma].", "family_member"),
        ("immunizations", "[Measles], [tetanus].", "conditional conditional"),
        ("past surgical history", "[#Appendectomy].", "history"),
        ("allergies", "[@Penicillin] ([hives]).", "conditional present"),
    ],
)
def test_the_section_counts(section: str, text: str, expected: str) -> None:
    assert statuses(text, section) == expected


@pytest.mark.parametrize(
    ("text", "negated"),
    [
        ("Kein [Fieber], aber [Husten].", [True, None]),
        ("Eine [Pneumonie] ist nicht ausgeschlossen.", [None]),
        ("Paciente sin [fiebre] ni [tos], con [disnea].", [True, True, None]),
        ("Pas de [fièvre] mais une [toux].", [True, None]),
        ("Paziente senza [febbre].", [None]),
        ("Нет [кашля].", [None]),
    ],
)
def test_other_languages_get_only_what_a_cue_shows(text: str, negated: list[bool | None]) -> None:
    mentions = marked(text)
    assert assess(mentions, [None] * len(mentions)) == [Assertion(each) for each in negated]


def test_mentions_far_apart_in_a_long_text() -> None:
    assert (
        statuses(f"No [fever]. {'Well. ' * 9_000}[Cough]. No [rash].") == "negated present negated"
    )


def test_telegraphic_text_is_english() -> None:
    plain = Assertion(False, False, False, None, "patient", False)
    assert assess(marked("[HTN], DM2, LOS 3d"), [None]) == [plain]


def test_mentions_may_overlap_and_be_of_several_documents_in_any_order() -> None:
    (whole,), (part,) = marked("Has [no appetite]."), marked("Has no [appetite].")
    mentions = [part, *marked("[Fever]."), whole, Mention("rash")]
    assert [each.negated for each in assess(mentions, [None] * 4)] == [True, False, False, None]
