"""`l1_ratio` and `penalty_factor`, alone and with everything they combine with."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from multilogit import SoftmaxRegression

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


def assert_optimal(model, X, y, weights, atol):
    """Zero is a subgradient of the objective at the model's coefficients."""
    residuals = (model.predict_proba(X) - (y[:, None] == model.classes_)) * weights[:, None]
    residuals = residuals[:, -len(model.coef_) :]
    strength = (1.0 if model.penalty_factor is None else model.penalty_factor) / model.C
    gradient = residuals.T @ X + (1 - model.l1_ratio) * strength * model.coef_
    l1 = model.l1_ratio * strength
    violation = np.where(
        model.coef_ == 0, np.maximum(abs(gradient) - l1, 0), gradient + l1 * np.sign(model.coef_)
    )
    assert_allclose(violation, 0, atol=atol)
    if model.fit_intercept:
        assert_allclose(residuals.sum(axis=0), 0, atol=atol)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("l1_ratio", [0.3, 1.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_saga(make_data, tight_sklearn, n_classes, l1_ratio, fit_intercept):
    X, y = make_data(120, 10, n_classes)
    parameters = {"C": 0.1, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    model = SoftmaxRegression(**parameters).fit(X, y)
    expected = tight_sklearn(**parameters).fit(X, y)
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)
    assert_allclose(model.coef_, expected.coef_, atol=1e-5)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_wide_problem_is_optimal_and_within_tol(
    make_data, objective, n_classes, l1_ratio, container
):
    X, y = make_data(200, 400, n_classes)
    X *= X > 1
    parameters = {"C": 0.3, "l1_ratio": l1_ratio}
    tight = SoftmaxRegression(tol=1e-12, **parameters).fit(container(X), y)
    assert_optimal(tight, X, y, np.ones(len(y)), atol=1e-3)
    model = SoftmaxRegression(**parameters).fit(container(X), y)
    assert objective(model, X, y, **parameters) <= objective(tight, X, y, **parameters) * (1 + 1e-6)
    assert np.mean(model.coef_ == 0) > 0.5


@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("n_classes", [2, 3, 4, 5])
def test_unscaled_problem_is_within_tol(make_data, objective, n_classes, l1_ratio):
    X, y = make_data(2000, 10, n_classes)
    X = X * np.logspace(-1, 2, 10) + 100
    tight = SoftmaxRegression(l1_ratio=l1_ratio, tol=1e-13).fit(X, y)
    assert_optimal(tight, X, y, np.ones(len(y)), atol=0.05)
    model = SoftmaxRegression(l1_ratio=l1_ratio).fit(X, y)
    best = objective(tight, X, y, l1_ratio=l1_ratio)
    assert objective(model, X, y, l1_ratio=l1_ratio) / best - 1 <= model.tol


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_first_coefficient_enters_where_theory_says(make_data, n_classes, l1_ratio):
    X, y = make_data(n_classes=n_classes)
    indicators = np.eye(n_classes)[y]
    threshold = l1_ratio / abs(X.T @ (indicators - indicators.mean(axis=0))).max()
    below = SoftmaxRegression(C=0.99 * threshold, l1_ratio=l1_ratio).fit(X, y)
    above = SoftmaxRegression(C=1.01 * threshold, l1_ratio=l1_ratio).fit(X, y)
    assert (np.count_nonzero(below.coef_), np.count_nonzero(above.coef_)) == (0, 1)
    assert_allclose(below.predict_proba(X[:1])[0], indicators.mean(axis=0), atol=1e-7)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_penalty_factor_is_rescaling(make_data, tight_sklearn, l1_ratio, n_classes, container):
    X, y = make_data(n_classes=n_classes)
    factor = np.array([0.5, 1, 2, 4, 4])
    scale = factor if l1_ratio else np.sqrt(factor)
    model = SoftmaxRegression(C=0.2, l1_ratio=l1_ratio, penalty_factor=factor).fit(container(X), y)
    expected = tight_sklearn(C=0.2, l1_ratio=l1_ratio).fit(X / scale, y)
    assert_allclose(model.coef_, expected.coef_ / scale, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])
def test_zero_factor_leaves_a_feature_unpenalized(make_data, tight_sklearn, l1_ratio, n_classes):
    X, y = make_data(n_classes=n_classes)
    model = SoftmaxRegression(C=1e-10, l1_ratio=l1_ratio, penalty_factor=[0, 0, 1, 1, 1]).fit(X, y)
    expected = tight_sklearn(C=1e12).fit(X[:, :2], y).predict_proba(X[:, :2])
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_unpenalized_feature_that_separates_warns(data, l1_ratio):
    X, y = data
    X[:, 0] = y == 0
    with pytest.warns(ConvergenceWarning, match="(?i)no finite optimum"):
        model = SoftmaxRegression(l1_ratio=l1_ratio, penalty_factor=[0, 1, 1, 1, 1]).fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)).all()


@st.composite
def problems(draw):
    """`X, y, weights, parameters`, with whole weights and a finite optimum."""
    n_classes, n_features = draw(st.integers(2, 4)), draw(st.integers(1, 6))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    X = rng.normal(size=(40, n_features)) * (rng.random((40, n_features)) < 0.6)
    if draw(st.booleans()):
        X[:, -1] = 2 * X[:, 0]
    y = (X @ rng.normal(size=(n_features, n_classes)) + rng.gumbel(size=(40, n_classes))).argmax(1)
    weights = rng.integers(0, 4, 40) if draw(st.booleans()) else np.ones(40, int)
    # Points that occur in every class, and span the space, rule out separation.
    shared = np.repeat(np.eye(n_features + 1, n_features), n_classes, axis=0)
    X = np.vstack([X, shared])
    y = np.append(y, np.arange(len(shared)) % n_classes)
    weights = np.append(weights, np.ones(len(shared), int))
    factors = st.lists(
        st.sampled_from([1.0, 0.0, 0.2, 5.0]), min_size=n_features, max_size=n_features
    )
    parameters = {
        "C": draw(st.sampled_from([1.0, 0.03, 30.0])),
        "l1_ratio": draw(st.sampled_from([1.0, 0.5, 0.01, 0.0])),
        "penalty_factor": draw(st.none() | factors.map(np.array)),
        "fit_intercept": draw(st.booleans()),
    }
    return X, y, weights, parameters


containers = st.sampled_from([np.asarray, sparse.csr_array])


@quick
@given(problems(), containers)
def test_optimality_conditions_hold(problem, container):
    X, y, weights, parameters = problem
    model = SoftmaxRegression(**parameters).fit(container(X), y, weights)
    assert_optimal(model, X, y, weights, atol=1e-5)


@quick
@given(problems(), containers)
def test_weights_are_repeated_rows(problem, container):
    X, y, weights, parameters = problem
    weighted = SoftmaxRegression(**parameters).fit(container(X), y, weights)
    repeated = SoftmaxRegression(**parameters).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


@quick
@given(problems(), containers)
def test_absent_classes_change_nothing(problem, container):
    X, y, weights, parameters = problem
    parameters = {**parameters, "fit_intercept": True}
    alone = SoftmaxRegression(**parameters).fit(X, y, weights)
    model = SoftmaxRegression(classes=range(-1, y.max() + 2), **parameters)
    found = model.fit(container(X), y, weights).predict_proba(X)
    present = found[:, 1:-1]
    assert_allclose(present / present.sum(axis=1, keepdims=True), alone.predict_proba(X), atol=1e-6)
    assert 0 < np.average(found[:, 0], weights=weights) < 1 / weights.sum()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_absent_classes_keep_unused_features_at_zero(make_data, n_classes):
    X, y = make_data(120, 10, n_classes)
    used = SoftmaxRegression(C=0.1, l1_ratio=1.0).fit(X, y).coef_.any(axis=0)
    model = SoftmaxRegression(C=0.1, l1_ratio=1.0, classes=range(5)).fit(X, y)
    assert not used.all()
    assert_array_equal(model.coef_.any(axis=0), used)


@quick
@given(problems(), containers, st.sampled_from([0.0, 0.5, 1.0]), st.booleans())
def test_warm_start_from_another_penalty(problem, container, first_ratio, had_two_classes):
    X, y, weights, parameters = problem
    model = SoftmaxRegression(warm_start=True, l1_ratio=first_ratio)
    model.fit(container(X), y > 0 if had_two_classes else y)
    model.set_params(**parameters).fit(container(X), y, weights)
    assert_optimal(model, X, y, weights, atol=1e-5)
