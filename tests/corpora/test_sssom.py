"""SSSOM, as a labelled corpus and as a table to link."""

from pathlib import Path

import pytest
from helpers import COUGH, FEVER, INFARCT, put
from internals import read_mentions

from mcn_uima import McnError

COMMENTS = "#curie_map:\n" + "".join(
    f'#  P{n}: "https://example.org/a,b;{n}"\n' for n in range(300)
)
ROWS = f"""\
subject_id,subject_label,predicate_id,predicate_modifier,object_id
S:1,pyrexia,skos:exactMatch,,UMLS:{FEVER}
S:2,high fever,skos:broadMatch,,UMLS:{FEVER}
S:3,cough,skos:exactMatch,Not,UMLS:{INFARCT}
S:3,cough,owl:equivalentClass,,UMLS:{COUGH}
S:4,parking,skos:exactMatch,,sssom:NoTermFound
S:5,,skos:exactMatch,,UMLS:{COUGH}
""".replace(",", "\t")


@pytest.mark.parametrize("comments", ["", COMMENTS], ids=["bare", "with metadata"])
def test_the_exact_matches_are_labelled_mentions(cli, model, scratch, comments):
    put({"map.sssom.tsv": comments + ROWS})
    mentions = read_mentions([Path("map.sssom.tsv")])
    assert [each.mention.text for each in mentions] == ["pyrexia", "cough", "parking"]
    result = cli("evaluate", "map.sssom.tsv", "--model", model, "--json")
    assert '"accuracy": 1.0' in result.stdout
    assert "no exact match: 2 rows" in result.stderr


def test_a_mapping_without_labels_is_refused(scratch):
    put({"map.tsv": ROWS.replace("subject_label", "comment")})
    with pytest.raises(McnError, match="without the column `subject_label`"):
        read_mentions([Path("map.tsv")])


def test_link_finds_the_header_below_any_comments(cli, model, scratch):
    put({"map.tsv": COMMENTS + ROWS})
    cli("link", "--model", model, "--input", "map.tsv", "--column", "subject_label", "-o", "o.tsv")
    header, first, *others = (line.split("\t") for line in Path("o.tsv").read_text().splitlines())
    assert (first[header.index("cui")], len(others)) == (FEVER, 5)


def test_a_real_mapping(shared):
    mentions = read_mentions([shared / "corpora/sssom"])
    assert len(mentions) > 100
    assert {id_[:3] for each in mentions for id_ in each.ids} == {"HP:"}
