import tracemalloc
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import Case, distance_from_optimum
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from multilogit import SoftmaxRegression, regularization_path


def test_every_step_matches_scikit_learn(data):
    X, y = data
    path = regularization_path(X, y, Cs=[1, 0.03, 0.1], l1_ratio=0.7)
    assert_array_equal(path.Cs, [0.03, 0.1, 1])
    assert path.coef.shape == (3, 3, 5)
    for alpha, coef, intercept in zip(path.alphas, path.coef, path.intercept, strict=True):
        peer = LogisticRegression(alpha=alpha, l1_ratio=0.7, solver="newton-cd", tol=1e-12)
        peer.fit(X, y)
        assert_allclose(coef, peer.coef_, atol=1e-6)
        assert_allclose(intercept, peer.intercept_ - peer.intercept_.mean(), atol=1e-6)
    assert_array_equal(path.n_features, path.coef.any(axis=1).sum(axis=1))


def test_ridge_runs_from_nearly_nothing_to_nearly_unpenalized(data):
    X, y = data
    for scale in (1e-3, 1e3):
        path = regularization_path(X * scale, y, Cs=8, l1_ratio=0)
        free = SoftmaxRegression(C=np.inf).fit(X * scale, y).coef_
        assert np.abs(path.coef[0]).max() < 0.02 * np.abs(free).max()
        assert_allclose(path.coef[-1] * scale, free * scale, atol=1e-3)


def test_counts_values_and_range(data):
    X, y = data
    assert len(regularization_path(X[:, :2], y).Cs) == 50
    assert_allclose(np.diff(np.log10(regularization_path(X, y, Cs=5).Cs)), 1)
    assert_allclose(np.diff(np.log10(regularization_path(X, y, alphas=3, eps=0.01).Cs)), 1)
    assert_array_equal(regularization_path(X, y, alphas=[0, 4, 2]).Cs, [0.25, 0.5, np.inf])


def test_frames_name_the_features_and_their_factors(data):
    X, y = data
    frame = pd.DataFrame(X, columns=list("abcde"))
    factor = pd.Series({"e": 1, "d": 1, "c": 1, "b": 0, "a": 1})
    path = regularization_path(frame, y, Cs=[1e-4], penalty_factor=factor, classes=[0, 1, 2, 7])
    assert path.feature_names[path.coef[0].any(axis=0)].tolist() == ["b"]
    assert path.classes.tolist() == [0, 1, 2, 7]
    assert path.coef.shape == (1, 4, 5)


def test_dask_gives_the_same_path(data):
    X, y = data
    lazy = regularization_path(da.from_array(X, (100, 5)), da.from_array(y, 100), Cs=2, eps=0.1)
    assert_allclose(lazy.coef, regularization_path(X, y, Cs=2, eps=0.1).coef, atol=1e-5)


def test_a_wide_path_keeps_only_its_nonzeros():
    X = sparse.random_array((100, 50_000), density=2e-4, rng=0, format="csr")
    tracemalloc.start()
    path = regularization_path(X, np.arange(100) % 4, Cs=30, eps=0.7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.coef.nbytes / 3
    assert_array_equal(path.coef[-1], path.sparse_coef[-1].toarray())


def test_an_unfinished_path_warns_once_at_the_caller(data):
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        regularization_path(*data, Cs=6, max_iter=1)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Cs": 0}, "'Cs' parameter of regularization_path"),
        ({"Cs": [1, -1]}, "'Cs'"),
        ({"Cs": 3, "alphas": 3}, "not both"),
        ({"l1_ratio": 2}, "'l1_ratio'"),
        ({"eps": 2}, "eps"),
    ],
)
def test_bad_arguments(data, arguments, message):
    with pytest.raises(ValueError, match=message):
        regularization_path(*data, **arguments)


@pytest.mark.parametrize(
    ("arguments", "highest_lambda", "first_class"),
    [
        ({}, 0.3556861, [-14.44815, 0.89562, 0, 1.91576, -0.40082]),
        ({"grouped": True}, 0.4711078, [-15.46049, 1.28665, -0.18564, 1.73946, -0.26281]),
        ({"bounds": (-1, 0.5)}, 0.3556861, [-5.61176, 0.5, 0, 0.5, -0.34632]),
        (
            {
                "l1_ratio": 0.5,
                "penalty_factor": [0, 1, 1, 2],
                "sample_weight": 1 + np.arange(178) % 3,
            },
            0.4316932,
            [-23.95568, 1.93473, 0, 0.44567, -0.20531],
        ),
    ],
)
def test_the_path_is_glmnets(arguments, highest_lambda, first_class):
    """From R's glmnet 5.0: nlambda = 3, lambda.min.ratio = 0.1, thresh = 1e-16, at the last."""
    X, y = load_wine(return_X_y=True)
    path = regularization_path(X[:, :4], y, Cs=3, eps=0.1, standardize=True, **arguments)
    total = np.sum(arguments.get("sample_weight", len(y)))
    assert_allclose(path.alphas[0] / total, highest_lambda, rtol=1e-5)
    assert_allclose([path.intercept[-1, 0], *path.coef[-1, 0]], first_class, rtol=1e-5, atol=2e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("has_offset", [False, True])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"grouped": True, "l1_ratio": 0.5},
        {"bounds": (0, np.inf)},
        {"penalty_factor": np.array([0, 1, 2, 1, 0.5]), "standardize": True},
        {"fit_intercept": False},
    ],
)
def test_a_path_starts_at_the_first_entry_and_stays_optimal(
    make_data, n_classes, has_offset, parameters
):
    rng = np.random.default_rng(0)
    X, y = make_data(n_classes=n_classes)
    offset = rng.normal(size=(len(y), n_classes)) if has_offset else None
    parameters = {"l1_ratio": 1} | parameters
    case = Case(
        X * [1, 10, 0.1, 1, 1], y, rng.exponential(size=len(y)), parameters, has_offset, offset
    )
    arguments = {"sample_weight": case.weights, "offset": offset} | parameters
    penalized = np.flatnonzero(parameters.get("penalty_factor", np.ones(5)))
    first, second = regularization_path(case.features, y, Cs=2, eps=0.999, **arguments).coef
    assert not first[:, penalized].any()
    assert second[:, penalized].any()
    path = regularization_path(case.features, y, Cs=3, **arguments)
    for C, coef, intercept in zip(path.Cs, path.coef, path.intercept, strict=True):
        step = SimpleNamespace(C=C, coef_=coef, intercept_=intercept)
        assert distance_from_optimum(step, case) < 1e-6


@pytest.mark.parametrize("lower", [0.01, [-np.inf, 0.01, -np.inf, -np.inf, -np.inf]])
def test_a_path_starts_at_bounds_that_exclude_zero(make_data, lower):
    path = regularization_path(*make_data(n_classes=2), Cs=2, eps=0.9, bounds=(lower, np.inf))
    at_rest = np.maximum(np.zeros((1, 5)), lower)
    assert (path.coef[0] == at_rest).all() and (path.coef[1] != at_rest).any()
