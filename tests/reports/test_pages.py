import base64
import math

import pytest
from jinja2 import UndefinedError
from matplotlib.figure import Figure

from eigenleak.reports import data_uri, formats, render


def test_the_base_page_carries_its_own_style():
    page = render("base.html")
    assert "@media print" in page
    assert "http:" not in page and "https:" not in page and "<script" not in page


def test_a_name_missing_from_the_context_is_an_error():
    with pytest.raises(UndefinedError):
        render("analysis/report.html")


def test_a_figure_becomes_a_png_uri():
    header, _, payload = data_uri(Figure(figsize=(1, 1))).partition(",")
    assert header == "data:image/png;base64"
    assert base64.b64decode(payload).startswith(b"\x89PNG")


@pytest.mark.parametrize("show", [formats.number, formats.rate, formats.whole, formats.p_value])
@pytest.mark.parametrize("value", [None, math.nan, math.inf])
def test_a_missing_value_never_reads_as_a_number(show, value):
    assert show(value) == "n/a"


def test_small_values_never_read_as_zero():
    assert [formats.rate(value) for value in (0.7512, 0.0123, 0.00017, 0)] == ["0.751", "0.012", "0.00017", "0.000"]
    assert formats.p_value(1e-9) == "<0.001"
