"""The parents that each format gives, and `--under`."""

import pytest
from helpers import atom, put, stored_concepts, table_rows

from mcn_uima import McnError

TABLE = """\
id,name,parents
4,Left failure,2
1,Heart disease,
2,Heart failure,1
3,Congestive failure,2 | 5
5,Congestion,
"""
A, B, C, D = (f"C000000{number}" for number in range(1, 5))


def related(first, rel, second, rela="", sab="SNOMEDCT_US", suppress="N"):
    """A row of MRREL.RRF, which says what `second` is to `first`."""
    return f"{first}|A1|SCUI|{rel}|{second}|A2|SCUI|{rela}|R1||{sab}|{sab}|0|N|{suppress}||\n"


@pytest.fixture
def under(vocabulary):
    def ids(files, *roots, path=None, **filters):
        read = vocabulary(files, *filter(None, [path]), under=roots, **filters)
        return [each.id for each in read.concepts]

    return ids


@pytest.fixture
def under_in_umls(under):
    def ids(root, *relations, names=None, **filters):
        names = names or [atom(cui, f"name {cui}", code=cui[-1] * 6) for cui in (A, B, C, D)]
        files = {"META/MRCONSO.RRF": "".join(names), "META/MRREL.RRF": "".join(relations)}
        return under(files, root, path="META", **filters)

    return ids


def test_a_tables_parents(under):
    assert under({"t.csv": TABLE}, "2") == ["2", "3", "4"]
    assert under({"t.csv": TABLE}, "4", "5") == ["3", "4", "5"]


def test_a_parent_may_be_named_by_its_rows_own_id_or_be_in_another_file(under):
    files = {
        "a.csv": f"id,cui,name,parents\nX1,{A},Top,\nX2,{B},Middle,X1\n",
        "b.csv": f"id,name,parent\n{C},Low,{B}\n{D},Apart,\n",
    }
    assert under(files, A) == under(files, "X1") == [A, B, C]


def test_a_cycle_does_no_harm(under):
    cycle = "id,name,parents\n1,a,2|1\n2,b,3\n3,c,1\n4,d,3\n5,e,\n"
    assert under({"t.csv": cycle}, "2") == ["1", "2", "3", "4"]


def test_a_long_chain_is_followed_to_its_end(under):
    chain = "".join(f"N{n},name {n},N{n + 1}\n" for n in range(5_000))
    assert len(under({"t.csv": f"id,name,parents\n{chain}"}, "N4999")) == 5_000


@pytest.mark.parametrize(
    ("relation", "is_parent"),
    [
        (related(B, "PAR", A, "inverse_isa"), True),
        (related(A, "CHD", B, "isa"), True),
        (related(B, "PAR", A, sab="MSH"), True),
        (related(B, "RB", A, "has_tradename", "RXNORM"), True),
        (related(A, "RO", B, "has_ingredient", "RXNORM"), True),
        (related(A, "PAR", B), False),
        (related(B, "RB", A), False),
        (related(B, "PAR", A, "has_part", "FMA"), False),
        (related(A, "RO", B, "has_ingredient"), False),
        (related(B, "PAR", A, suppress="O"), False),
    ],
)
def test_which_rows_of_mrrel_give_a_parent(under_in_umls, relation, is_parent):
    assert under_in_umls(A, relation, related(D, "PAR", C)) == [A, B][: 1 + is_parent]


def test_a_path_stays_in_one_source(under_in_umls):
    relations = [related(B, "PAR", A), related(C, "PAR", B, sab="MSH")]
    relations += [related(B, "RN", D, "tradename_of", "RXNORM")]
    assert under_in_umls(A, *relations) == [A, B, D]
    assert under_in_umls(B, *relations) == [B, C, D]
    assert under_in_umls(B, *relations, source=("SNOMEDCT_US",)) == [B, D]


def test_a_parent_that_was_filtered_out_still_leads_up(under_in_umls):
    names = [atom(A, "top"), atom(B, "middle", suppress="Y"), atom(C, "low"), atom(D, "apart")]
    relations = [related(B, "PAR", A), related(C, "PAR", B)]
    assert under_in_umls(A, *relations, names=names) == [A, C]
    assert under_in_umls(B, *relations, names=names) == [C]


@pytest.mark.parametrize("root", ["111111", "SNOMEDCT_US:111111", "snomed:111111", A.lower()])
def test_under_takes_a_source_code(under_in_umls, root):
    assert under_in_umls(root, related(B, "PAR", A)) == [A, B]


def test_under_refuses_what_it_cannot_find_or_tell_apart(under, under_in_umls):
    with pytest.raises(McnError, match="--under 9 is neither an id nor a source code"):
        under({"t.csv": TABLE}, "9")
    with pytest.raises(McnError, match="--under needs a hierarchy"):
        under({"t.csv": "id,name\n1,a\n"}, "1")
    names = [atom(A, "a", code="7"), atom(B, "b", "RXNORM", "7")]
    with pytest.raises(McnError, match="Choose: RXNORM:7, SNOMEDCT_US:7"):
        under_in_umls("7", related(B, "PAR", A), names=names)


def test_obos_parents_and_replaced_terms(vocabulary, under):
    ontology = (
        f"[Term]\nid: X:1\nname: top\nxref: UMLS:{A}\n"
        '[Term]\nid: X:2\nname: low\nis_a: X:1 {source="y"} ! top\n'
        "[Term]\nid: X:3\nname: obsolete old\nis_obsolete: true\nreplaced_by: X:2\n"
        "[Term]\nid: X:4\nname: obsolete split\nis_obsolete: true\nconsider: X:2\n"
        "[Term]\nid: X:5\nname: apart\nrelationship: part_of X:1\n"
    )
    assert under({"x.obo": ontology}, "X:1") == [A, "X:2"]
    _, low, _ = vocabulary({"x.obo": ontology}).concepts
    assert (low.names, low.alternate_ids) == (("low",), ("X:3",))


def test_omops_ancestors_and_brands(under):
    def tabs(*rows):
        return "".join(row.replace(",", "\t") + "\n" for row in rows)

    athena = {
        "CONCEPT.csv": tabs(
            "concept_id,concept_name,vocabulary_id,concept_class_id,concept_code",
            *("1,aspirin,RxNorm,Ingredient,11", "2,aspirin 81 MG,RxNorm,Clinical Drug Comp,12"),
            *("3,aspirin tablet,RxNorm,Clinical Drug,13", "4,Bayer,RxNorm,Brand Name,14"),
            *("5,Formerly,RxNorm,Brand Name,15", "6,aspirin,SNOMED,Substance,16"),
        ),
        "CONCEPT_ANCESTOR.csv": tabs(
            "ancestor_concept_id,descendant_concept_id,min_levels_of_separation,max_levels",
            *("1,1,0,0", "1,2,1,1", "2,3,1,1", "1,3,2,2"),
        ),
        "CONCEPT_RELATIONSHIP.csv": tabs(
            "concept_id_1,concept_id_2,relationship_id,invalid_reason",
            *("4,1,Brand name of,", "4,3,Brand name of,", "5,1,Brand name of,D", "6,1,Maps to,"),
        ),
    }
    assert under(athena, "RxNorm:11", path=".") == ["1", "2", "3", "4", "6"]
    assert under(athena, "3", path=".") == ["3"]
    assert under(athena | {"CONCEPT_RELATIONSHIP.csv": ""}, "1", path=".") == ["1", "2", "3"]


@pytest.fixture
def built(cli, encoder, scratch):
    put({"t.csv": TABLE})
    return lambda *options: cli("build", "t.csv", "--encoder", encoder, "--no-evidence", *options)


def test_build_keeps_a_concept_and_its_descendants(cli, built):
    report = built("--under", "2", "-o", "m").stderr
    assert "concepts not under 2 (2)" in report
    assert [each["id"] for each in stored_concepts("m")] == ["2", "3", "4"]
    assert "--under 2\n" in cli("info", "--model", "m").stdout
    cli("concepts", "--model", "m", "--under", "5", "-o", "list.csv")
    assert [row["concept_id"] for row in table_rows("list.csv")] == ["3"]


def test_reuse_takes_the_hierarchy_of_the_new_files(cli, built):
    built("--under", "1", "-o", "m")
    put({"t.csv": TABLE.replace("Left failure,2", "Left failure,1")})
    cli("build", "t.csv", "--reuse", "m", "--under", "1", "-o", "new")
    cli("concepts", "--model", "new", "--under", "2", "-o", "list.csv")
    assert [row["concept_id"] for row in table_rows("list.csv")] == ["2", "3"]


@pytest.mark.parametrize("name", ["list.csv", "list.parquet", "list.jsonl"])
def test_concepts_lists_them_under_the_mention_tables_headings(cli, built, name):
    built("-o", "m")
    cli("concepts", "--model", "m", "--under", "5", "-o", name)
    assert table_rows(name) == [
        {"concept_id": "3", "cui": None, "name": "Congestive failure", "codes": []},
        {"concept_id": "5", "cui": None, "name": "Congestion", "codes": []},
    ]
    assert "--force" in cli("concepts", "--model", "m", "-o", name, status=1).stderr
    cli("concepts", "--model", "m", "-o", name, "--force")
    assert len(table_rows(name)) == 5


def test_concepts_needs_a_hierarchy_only_for_under(cli, model, scratch):
    refused = cli("concepts", "--model", model, "--under", "C0015967", "-o", "a.csv", status=1)
    assert "--under needs a hierarchy" in refused.stderr
    cli("concepts", "--model", model, "-o", "a.csv")
    codes = {row["cui"]: row["codes"] for row in table_rows("a.csv")}
    assert codes["C0027051"][0] == {"scheme": "SNOMEDCT_US", "code": "22298006"}
