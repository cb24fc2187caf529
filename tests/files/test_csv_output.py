"""No spreadsheet may find a formula in a CSV file that the project writes."""

import csv
import io

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from mcn_uima.files.tables import csv_lines, from_cell

texts = st.text("a;,\t\n\r =+-@'\"", max_size=8)


def split(data, separator):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), delimiter=separator))


@given(texts)
@example("fever;=3+3")
@example('fever;"=3+3')
def test_no_separator_reveals_a_formula(text):
    for separator in ",;\t":
        cells = [cell for row in split(csv_lines([[1, text, 2]]), separator) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("separator", ",\t")
@given(st.lists(texts, min_size=2, max_size=3))
def test_the_text_can_be_read_back(separator, row):
    [cells] = split(csv_lines([row], separator), separator)
    assert list(map(from_cell, cells)) == row


def test_only_text_with_a_separator_is_quoted():
    assert csv_lines([["a;b", "a b", None, -0.5, True]]) == b'"a;b",a b,,-0.5,true\r\n'
