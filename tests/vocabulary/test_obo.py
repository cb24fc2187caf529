import pytest

from mcn_uima import Concept, McnError

OBO = r"""format-version: 1.2

[Term]
id: HP:2
name: Respiratory distress
xref: SNOMEDCT_US:222
xref: UMLS:C0000009
xref: UMLS:C0000003
xref: UMLS:C0000001

[Term]
! a comment
id: HP:1
name: Dyspnea {source="x"} ! another
alt_id: HP:11
synonym: "Short of \"breath\" ! really" EXACT layperson []
synonym: "Panting" RELATED []
synonym: "Breathing problem" BROAD []
synonym: "Withdrawn" EXACT obsolete_synonym []
xref: UMLS_CUI:C0000001 {source="y"}
xref: SNOMEDCT_US_2025_09_01:111
xref: ICD10CM:R06
[Term]
id: HP:3
name: Weight loss
xref: UMLS:C0000003

[Term]
id: HP:4
name: No CUI
xref: UMLS:0189573

[Term]
id: HP:5
is_obsolete: true

[Typedef]
id: part_of
name: part of
"""


def test_a_term_takes_its_cui_only_if_it_has_just_one(read):
    possible_cuis = ("C0000001", "C0000003", "C0000009")
    concepts = read(OBO, "hp.OBO")
    assert [concept.possible_cuis for concept in concepts] == [(), (), possible_cuis, ()]
    assert concepts == [
        Concept(
            id="C0000001",
            name="Dyspnea",
            synonyms=('Short of "breath" ! really',),
            codes=(("HP", "HP:1"), ("SNOMEDCT_US", "111")),
            alternate_ids=("HP:1", "HP:11"),
        ),
        Concept(
            id="C0000003", name="Weight loss", codes=(("HP", "HP:3"),), alternate_ids=("HP:3",)
        ),
        Concept(
            id="HP:2",
            name="Respiratory distress",
            codes=(("HP", "HP:2"), *(("UMLS", cui) for cui in possible_cuis)),
        ),
        Concept(id="HP:4", name="No CUI", codes=(("HP", "HP:4"),)),
    ]


def test_terms_with_the_same_cui_merge(read):
    [merged] = read("".join(f"[Term]\nid: HP:{n}\nname: {n}\nxref: UMLS:C0000001\n" for n in "12"))
    assert (merged.names, merged.ids) == (("1", "2"), ("C0000001", "HP:1", "HP:2"))


def test_the_report_counts_what_is_left_out(vocabulary):
    assert (
        vocabulary({"hp.obo": OBO})
        .report[0]
        .endswith("(obo): 5 terms read. Dropped: synonyms that are not EXACT (3), obsolete (1).")
    )


def test_mondos_loose_cross_references_and_nameless_imports_are_left_out(read):
    text = """[Term]
id: BFO:1

[Term]
id: MONDO:1
name: Angina
def: "A pain! In the chest." []
xref: UMLS:C0000001 {source="DOID:1", source="MONDO:relatedTo"}
xref: UMLS:C0000002 {source="MONDO:equivalentTo"}
xref: SCTID:11 {source="MONDO:mondoIsNarrowerThanSource"}
xref: SCTID:22 {source="MONDO:equivalentTo"}
"""
    codes = (("MONDO", "MONDO:1"), ("SNOMEDCT_US", "22"))
    assert read(text) == [
        Concept(id="C0000002", name="Angina", codes=codes, alternate_ids=("MONDO:1",))
    ]


def test_a_site_may_key_its_synonyms_by_the_terms_own_id(vocabulary):
    merged = vocabulary({"hp.obo": OBO, "site.tsv": "HP:3\tGetting thin\nC0000009\tOther\n"})
    names = {concept.id: concept.names for concept in merged.concepts}
    assert names["C0000003"] == ("Weight loss", "Getting thin")
    assert names["C0000009"] == ("Other",)  # a term's possible CUI is not surely that term
    assert "HP:3" not in names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n[Term]\nid: X:1\n", "line 2: .* one `name`"),
        ("[Term]\nname: a\n", "line 1: .* one `id`"),
        ("[Term]\nid: X:1\nnam", "line 3: is not"),
        ("[Term]\nid: X:1\nname: a\n[Ter", "line 4: is not"),
        ('[Term]\nid: X:1\nname: a\nsynonym: "Short of', "line 4: is cut off"),
        ("data-version: 1\n[Term]\nid: X:1\nname: Hypo", "line 4: is cut off"),
    ],
)
def test_a_bad_obo_file_names_the_line(read, text, message):
    with pytest.raises(McnError, match=f"cut.obo: {message}"):
        read(text, "cut.obo")


def test_the_disease_ontology(shared, vocabulary):
    concepts = vocabulary({}, shared / "vocabularies/DO_infectious_disease_slim.obo").concepts
    [nephropathy] = (concept for concept in concepts if concept.id == "C1697878")
    assert "PVAN" in nephropathy.names
    assert ("SNOMEDCT_US", "713886006") in nephropathy.codes
