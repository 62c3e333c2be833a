"""`standardize=True` is a `StandardScaler` pipeline, with `coef_` in the user's units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from multilogit import SoftmaxRegression
from multilogit._data.moments import moments


def check(X, y, weights, container, **parameters):
    model = SoftmaxRegression(standardize=True, tol=1e-10, **parameters)
    model.fit(container(X), y, weights)
    scaler = StandardScaler(with_mean=model.fit_intercept).fit(X, sample_weight=weights)
    solver = "newton-cd-gram" if model.l1_ratio else "newton-cholesky"
    peer = LogisticRegression(solver=solver, tol=1e-10, max_iter=1000, **parameters)
    peer.fit(scaler.transform(X), y, weights)
    expected = peer.predict_proba(scaler.transform(X))
    assert_allclose(model.predict_proba(container(X)), expected, atol=1e-4)
    assert_allclose(model.coef_ * scaler.scale_, peer.coef_, atol=1e-3)
    if model.l1_ratio:
        assert_array_equal(model.coef_ == 0, peer.coef_ == 0)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "parameters",
    [{}, {"l1_ratio": 1}, {"l1_ratio": 0.5}, {"fit_intercept": False}, {"class_weight": {0: 4}}],
    ids=str,
)
def test_equals_a_scaler(make_data, parameters, container, is_weighted, n_classes):
    X, y = make_data(n_features=8, n_classes=n_classes)
    X[:, :4] *= np.abs(X[:, :4]) > 1
    X = X * [1e-6, 1, 1e6, 3, 1, 0.01, 0, 0] + [0, 0, 0, 0, 20, 0.1, 0, 7]
    weights = np.random.default_rng(1).integers(0, 4, len(y)) if is_weighted else None
    check(X, y, weights, container, alpha=5.0, **parameters)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_wide_counts(container):
    rng = np.random.default_rng(0)
    check(rng.poisson(0.05, size=(30, 120)), np.arange(30) % 3, None, container, alpha=5.0)


@pytest.mark.parametrize("constant", [0.1, 1e6 / 3])
@pytest.mark.parametrize("weights", [None, np.arange(600) % 4], ids=["unweighted", "weighted"])
def test_a_sparse_constant_column_is_not_scaled(make_data, constant, weights):
    X, y = make_data(600)
    X = np.c_[X + 10, np.full(600, constant)]
    model = SoftmaxRegression(standardize=True, fit_intercept=False, tol=1e-10)
    expected = model.fit(X, y, weights).predict_proba(X)
    assert_allclose(
        model.fit(sparse.csr_array(X), y, weights).predict_proba(X), expected, atol=1e-4
    )
    assert moments(sparse.csr_array(X), np.ones(600)).deviations[-1] == 1
