import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.metadata_routing import get_routing_for_object

from multilogit.metrics import calibration_error, neg_log_loss_scorer, reliability_curve

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (2 * X + rng.gumbel(size=(300, 3))).argmax(1)
weights = rng.uniform(0.1, 3, size=300)
proba = np.exp(log_softmax(X, axis=1))


def test_worked_by_hand():
    table = [[0.6, 0.3, 0.1], [0.1, 0.7, 0.2], [0.05, 0.15, 0.8], [0.9, 0.1, 0.0]]
    truth = ["a", "c", "c", "b"]
    top_label = (abs(0.65 - 0.5) + abs(0.85 - 0.5)) / 2
    class_wise = np.mean([0.075, 0.75 - 0.5, 0.5 - 0.125, 0.5, 0.05, 1 - 0.5])
    assert calibration_error(truth, table, n_bins=2) == pytest.approx(top_label)
    assert calibration_error(truth, table, n_bins=2, kind="class-wise") == pytest.approx(class_wise)


def test_curves_match_scikit_learn():
    top = reliability_curve(y, proba)
    expected = calibration_curve(proba.argmax(1) == y, proba.max(1), n_bins=15, strategy="quantile")
    assert_allclose((top.accuracy, top.confidence), expected)
    expected = calibration_curve(y == 1, proba[:, 1], n_bins=15, strategy="quantile")
    for one in (
        reliability_curve(y, proba, label=1),
        reliability_curve(y == 1, proba[:, 1], label=1),
    ):
        assert_allclose((one.accuracy, one.confidence), expected)
    assert_allclose(top.histogram, np.bincount((proba.max(1) * 20).astype(int), minlength=20) / 300)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_intervals_are_wilsons_whatever_the_weights_scale(scale):
    curve = reliability_curve(y, proba, sample_weight=np.full(300, scale))
    assert_array_equal(curve.count, 20)
    assert_allclose(curve.weight, 20 * scale)
    for accuracy, lower, upper in zip(curve.accuracy, curve.lower, curve.upper, strict=True):
        expected = binomtest(round(accuracy * 20), 20).proportion_ci(method="wilson")
        assert_allclose((lower, upper), expected, atol=1e-12)


@pytest.mark.parametrize("kind", ["top-label", "class-wise"])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 10_000), n_rows=st.integers(1, 60), n_bins=st.integers(1, 20))
def test_weights_are_repeats_and_order_is_irrelevant_despite_ties(kind, seed, n_rows, n_bins):
    rng = np.random.default_rng(seed)
    table = rng.multinomial(6, [0.2, 0.3, 0.5], size=n_rows) / 6
    truth, repeats = rng.integers(3, size=n_rows), rng.integers(4, size=n_rows)
    repeats[0] = 1
    rows = rng.permutation(np.repeat(np.arange(n_rows), repeats))
    options = {"labels": [0, 1, 2], "n_bins": n_bins, "kind": kind}
    assert calibration_error(truth, table, sample_weight=repeats / 10, **options) == pytest.approx(
        calibration_error(truth[rows], table[rows], **options)
    )


def test_labels_give_the_order_of_the_columns():
    names = pd.Series(np.array(["z", "a", "m"])[y], index=np.arange(300) + 5)
    assert calibration_error(names, proba, labels=["z", "a", "m"]) == calibration_error(y, proba)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y_proba": proba * np.nan}, "NaN"),
        ({"y_proba": proba / 2}, "sum to 1"),
        ({"y_proba": X}, "between 0 and 1"),
        ({"y_proba": proba[:0]}, "non-empty"),
        ({"y_true": y[1:]}, "one label for each"),
        ({"y_true": y % 2}, "3 columns"),
        ({"y_true": np.where(y == 2, np.nan, y)}, "missing"),
        ({"y_true": np.array(["a", "b", None])[y]}, "missing"),
        ({"labels": [0, 1, 1]}, "distinct"),
        ({"labels": [0, 1, 5]}, "label 2"),
        ({"sample_weight": -weights}, "negative"),
        ({"sample_weight": 0 * weights}, "all zero"),
        ({"sample_weight": np.inf * weights}, "infinity"),
        ({"sample_weight": weights[1:]}, "shape"),
        ({"n_bins": 0}, "n_bins"),
        ({"kind": "top"}, "kind"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(ValueError, match=message):
        calibration_error(**{"y_true": y, "y_proba": proba, **change})


def test_curve_of_an_unknown_class():
    with pytest.raises(ValueError, match="not one of the classes"):
        reliability_curve(y, proba, label=7)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        KNeighborsClassifier(),
        DecisionTreeClassifier(random_state=0),
    ],
)
@pytest.mark.parametrize("labels", [y == 0, np.array(["c", "a", "b"])[y]])
def test_scorer_matches_scikit_learn(model, labels):
    scorer = pickle.loads(pickle.dumps(neg_log_loss_scorer))
    assert_allclose(
        cross_val_score(model, X, labels, scoring=scorer),
        cross_val_score(model, X, labels, scoring="neg_log_loss"),
    )


def test_scorer_on_rows_that_lack_a_class_or_add_one():
    model = LogisticRegression().fit(X, y)
    expected = log_loss(y[y > 0], model.predict_proba(X[y > 0]), labels=[0, 1, 2])
    assert neg_log_loss_scorer(model, X[y > 0], y[y > 0]) == pytest.approx(-expected)
    with pytest.raises(ValueError, match=r"label 3.*classes="):
        neg_log_loss_scorer(model, X, y + 1)


def test_scorer_does_not_clip_a_confident_mistake():
    model = LogisticRegression().fit(X, y)
    row = [[100, 0, 0]]
    expected = log_softmax(model.decision_function(row)[0])[1]
    assert neg_log_loss_scorer(model, row, [1]) == pytest.approx(expected)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("scoring", [neg_log_loss_scorer, {"score": neg_log_loss_scorer}])
def test_a_search_weights_the_scorer(routing, scoring):
    train, test = next(KFold(3).split(X))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = LogisticRegression()
        search = GridSearchCV(
            model, {"alpha": [1]}, scoring=scoring, cv=[(train, test)], refit=False
        )
        search.fit(X, y, sample_weight=weights)
    model.fit(X[train], y[train], sample_weight=weights[train])
    expected = log_loss(y[test], model.predict_proba(X[test]), sample_weight=weights[test])
    assert search.cv_results_["mean_test_score"][0] == pytest.approx(-expected)


def test_scorer_can_decline_routed_weights():
    ours = neg_log_loss_scorer.set_score_request(sample_weight=False)
    with sklearn.config_context(enable_metadata_routing=True):
        theirs = sklearn.metrics.get_scorer("neg_log_loss").set_score_request(sample_weight=False)
        model = LogisticRegression().set_fit_request(sample_weight=True)
        scores = [
            cross_val_score(model, X, y, scoring=scorer, params={"sample_weight": weights})
            for scorer in (ours, theirs)
        ]
    assert_allclose(*scores)


def test_scorer_has_a_name_and_the_shared_one_never_changes():
    declining = neg_log_loss_scorer.set_score_request(sample_weight=False)
    assert declining.__name__ == neg_log_loss_scorer.__name__ == "neg_log_loss_scorer"
    for scorer, expected in (declining, set()), (neg_log_loss_scorer, {"sample_weight"}):
        assert get_routing_for_object(scorer).consumes("score", ["sample_weight"]) == expected


def test_a_frame_of_probabilities_is_read_by_its_column_names():
    probabilities, names = LogisticRegression().fit(X, y).predict_proba(X), np.array(list("bca"))
    frame = pd.DataFrame(probabilities, columns=names)
    assert calibration_error(names[y], frame) == calibration_error(y, probabilities)
