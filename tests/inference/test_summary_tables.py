"""The printed result, the table for a paper and the forest plot."""

import re
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from inference_cases import sample, summarize
from matplotlib.figure import Figure

NAMES = ["<b>a&b</b>", r"$\oops$ 50%_#{~^", "[年齢]\n"]
LABELS = ["<i>no</i>", "_$\\maybe$", "yes & --"]


@pytest.fixture(scope="module")
def result():
    X, y = sample()
    return summarize(pd.DataFrame(X * [1, 1, 1e6], columns=NAMES), np.array(LABELS)[y])


def test_the_printed_result_keeps_names_as_text(result):
    assert NAMES[0] in repr(result)
    assert "&lt;b&gt;a&amp;b" in result._repr_html_()
    assert "<i>" not in result._repr_html_()


def test_text_has_a_column_for_each_class():
    X, y = sample()
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False)
    lines = summarize(X, y).to_text(digits=4).splitlines()
    assert lines[1].split() == ["1", "2"]
    for term, name in enumerate(["intercept", "x0", "x1", "x2"]):
        stars = ["*" * sum(p < np.array([0.05, 0.01, 0.001])) for p in peer.pvalues[term]]
        above = [f"{coef:.4f}{each}" for coef, each in zip(peer.params[term], stars, strict=True)]
        assert lines[3 + 2 * term].split() == [name, *above]
        assert lines[4 + 2 * term].split() == [f"({error:.4f})" for error in peer.bse[term]]
    lower, upper = np.exp(peer.conf_int()[1, 2])
    assert f"[{lower:.3f}, {upper:.3f}]" in summarize(X, y).to_text(odds_ratios=True)


def test_text_keeps_a_name_on_its_line_and_small_numbers_visible(result):
    assert re.search(r"^\[年齢\]\\n +-?\d\.\d\de-0\d", result.to_text(), re.MULTILINE)


def test_html_gives_the_names_back(result):
    table = ElementTree.fromstring(result.to_html().replace("<br>", "<br/>")).find("table")
    assert [cell.text for cell in table.iterfind("thead/tr/th")][1:] == LABELS[1:]
    assert [cell.text for cell in table.iterfind("tbody/tr/th")][2:8:2] == NAMES
    assert LABELS[0] in table.findtext("tfoot/tr/td")


@pytest.mark.parametrize("odds_ratios", [False, True])
def test_latex_escapes_the_names(result, odds_ratios):
    latex = result.to_latex(odds_ratios=odds_ratios)
    assert r"\$\textbackslash{}oops\$ 50\%\_\#\{\textasciitilde{}\textasciicircum{} & $" in latex
    assert r"& yes \& -{}- \\" in latex
    assert r"against \textless{}i\textgreater{}no" in latex
    assert (r"\times 10^{-" in latex) != odds_ratios
    rows = [row for row in latex.splitlines() if not row.startswith((r"\hline", r"\multicolumn"))]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows[1:-1]} == {2}
    assert not any(row.startswith("[") for row in rows)


@pytest.mark.parametrize("odds_ratios", [False, True])
@pytest.mark.filterwarnings("ignore:Glyph")  # the default font has no Chinese
def test_forest_plot_draws_the_table(result, odds_ratios):
    ax = result.plot(odds_ratios=odds_ratios, ax=Figure().subplots())
    ax.figure.savefig(BytesIO())  # which fails on a name that is read as a formula
    assert len(ax.get_legend().get_texts()) == 2
    assert ax.get_yticklabels()[0].get_text() == NAMES[0]
    for label, points, bars in zip(LABELS[1:], ax.lines[:2], ax.collections, strict=True):
        expected = result.coefficients.loc[label, ["coef", "ci_lower", "ci_upper"]][1:]
        drawn = np.c_[points.get_xdata(), np.array(bars.get_segments())[..., 0]]
        np.testing.assert_allclose(drawn, np.exp(expected) if odds_ratios else expected)
        np.testing.assert_array_equal(np.round(points.get_ydata()), ax.get_yticks())
