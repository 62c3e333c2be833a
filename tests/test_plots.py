import io
import sys

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, regularization_path
from multilogit.plots import ReliabilityDisplay, plot_answered, plot_path, plot_scores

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
    svg = svg_text(ax)
    for text in [*names, "Perfect calibration"]:
        assert svg.count(text) == 1


def test_without_matplotlib_the_error_names_the_extra(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        ReliabilityDisplay.from_estimator(model, X, y)


@pytest.mark.parametrize(("scoring", "title"), [(None, "log loss"), ("accuracy", "accuracy")])
def test_scores_against_C(scoring, title):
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


def svg_text(ax):
    svg = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    return svg.getvalue()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize(("spread", "centre"), [(2.5, -8), (0.7, -5)])
def test_a_rare_class_fills_the_diagram(spread, centre):
    rng = np.random.default_rng(1)
    probability = expit(spread * rng.normal(size=20_000) + centre)
    is_rare = rng.random(20_000) < probability
    display = ReliabilityDisplay.from_predictions(is_rare, probability, label=True)
    curve = display.curve
    assert np.median(curve.confidence) > 0.05 * display.ax_.get_xlim()[1]
    assert curve.upper.max() <= display.ax_.get_ylim()[1]
    bins = np.split(np.argsort(probability), curve.count.cumsum()[:-1])
    expected = [[values[rows].mean() for rows in bins] for values in (probability, is_rare)]
    assert_allclose(display.line_.get_data(), expected)
    shares, edges, _ = display.histogram_.get_data()
    assert_allclose(shares, np.histogram(probability, edges)[0] / 20_000)


@pytest.mark.parametrize(
    ("Cs", "remark"), [([1e-4, 1e-3], "largest C"), ([1e-2, np.inf], "largest C"), ([1.0], "C = 1")]
)
def test_a_choice_at_the_edge_is_in_view_and_explained(Cs, remark):
    ax = plot_scores(SoftmaxRegressionCV(Cs=Cs, calibrate=False).fit(X, y))
    chosen = ax.get_lines()[-1].get_xdata()[0]
    assert ax.get_xlim()[0] * 1.4 < chosen < ax.get_xlim()[1] / 1.4
    assert remark in legend(ax)[-1]


@pytest.mark.parametrize("label", [None, "a", "c"])
def test_a_path_names_features_in_order_of_entry(label):
    names = ["_noise", "$weak$", "strong"]
    frame = pd.DataFrame(X * [0.1, 0.4, 1], columns=names)
    path = regularization_path(frame, y, Cs=12, eps=1e-3)
    ax = plot_path(path, label=label)
    values = path.coef[:, "abc".index(label)] if label else np.linalg.norm(path.coef, axis=1)
    order = [j for j in np.argsort((values != 0).argmax(axis=0)) if values[:, j].any()]
    assert_allclose([line.get_ydata() for line in ax.get_lines()], values.T[order])
    assert_allclose(ax.get_lines()[0].get_xdata(), path.Cs)
    svg = svg_text(ax)
    assert sorted(order, key=lambda j: svg.index(names[j])) == order


def test_a_path_of_two_classes_is_signed():
    path = regularization_path(X, y == "a", Cs=4)
    for label, sign in (None, 1), (False, -1):
        ax = plot_path(path, feature_names=list("uvw"), label=label, n_named=1)
        assert legend(ax) == ["u"]
        assert len(ax.get_lines()) == 3
        assert_allclose(ax.get_lines()[0].get_ydata(), sign * path.coef[:, 0, 0])
    with pytest.raises(ValueError, match="3 features"):
        plot_path(path, feature_names=["u"])
    with pytest.raises(ValueError, match="'z' is not one of the classes"):
        plot_path(path, label="z")


def test_a_path_with_nothing_in_use():
    assert not plot_path(regularization_path(X, y, Cs=1)).get_lines()


def test_accuracy_against_the_share_of_test_rows_answered(model):
    share, accuracy = plot_answered(model, X, y).get_lines()[0].get_data()
    is_right = (model.predict(X) == y)[np.argsort(-model.predict_proba(X).max(axis=1))]
    count = np.round(share * len(y)).astype(int)
    assert_allclose(accuracy, is_right.cumsum()[count - 1] / count)
    assert count.max() == len(y)
    with pytest.raises(ValueError, match="Give X and y"):
        plot_answered(model)


def test_the_threshold_is_marked_on_the_held_out_curve():
    search = SoftmaxRegressionCV().fit(X, y)
    answered = (search.predict_proba(X).max(axis=1) > search.confidence_threshold(0.75)).mean()
    assert plot_answered(search, X, y, accuracy=0.75).get_lines()[1].get_xdata()[0] == answered
    curve, share, target = plot_answered(search, accuracy=0.75).get_lines()
    assert abs(share.get_xdata()[0] - answered) < 0.05
    assert np.interp(share.get_xdata()[0], *curve.get_data()) > target.get_ydata()[0] == 0.75
    assert "no threshold for 99.9%" in legend(plot_answered(search, accuracy=0.999))[-1]


def test_a_curve_of_scores_for_each_l1_ratio():
    search = SoftmaxRegressionCV(l1_ratio=[0.5, 1], Cs=[0.001, 0.1, 10], standardize=False)
    ax = plot_scores(search.fit(X, y))
    results = pd.DataFrame(search.cv_results_)
    lines = {line.get_label(): line for line in ax.get_lines()}
    for ratio, rows in results.sort_values("C").groupby("l1_ratio"):
        assert_allclose(lines[f"l1_ratio={ratio}"].get_data(), rows[["C", "mean_test_score"]].T)
    assert [text.get_text() for text in ax.texts][:3] == ["0", "3", "3"]


def test_no_penalty_is_the_end_of_the_range():
    ax = plot_scores(SoftmaxRegressionCV(alphas=[0, 100, 1e4], calibrate=False).fit(X, y))
    ax.figure.canvas.draw()
    assert "C = inf" in legend(ax)[-1] and "wider" not in legend(ax)[-1]
    ticks = {label.get_position()[0]: label.get_text() for label in ax.get_xticklabels()}
    assert ticks[ax.get_lines()[0].get_xdata()[-1]] == "∞"


def test_plots_take_an_offset():
    offset = np.random.default_rng(1).normal(size=X.shape)
    pipeline = make_pipeline(StandardScaler(), SoftmaxRegression())
    pipeline.fit(X, y, softmaxregression__offset=offset)
    predicted = pipeline.predict_proba(X, offset=offset)
    display = ReliabilityDisplay.from_estimator(pipeline, X, y, offset=offset, n_bins=1)
    assert_allclose(display.curve.confidence, predicted.max(axis=1).mean())
    accuracy = plot_answered(pipeline, X, y, offset=offset).get_lines()[0].get_ydata()
    assert_allclose(accuracy[-1], (pipeline.predict(X, offset=offset) == y).mean())
    with pytest.raises(ValueError, match="offset"):
        plot_answered(pipeline, X, y)
