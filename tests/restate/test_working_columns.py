"""Centring, dropping, merging and rotating columns changes no optimum."""

import tracemalloc

import numpy as np
import pytest
from random_problems import Case
from scipy import sparse
from sweep import assert_within_tol, plain_case

from multilogit import SoftmaxRegression


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("size", [1e-200, 1e-30, 1e30, 1e200])
def test_extreme_scales_give_the_same_unpenalized_model(size, is_sparse):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = (X + rng.gumbel(size=X.shape)).argmax(axis=1)
    scaled = X * [size, 1, 1]
    scaled = sparse.csr_array(scaled) if is_sparse else scaled
    expected = SoftmaxRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = SoftmaxRegression(C=np.inf).fit(scaled, y)
    np.testing.assert_allclose(model.predict_proba(scaled), expected, atol=1e-3)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 1.0}, {"l1_ratio": 1.0, "grouped": True}], ids=str
)
def test_dead_columns_leave_the_fit_in_float32(options, is_sparse, make_data):
    X, y = make_data(1000, 8)
    X[:, [2, 5]] *= 1e-33
    coef = assert_within_tol(plain_case(X, y, is_sparse, **options)).coef_
    assert not coef[:, [2, 5]].any()
    np.testing.assert_array_equal(coef, coef.astype(np.float32))


def test_a_dead_column_keeps_its_bounds(make_data):
    X, y = make_data(1000, 8)
    X[:, 2] *= 1e-33
    model = SoftmaxRegression(bounds=(np.where(np.arange(8) == 2, 0.5, -np.inf), np.inf)).fit(X, y)
    np.testing.assert_array_equal(model.coef_[:, 2], 0.5)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_columns_that_are_all_dead_leave_a_model(l1_ratio, make_data):
    X, y = make_data(1000, 8)
    model = SoftmaxRegression(l1_ratio=l1_ratio, fit_intercept=False).fit(X * 1e-33, y)
    np.testing.assert_allclose(model.predict_proba(X * 1e-33), 1 / 3)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_shares_of_the_rows_add_up_to_the_weighted_means(is_sparse, make_data, monkeypatch):
    monkeypatch.setattr("multilogit._data.table.BLOCK_ENTRIES", 100)
    monkeypatch.setattr("multilogit._data.table.core_count", lambda: 7)
    X, y = make_data()
    weights = np.arange(len(y)) % 4.0
    model = SoftmaxRegression().fit(sparse.csr_array(X) if is_sparse else X, y, weights)
    np.testing.assert_allclose(model.baseline_, np.average(X, axis=0, weights=weights))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_proportional_empty_and_constant_columns(is_sparse):
    rng = np.random.default_rng(0)
    base = rng.normal(size=(200, 5)) * (rng.random((200, 5)) < 0.3)
    y = (base[:, :3] + rng.gumbel(size=(200, 3))).argmax(axis=1)
    X = np.c_[base, -3 * base[:, 0], base[:, 0], np.zeros(200), np.full(200, 7.0)]
    model = assert_within_tol(plain_case(X, y, is_sparse))
    np.testing.assert_allclose(model.coef_[:, 5], -3 * model.coef_[:, 0], atol=1e-8)
    assert not model.coef_[:, -2:].any()


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("spread", [0, 4])
def test_more_columns_than_rows(spread, fit_intercept):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(40, 300)) + rng.normal(size=(40, 1))) * np.logspace(0, spread, 300) + 3
    case = Case(
        X, np.arange(40) % 3, rng.integers(0, 4, 40) * 1.0, {"fit_intercept": fit_intercept}, False
    )
    assert_within_tol(case)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_words_of_one_row_are_merged_exactly(n_classes):
    rng = np.random.default_rng(0)
    lone = np.zeros((40, 150))
    lone[rng.integers(40, size=150), np.arange(150)] = rng.normal(size=150)
    X = np.c_[rng.normal(size=(40, 2)), lone]
    assert_within_tol(plain_case(X, np.arange(40) % n_classes, is_sparse=True), tol=1e-10)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1.0}, {"bounds": (-0.1, 0.2)}], ids=str)
def test_empty_columns_cost_no_memory_and_change_nothing(options, make_data):
    X, y = make_data(300, 20, 2)
    used = np.sort(np.random.default_rng(0).choice(2**23, 20, replace=False))
    wide = sparse.csr_array((X.ravel(), np.tile(used, 300), np.arange(301) * 20), (300, 2**23))
    tracemalloc.start()
    try:
        model = SoftmaxRegression(**options).fit(wide, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 2.5 * model.coef_.nbytes  # `baseline_` is as large
    expected = SoftmaxRegression(**options).fit(X, y)
    np.testing.assert_allclose(model.coef_[:, used], expected.coef_, atol=1e-6)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(expected.coef_)


def test_a_bad_value_in_a_wide_table_is_reported_in_its_own_column():
    X = sparse.csr_array(([1.0, np.nan], [5, 700_000], [0, 1, 2]), (2, 2**20))
    with pytest.raises(ValueError, match="NaN in column 700000"):
        SoftmaxRegression().fit(X, [0, 1])


def test_a_wide_table_with_many_entries_fits_as_its_used_columns_do():
    rng = np.random.default_rng(0)
    narrow, y = rng.normal(size=(2000, 20)), rng.integers(3, size=2000)
    used = np.sort(rng.choice(2**18, 20, replace=False))
    entries = narrow.ravel(), np.tile(used, 2000), np.arange(2001) * 20
    coef = SoftmaxRegression(tol=1e-12).fit(sparse.csr_array(entries, (2000, 2**18)), y).coef_
    expected = SoftmaxRegression(tol=1e-12).fit(narrow, y).coef_
    np.testing.assert_allclose(coef[:, used], expected, atol=1e-6)
    assert not np.delete(coef, used, axis=1).any()
