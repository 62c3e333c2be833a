"""The group lasso, bounds and offsets: by their optimality conditions, and by another solver."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from random_problems import varied_case
from scipy import sparse
from scipy.special import softmax
from sweep import assert_within_tol, verdict

from multilogit import SoftmaxRegression

containers = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
both_kinds = pytest.mark.parametrize("n_classes", [2, 4])


def smooth_gradient(model, X, y, weights, offset=0.0):
    """By `coef_`, after checking that the intercepts are at rest."""
    logits = X @ model.coef_.T + model.intercept_
    logits = np.c_[np.zeros(len(y)), logits] if logits.shape[1] == 1 else logits
    residuals = (softmax(logits + offset, axis=1) - (y[:, None] == model.classes_)) * weights[
        :, None
    ]
    assert_allclose(residuals.sum(axis=0), 0, atol=1e-4)
    ridge = (1 - model.l1_ratio) / model.C * model.coef_
    return residuals[:, -len(model.coef_) :].T @ X + ridge


@pytest.fixture
def table(make_data, n_classes):
    X, y = make_data(300, 30, n_classes)
    return X * (X > -0.5), y, np.random.default_rng(1).integers(0, 4, 300)


@containers
@both_kinds
@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_groups_meet_their_conditions(table, container, l1_ratio):
    X, y, weights = table
    model = SoftmaxRegression(C=0.07, l1_ratio=l1_ratio, grouped=True, tol=1e-13)
    gradient = smooth_gradient(model.fit(container(X), y, weights), X, y, weights)
    used, l1 = model.coef_.any(axis=0), l1_ratio / model.C
    assert 0 < used.sum() < 30
    assert model.coef_[:, used].all()
    directions = model.coef_[:, used] / np.linalg.norm(model.coef_[:, used], axis=0)
    assert_allclose(gradient[:, used], -l1 * directions, atol=1e-3)
    assert np.linalg.norm(gradient[:, ~used], axis=0).max() <= l1


@containers
@both_kinds
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize("tol", [1e-6, 1e-13])
def test_bounds_are_met_exactly_and_meet_their_conditions(table, container, l1_ratio, tol):
    X, y, weights = table
    lower, upper = np.r_[0.01, np.full(29, -0.1)], 0.13  # which float32 can't hold
    model = SoftmaxRegression(l1_ratio=l1_ratio, bounds=(lower, upper), tol=tol)
    coef = model.fit(container(X), y, weights).coef_
    at_lower, at_upper = coef == lower, coef == upper
    assert at_lower.any() and at_upper.any()
    assert (at_lower | (coef > lower + 1e-7)).all() and (at_upper | (coef < upper - 1e-7)).all()
    if tol < 1e-6:
        gradient = smooth_gradient(model, X, y, weights)
        assert (gradient + l1_ratio * np.where(coef < 0, -1, 1))[~at_upper].min() > -1e-3
        assert (gradient + l1_ratio * np.where(coef > 0, 1, -1))[~at_lower].max() < 1e-3


@containers
@both_kinds
def test_offsets_and_masks_meet_their_conditions(table, container, n_classes):
    X, y, weights = table
    rng = np.random.default_rng(2)
    offset = rng.normal(size=(300, n_classes)) + 1e6
    offset[(rng.random(offset.shape) < 0.2) & (y[:, None] != np.arange(n_classes))] = -np.inf
    model = SoftmaxRegression(tol=1e-13).fit(container(X), y, weights, offset=offset)
    assert_allclose(smooth_gradient(model, X, y, weights, offset), 0, atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("penalty", "options"),
    [
        ("grouped", []),
        ("grouped", ["offset", "factors"]),
        ("ridge", ["bounds"]),
        ("lasso", ["bounds", "standardize"]),
        ("ridge", ["offset"]),
    ],
)
def test_random_problems_agree_with_the_reference(seed, penalty, options):
    assert verdict(varied_case(seed, "small", penalty, options))[0] in ("right", "rightly warned")


@pytest.mark.parametrize("seed", [22086, 23460])
def test_a_stiff_group_leaves_the_hessian_positive(seed):
    assert_within_tol(varied_case(seed, "small", "grouped"))


def test_a_group_that_must_turn_is_not_held_at_zero():
    assert_within_tol(varied_case(118, "small", "grouped", ["offset"]))


@pytest.mark.parametrize("options", [{"grouped": True}, {"bounds": (-0.2, 0.1)}], ids=str)
@pytest.mark.parametrize("n_classes", [4])
def test_dask_and_warm_starts_reach_the_same_model(table, options):
    X, y, weights = table
    options = options | {"C": 0.1, "l1_ratio": 0.7, "tol": 1e-12}
    expected = SoftmaxRegression(**options).fit(X, y, weights).coef_
    lazy = SoftmaxRegression(**options).fit(da.from_array(X, (100, 30)), y, weights)
    warm = SoftmaxRegression(warm_start=True).fit(X, y).set_params(**options).fit(X, y, weights)
    for model in (lazy, warm):
        assert_array_equal(model.coef_ == 0, expected == 0)
        assert_allclose(model.coef_, expected, atol=1e-5)


@containers
def test_an_empty_or_constant_column_obeys_its_bounds(data, container):
    X, y = data
    padded = np.c_[X, np.zeros(200), np.full(200, 7.0)]
    model = SoftmaxRegression(bounds=([-np.inf] * 5 + [0.5] * 2, np.inf)).fit(
        container(padded), y == 0
    )
    assert model.coef_[0, 5:].tolist() == [0.5, 0.5]
    expected = SoftmaxRegression().fit(X, y == 0).predict_proba(X)
    assert_allclose(model.predict_proba(padded), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"bounds": (1, 0)}, "crossed"),
        ({"bounds": (np.inf, np.inf)}, "crossed"),
        ({"bounds": (np.nan, 1)}, "NaN"),
        ({"bounds": (np.zeros(4), 1)}, r"shape of coef_, \(3, 5\)"),
        ({"bounds": (0, 1), "grouped": True, "l1_ratio": 1}, "grouped=True .* bounds"),
        ({"bounds": (0, 1), "classes": range(4)}, "class 3 .* bounds"),
    ],
    ids=str,
)
def test_what_cannot_be_right_is_refused_by_name(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        SoftmaxRegression(**options).fit(*data)
