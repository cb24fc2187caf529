"""Corpora and abbreviations with cells that a spreadsheet or pandas changed."""

import pytest
from internals import read_mentions

from mcn_uima import McnError, Normalizer


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "table.csv").write_text(text, encoding)
        return tmp_path / "table.csv"

    return save


def gold(path):
    return [labelled.ids for labelled in read_mentions([path])]


def test_gold_ids_are_repaired(saved):
    text = "mention,id\na,386661006.0\nb,'386661006\nc,\"['C0008031', 'C0008033']\"\nd,#N/A\n"
    assert gold(saved(text)) == [("386661006",), ("386661006",), ("C0008031", "C0008033"), ()]


@pytest.mark.parametrize("cell", ["3.87E8", '"386,661,006"', "C0008031|3.87E8", "Jul-45"])
def test_a_gold_id_that_cannot_be_repaired_is_refused(saved, cell):
    with pytest.raises(McnError, match=r"line 2: .*Save the column as text"):
        gold(saved(f"mention,id\nhot,{cell}\n"))


def test_a_header_with_a_digit_is_not_a_mention(saved):
    with pytest.raises(McnError, match="Give a table a header"):
        gold(saved("ICD10,Diagnosis\nR50.9,hot\nR05,coughing\n"))


def test_zeros_far_into_a_corpus_are_noticed(saved):
    with pytest.raises(McnError, match="unreadable characters in 1 line, from line 302"):
        gold(saved("mention,id\n" + "hot,C0015967\n" * 300 + "h\0\0,C0015967\n"))


@pytest.mark.parametrize("cell", ["#N/A", "#REF!", "N/A", "NA", "nan", "-", "TBD", "\u200b"])
def test_a_missing_value_is_not_an_expansion(saved, model, cell):
    with pytest.raises(McnError, match="line 2: needs both"):
        Normalizer(model, abbreviations=saved(f"abbreviation,expansion\nSOB,{cell}\n"))


def test_an_abbreviation_may_look_like_a_missing_value(saved, read_as):
    path = saved("abbreviation,expansion\nN/A,not applicable\nUNK,unknown\nS\u200bOB,dyspnea\n")
    assert read_as(path, "N/A", "UNK", "SOB") == ["not applicable", "unknown", "dyspnea"]


def test_utf_16_is_refused(saved, cli, model):
    with pytest.raises(McnError, match="line 1: has a NUL"):
        Normalizer(model, abbreviations=saved("SOB,dyspnea\n", "utf-16-le"))
    result = cli("link", "--model", model, input="fever\n".encode("utf-16-le"), status=1)
    assert "Standard input has a NUL" in result.stderr
