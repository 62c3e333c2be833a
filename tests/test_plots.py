import io
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multilogit.plots import ReliabilityDisplay, plot_scores

matplotlib.use("Agg")

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = np.array(["a", "b", "c"])[(2 * X + rng.gumbel(size=(300, 3))).argmax(1)]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def model():
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)


def test_the_diagram_draws_the_curve_its_intervals_and_the_histogram(model):
    display = ReliabilityDisplay.from_estimator(model, X, y, n_bins=10)
    confidence = model.predict_proba(X).max(axis=1)
    expected = calibration_curve(model.predict(X) == y, confidence, n_bins=10, strategy="quantile")
    assert_allclose(display.line_.get_data(), expected[::-1])
    ends = np.array(display.intervals_.get_segments())[:, :, 1]
    assert_allclose(ends.T, (display.curve.lower, display.curve.upper))
    shares, edges, _ = display.histogram_.get_data()
    assert_allclose(shares, np.histogram(confidence, edges)[0] / 300)
    assert "LogisticRegression" in display.line_.get_label()


def test_one_class_on_rows_that_lack_another(model):
    rows = np.flatnonzero(y != "a")[:150]
    display = ReliabilityDisplay.from_estimator(model, X[rows], y[rows], label="c", c="red")
    probability = model.predict_proba(X[rows])[:, 2]
    expected = calibration_curve(y[rows] == "c", probability, n_bins=15, strategy="quantile")
    assert_allclose(display.line_.get_data(), expected[::-1])
    assert display.line_.get_color() == "red"


def test_models_share_axes_and_their_names_stay_text(model):
    names = ["_private", r"from $5 to $\10"]
    ax = plt.subplots()[1]
    first, second = (
        ReliabilityDisplay.from_predictions(y, model.predict_proba(X), name=name, ax=ax)
        for name in names
    )
    assert first.histogram_ax_ is second.histogram_ax_
    assert first.line_.get_color() != second.line_.get_color()
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    for text in [*names, "Perfect calibration"]:
        assert svg.getvalue().count(text) == 1


def test_without_matplotlib_the_error_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        ReliabilityDisplay.from_estimator(model, X, y)


@pytest.mark.parametrize(("scoring", "title"), [(None, "log loss"), ("accuracy", "accuracy")])
def test_scores_against_C(scoring, title):
    from multilogit import SoftmaxRegressionCV

    search = SoftmaxRegressionCV(scoring=scoring)
    ax = plot_scores(make_pipeline(StandardScaler(), search).fit(X, y))
    ax.figure.canvas.draw()
    scores, chosen = ax.get_lines()
    results = search.cv_results_
    assert_allclose(scores.get_data(), (results["C"], results["mean_test_score"]))
    assert_allclose(chosen.get_xdata(), search.C_)
    assert title in ax.get_ylabel()


def test_scores_need_a_search(model):
    with pytest.raises(ValueError, match="SoftmaxRegressionCV"):
        plot_scores(model)
