"""The decision for a mention: near misses, acronyms, definitions and the producer's concepts."""

import csv
import json

import pytest
from helpers import (
    STARTER_ENCODER,
    build,
    concept,
    cuis_of,
    mention,
    note,
    random_concepts,
    sofa,
    stored_concepts,
    view,
    xmi,
)

from mcn_uima import Concept, Mention, Normalizer


def named(*names, tuis=("T047",)):
    return names, tuis


TERMS = {
    "left": named("Fracture of left femur"),
    "right": named("Fracture of right femur"),
    "stable": named("Stable angina"),
    "leukemia": named("Acute lymphoblastic leukemia", "ALL"),
    "copd": named("Chronic obstructive pulmonary disease", "COPD"),
    "wiskott": named("wiskott aldrich syndrome", "was"),
    "rash": named("ERUPTION", "RASH"),
    "embolism": named("Pulmonary embolism", "PE"),
    "effusion": named("Pleural effusion"),
    "paresthesia": named("Paresthesia"),
    "coronary": named("Coronary artery disease", "CAD"),
    "carvedilol": named("Carvedilol", tuis=("T121",)),
    "therapy": named("Cognitive therapy", "CT"),
    "tomography": named("Computed tomography"),
    "ovarian": named("Ovarian cancer"),
    "tumor": named("Tumor", "neoplasm"),
    "swelling": named("Swelling", "tumor"),
    "mass": named("Mass"),
    "recurrent": named("Recurrent lung infections", "lung infections"),
    "lump": named("Mass", "lump"),
    "acute": named("Acute kidney injury", "renal failure", "acute renal failure"),
    "renal": named("Renal insufficiency", "renal failure"),
    "cancer": named("Skin cancer", "skin growth", "malignant skin growth", "malignant skin tumor"),
    "growth": named("Skin neoplasm", "skin growth"),
    "general": named("Glioblastoma", "grade 4 glioma", "primary grade 4 glioma", "GBM"),
    "other": named("Ependymoma", "grade 4 glioma"),
}
CUI = {key: f"C{number:07}" for number, key in enumerate(TERMS, 1)}
KEY = {cui: key for key, cui in CUI.items()}


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    concepts = [
        Concept(id=CUI[key], name=names[0], synonyms=names[1:], tuis=tuis)
        for key, (names, tuis) in TERMS.items()
    ]
    return build(concepts, tmp_path_factory.mktemp("harm") / "m", encoder)


@pytest.fixture(scope="module")
def linker(folder):
    return Normalizer(folder, device="cpu")


def answer(link):
    return [KEY[each.id] for each in (link.concept, *link.tied) if each]


def annotated(linker, text, existing, document=None):
    """The outcome, and the concepts that the mention then has."""
    tag, document = "textsem:DiseaseDisorderMention", document or text
    ids, begin = " ".join(str(20 + n) for n in range(len(existing))), document.rindex(text)
    concepts = (concept(20 + n, CUI[key]) for n, key in enumerate(existing))
    source = xmi(
        mention(10, begin, begin + len(text), ids, tag), *concepts, sofa(document), view(10)
    )
    done = linker.annotate_xmi(source)
    assert linker.annotate_xmi(done.xmi).xmi == done.xmi
    return done.results[0].outcome, [KEY[cui] for cui in cuis_of(done.xmi)]


@pytest.mark.parametrize(
    ("text", "ruled_out", "conflict"),
    [
        ("all", "leukemia", "acronym"),
        ("All", "leukemia", "acronym"),
        ("was", "wiskott", "acronym"),
    ],
)
def test_a_conflict_counts_at_any_threshold_and_is_named(folder, text, ruled_out, conflict):
    [link] = Normalizer(folder).link([text])
    assert (link.concept, link.conflict) == (None, conflict)
    [forced] = Normalizer(folder, threshold=-1).link([text], top_k=len(TERMS), explain=True)
    assert ruled_out not in answer(forced)
    [candidate] = (each for each in forced.candidates if each.concept.id == CUI[ruled_out])
    assert f"conflict:{conflict}" in dict(candidate.evidence)
    assert sum(dict(candidate.evidence).values()) == pytest.approx(candidate.similarity)


def test_acronyms_and_words_in_either_case_still_link(linker):
    links = linker.link(["ALL", "copd", "rash", "L femur fractures"])
    assert list(map(answer, links)) == [["leukemia"], ["copd"], ["rash"], ["left"]]


def test_a_body_part_is_never_a_disorder(linker):
    classes = ["AnatomicalSiteMention", "SignSymptomMention"]
    part, sign = linker.link([Mention("paresthesia", name) for name in classes])
    assert (answer(part), part.conflict, answer(sign)) == ([], "class", ["paresthesia"])


def test_only_an_exact_name_overrules_an_unrelated_concept(linker):
    assert annotated(linker, "paresthesia", ["coronary"]) == ("changed", ["paresthesia"])
    assert annotated(linker, "paresthesias", ["coronary"]) == ("kept", ["coronary"])


def test_a_preferred_name_settles_a_tie_with_a_synonym(linker):
    links = linker.link(["tumor", "tumors", "mass", "masses"])
    assert [sorted(answer(link)) for link in links] == [["tumor"]] * 2 + [["lump", "mass"]] * 2


def test_a_concept_that_also_has_the_text_with_a_qualifier_loses_the_tie(linker):
    links = linker.link(["renal failure", "acute renal failure", "skin growth"])
    assert list(map(answer, links)) == [["renal"], ["acute"], ["growth"]]


def test_a_concept_that_lists_a_subtype_among_its_synonyms_stays_in_the_tie(linker):
    both = ["general", "other"]
    assert annotated(linker, "grade 4 glioma", both) == ("ambiguous", both)


@pytest.mark.parametrize(
    ("text", "document", "mention_class", "expected"),
    [
        ("PE", "A pleural effusion (PE) was seen.", None, ["effusion"]),
        ("PE", "Has paresthesia (PE).", None, ["paresthesia", "embolism"]),
        ("PE", "PE (poor effort).", None, ["embolism"]),
        ("PE", "Physical examination (PE) is normal.", None, []),
        ("CAD", "Takes carvedilol (CAD).", "DiseaseDisorderMention", ["coronary"]),
    ],
)
def test_a_remark_is_not_a_definition(linker, text, document, mention_class, expected):
    [link] = linker.link([Mention(text, mention_class, document)])
    assert answer(link) == expected
    assert sum(candidate.probability for candidate in link.candidates) < 1.001


@pytest.mark.parametrize(
    ("text", "existing", "document", "expected"),
    [
        ("left femur fracture", ["right"], None, ("changed", ["left"])),
        ("left femur fracture", ["left", "right"], None, ("narrowed", ["left"])),
        ("tumor", ["swelling"], None, ("confirmed", ["swelling"])),
        ("tumor", ["swelling", "tumor"], None, ("narrowed", ["tumor"])),
        ("mass", ["mass", "lump"], None, ("ambiguous", ["mass", "lump"])),
        ("CT", ["tomography"], None, ("kept", ["tomography"])),
        ("CT", ["therapy", "tomography"], None, ("ambiguous", ["therapy", "tomography"])),
        ("PE", ["embolism"], "Pleural effusion (PE). PE", ("kept", ["embolism"])),
        ("PE", ["embolism", "effusion"], "Pleural effusion (PE). PE", ("narrowed", ["effusion"])),
    ],
)
@pytest.mark.parametrize("policy", ["revise", "replace"])
def test_existing_concepts_stand_unless_beaten(folder, policy, text, existing, document, expected):
    assert annotated(Normalizer(folder, existing=policy), text, existing, document) == expected


@pytest.mark.parametrize("options", [{}, {"evidence": False}], ids=["reranked", "cosine"])
def test_a_near_concept_of_the_producers_stands_and_a_far_one_goes(encoder, tmp_path, options):
    concepts = random_concepts(150)
    linker = Normalizer(build(concepts, tmp_path / "m", encoder, **options))
    text = max((each.name for each in concepts), key=len)
    plain = Normalizer(build(concepts, tmp_path / "plain", encoder, evidence=False))
    ranked = [each.concept.id for each in plain.link([text], top_k=150)[0].candidates]
    outcomes = [linker.annotate_xmi(note(text, ranked[n])).results[0].outcome for n in (2, 149)]
    assert outcomes == ["kept", "changed"]


def fit_on_names(cli, model):
    """On eight notes' mentions, none of which is CUI-less."""
    concepts = stored_concepts(model)[::3]
    rows = (f"{n % 8}\thistory of {c['name']}\t{c['id']}\n" for n, c in enumerate(concepts))
    (labels := model.with_suffix(".tsv")).write_text("document\tmention\tid\n" + "".join(rows))
    cli("train", labels, "--fit-only", "--model", model, "-o", model.with_suffix(".fitted"))
    return model.with_suffix(".fitted")


@pytest.mark.parametrize("fitted", [False, True], ids=["built", "fitted"])
def test_the_hard_cases(cli, shared, starter, tmp_path, fitted):
    """Less the short forms that only their context could settle."""
    cases = shared / "corpora/hard-cases"
    linkers = {}
    for name in ("present", "absent"):
        cli("build", cases / f"{name}.tsv", "-o", tmp_path / name, "--encoder", STARTER_ENCODER)
        linkers[name] = Normalizer(
            fit_on_names(cli, tmp_path / name) if fitted else tmp_path / name
        )
    errors = []
    for row in csv.DictReader((cases / "cases.tsv").read_text().splitlines(), delimiter="\t"):
        [link] = linkers[row["vocabulary"]].link([Mention(row["mention"], None, row["document"])])
        id_ = link.concept.id if link.concept else "CUI-less"
        if row["kind"] != "abbreviation" and id_ not in row["acceptable"].split("|"):
            errors.append(id_)
    assert errors.count("CUI-less") <= 5
    assert len(errors) - errors.count("CUI-less") <= 3


def test_link_prints_the_conflict(cli, folder):
    printed = cli("link", "--model", folder, "--json", "all").stdout
    assert json.loads(printed)["conflict"] == "acronym"
