import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, adjust_priors, softmax

LABELS = np.array(["a", "b", "c"])


def population(shares, n_rows, seed=0):
    """Unit Gaussians, for which the true model is linear."""
    rng = np.random.default_rng(seed)
    index = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 3)) + 1.5 * np.eye(3)[index], LABELS[index]


def bayes(X, shares):
    return softmax(1.5 * X[:, : len(shares)] + np.log(shares))


X, y = population([0.6, 0.3, 0.1], 6000)


@pytest.fixture(scope="module")
def model():
    return SoftmaxRegression().fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        SoftmaxRegression(),
        SoftmaxRegression(class_weight="balanced"),
        SoftmaxRegression(class_weight={"a": 0.2}),
        make_pipeline(StandardScaler(), SoftmaxRegressionCV()),
    ],
)
@pytest.mark.parametrize(
    ("old", "new"), [([0.6, 0.3, 0.1], [0.1, 0.2, 0.7]), ([0.8, 0.2], [0.3, 0.7])]
)
def test_probabilities_become_the_new_populations(estimator, old, new):
    model = estimator.fit(*population(old, 6000))
    X_new, _ = population(new, 6000, seed=1)
    before = model.predict_proba(X_new)
    for adjusted in adjust_priors(model, priors=new), adjust_priors(model, X_new):
        assert type(adjusted) is type(model)
        assert np.abs(adjusted.predict_proba(X_new) - bayes(X_new, new)).mean() < 0.02
    assert_array_equal(model.predict_proba(X_new), before)


def test_shares_follow_the_weights():
    weights = np.random.default_rng(0).exponential(size=len(y)) * np.where(y == "c", 5, 1)
    model = SoftmaxRegression().fit(X, y, weights)
    old = pd.Series(weights).groupby(y).sum().to_numpy() / weights.sum()
    assert_allclose(model.priors_, old)
    expected = model.predict_proba(X) * [0.2, 0.3, 0.5] / old
    adjusted = adjust_priors(model, priors=[0.2, 0.3, 0.5])
    assert_allclose(adjusted.predict_proba(X), expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize(
    "priors", [{"c": 5, "a": 2, "b": 3}, pd.Series({"c": 0.5, "b": 0.3, "a": 0.2}), (2, 3, 5)]
)
def test_priors_are_matched_by_label_and_normalized(model, priors):
    assert_allclose(adjust_priors(model, priors=priors).priors_, [0.2, 0.3, 0.5])


def test_adjustments_do_not_pile_up(model):
    X_new, _ = population([0.1, 0.2, 0.7], 500, seed=1)
    detour = pickle.loads(pickle.dumps(adjust_priors(model, priors=[0, 0.5, 0.5])))
    assert "a" not in detour.predict(X)
    for request in {"priors": [0.2, 0.3, 0.5]}, {"X": X_new}:
        direct = adjust_priors(model, **request)
        assert_allclose(adjust_priors(detour, **request).intercept_, direct.intercept_, atol=1e-7)
    assert_allclose(detour.fit(X, y).priors_, model.priors_)


def test_a_short_sample_rules_out_no_class(model):
    assert adjust_priors(model, X[y == "a"][:3]).priors_.min() > 0.01


def test_an_absent_class_stays_improbable():
    model = SoftmaxRegression(classes=["a", "b", "c", "d"]).fit(X, y)
    for request in {"priors": {"a": 1, "b": 0, "c": 0}}, {"X": X[y == "c"]}:
        adjusted = adjust_priors(model, **request)
        assert adjusted.priors_[3] == 0
        assert adjusted.predict_proba(X)[:, 3].max() < 1 / len(y)
    with pytest.raises(ValueError, match=r"'d'.*no rows"):
        adjust_priors(model, priors=[1, 1, 1, 1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either X"),
        ({"X": X, "priors": [1, 1, 1]}, "not both"),
        ({"priors": [0.5, 0.5]}, "each of the 3 classes"),
        ({"priors": [1, -1, 1]}, "none negative"),
        ({"priors": [1, np.nan, 1]}, "finite"),
        ({"priors": [0, 0, 0]}, "not all zero"),
        ({"priors": {"a": 1, "b": 1}}, "lacks the class 'c'"),
        ({"priors": {"a": 1, "b": 1, "c": 1, "z": 1}}, "'z'"),
    ],
)
def test_bad_requests(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        adjust_priors(model, **arguments)


def test_models_whose_shares_are_unknown_are_refused():
    with pytest.raises(NotFittedError):
        adjust_priors(SoftmaxRegression(), X)
    with pytest.raises(ValueError, match="got LogisticRegression"):
        adjust_priors(LogisticRegression().fit(X, y), X)
    with pytest.raises(ValueError, match="offset"):
        adjust_priors(SoftmaxRegression().fit(X, y, offset=X), priors=[1, 1, 1])
