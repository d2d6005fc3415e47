import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from eigenleak.reports import csv_text, write_csv


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    table = pd.DataFrame(
        {
            "=name": ["=SUM(A1)", " @x", "a;+1", "mlp-2x8"],
            "rho": [-0.5, np.nan, 0.1 + 0.2, 1],
            "mixed": [-1, "-1", None, "é"],
        }
    )
    write_csv(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text(encoding="utf-8").splitlines() == [
        "'=name,rho,mixed",
        "'=SUM(A1),-0.5,-1",
        "' @x,,'-1",
        "a;'+1,0.30000000000000004,",
        "mlp-2x8,1.0,é",
    ]


def test_an_empty_table_keeps_its_headings():
    assert csv_text(pd.DataFrame(columns=["a", "b"])) == "a,b\n"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(alphabet='=+-@a ,;"\t\r\n', max_size=6))
def test_any_text_is_one_cell_that_starts_no_formula(text):
    _, (cell, number) = csv.reader(io.StringIO(csv_text(pd.DataFrame({"text": [text], "n": [-3]})), newline=""))
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert number == "-3"


def test_control_characters_are_spelt_out():
    assert csv_text(pd.DataFrame({"a\x07": ["\x1b[31mred\x9b"]})) == "a\\x07\n\\x1b[31mred\\x9b\n"
