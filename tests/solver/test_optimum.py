"""The solver against optima that it had no part in computing."""

import numpy as np
import pytest
from random_problems import random_case, varied_case
from reference import distance_from_optimum
from scipy import sparse
from scipy.special import entr
from separation import has_finite_optimum
from sweep import assert_within_tol, limited_to, plain_case, verdict

from multilogit import SoftmaxRegression


@pytest.mark.parametrize("seed", [*range(120), 141, 161, 359, 660])
def test_random_problems_reach_the_optimum_without_warning(seed):
    assert_within_tol(random_case(seed))


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
@pytest.mark.parametrize("seed", [*range(25), 27, 53, 133, 134, 138, 923, 948, 1715, 1923])
def test_random_sparse_models_reach_the_optimum(seed, l1_ratio):
    assert_within_tol(random_case(seed, l1_ratio=l1_ratio))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-9, 1e-12])
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_other_tolerances_hold(seed, tol):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 12)) @ rng.normal(size=(12, 12)) + 50
    y = (X[:, :4] + 3 * rng.gumbel(size=(3000, 4))).argmax(axis=1)
    assert_within_tol(plain_case(X, y), tol=tol)


@pytest.mark.parametrize("n_classes", [2, 5, 70])
def test_counts_with_a_few_huge_documents(n_classes, objective):
    """This takes the rehearsal on shortened rows, the quiet variable and, at 70, several chunks."""
    rng = np.random.default_rng(0)
    y = np.arange(600) % n_classes
    rates = 3 / np.arange(2, 5002) * rng.lognormal(size=(n_classes, 5000))
    X = sparse.csr_array(rng.poisson(rates[y] * np.r_[[3000, 500], np.ones(598)][:, None]))
    model = SoftmaxRegression(tol=1e-13).fit(X, y)
    # Weak duality: any residuals that sum to zero by class give a lower bound on the optimum.
    p = model.predict_proba(X)
    pull = X.T @ (p - np.eye(n_classes)[y])[:, -len(model.coef_) :]
    lower_bound = entr(p).sum() - (pull**2).sum() / 2
    assert objective(SoftmaxRegression().fit(X, y), X, y) == pytest.approx(lower_bound, rel=1e-6)


@pytest.mark.parametrize("sentinel", [1e5, 99_999_999, 1e12, 1e20])
def test_one_huge_value_does_not_hide_its_column(sentinel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    y = (2 * X + rng.gumbel(size=X.shape)).argmax(axis=1)
    expected = SoftmaxRegression().fit(X[1:], y[1:]).coef_
    X[0, 0], y[0] = sentinel, 0
    np.testing.assert_allclose(SoftmaxRegression().fit(X, y).coef_, expected, atol=0.01)


def test_heavy_tailed_tall_table():
    rng = np.random.default_rng(0)
    X = rng.standard_t(1.2, size=(40_000, 4))
    logits = np.clip(X, -5, 5) * 3 + [0, 0, -3, -12]
    assert_within_tol(plain_case(X, (logits + rng.gumbel(size=X.shape)).argmax(axis=1)))


def test_collinear_columns_without_penalty_still_have_an_optimal_value():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(2000, 2)), np.eye(3)[rng.integers(3, size=2000)]]
    y = (X[:, :3] + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    assert_within_tol(plain_case(X, y, C=np.inf))


@pytest.mark.parametrize("family", ["tall", "float32", "one-hot", "huge-cell"])
@pytest.mark.parametrize("penalty", ["ridge", "none", "lasso"])
@pytest.mark.parametrize("seed", range(3))
def test_other_families_are_right_or_rightly_warned(seed, penalty, family):
    case = varied_case(seed, family, penalty)
    assert verdict(case)[0] == ("right" if has_finite_optimum(case) else "rightly warned")


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(("seed", "n_levels"), [(100, 200), (1, 120), (2, 250)])
def test_a_sample_that_misses_levels_neither_ends_nor_slows_a_fit(seed, n_levels, is_sparse):
    rng = np.random.default_rng(seed)
    X = np.c_[
        np.eye(n_levels)[rng.integers(n_levels, size=40_000), 1:], rng.normal(size=(40_000, 2))
    ]
    logits = X @ rng.normal(scale=0.3, size=(n_levels + 1, 5))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    rows = sparse.csr_array(X)
    model = SoftmaxRegression(C=np.inf).fit(rows if is_sparse else X, y)
    assert distance_from_optimum(model, plain_case(rows, y, True, C=np.inf)) <= model.tol
    assert model.n_iter_[0] < 50


@pytest.mark.parametrize("options", [{}, {"grouped": True}, {"bounds": (0, np.inf)}], ids=str)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_column_that_is_silent_at_first_is_screened_back_in(is_sparse, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 500)) * (rng.random((300, 500)) < 0.1)
    signal, X[:, 1] = rng.normal(size=(2, 300))
    y = np.digitize(signal, [-0.4, 0.4])
    X[:, 1] -= np.eye(3)[y] @ [X[y == k, 1].mean() for k in range(3)]  # no pull at the start
    X[:, 0] = signal - X[:, 1]
    model = assert_within_tol(plain_case(X, y, is_sparse, C=0.1, l1_ratio=1.0, **options))
    assert model.coef_[:, 1].any()
    assert np.count_nonzero(model.coef_.any(axis=0)) < 50


def test_class_blocks_allow_a_class_with_no_coefficient_in_use():
    case = varied_case(282, "small", "lasso")
    assert not case.parameters["fit_intercept"]
    assert verdict(case, "blocks")[0] == "right"


def test_a_chunk_of_only_quiet_coefficients(monkeypatch):
    monkeypatch.setattr("multilogit._tuning.QUIET_WORK", 0)
    monkeypatch.setattr("multilogit._data.chunks.CHUNK_ENTRIES", 8)
    X, y = np.eye(60)[np.arange(600) % 60] / 100, np.arange(600) // 150
    X[::7, -1] = y[::7]
    with limited_to("diagonal"):
        assert_within_tol(plain_case(X, y, is_sparse=True))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("n_cores", [5, 16])
def test_many_cores_reach_the_optimum(n_cores, is_sparse, monkeypatch):
    monkeypatch.setattr("multilogit._data.rows.core_count", lambda: n_cores)
    monkeypatch.setattr("multilogit._tuning.SHARD_WORK", 1000)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12)) * (rng.random((3000, 12)) < 0.4)
    y = (X[:, :4] + rng.gumbel(size=(3000, 4))).argmax(axis=1)
    assert_within_tol(plain_case(X, y, is_sparse))


def test_a_penalty_that_float32_cannot_feel_does_not_send_the_fit_in_circles():
    assert_within_tol(varied_case(1000174, "tall", "elastic-net"), max_iter=200)


def test_a_very_weak_elastic_net_on_wild_scales_does_not_stall_at_the_optimum():
    """Rounding decides which `C` stalls, and about one in a hundred of these would."""
    case = random_case(7, l1_ratio=0.5)
    for factor in 1 + np.arange(150) / 1000:
        model = SoftmaxRegression(**case.parameters | {"C": case.parameters["C"] * factor})
        assert case.fit(model).suboptimality_ <= model.tol


def test_correlated_columns_get_class_blocks_long_before_a_diagonal_would_finish(make_data):
    rng = np.random.default_rng(0)
    factors, y = make_data(2000, 400, 3)
    X = np.maximum(factors * np.arange(1, 401) ** -1.0 @ rng.normal(size=(400, 600)), 0)
    assert assert_within_tol(plain_case(X, y)).n_iter_[0] < 80


def test_large_heads_are_shared_among_threads_in_order(monkeypatch, make_data):
    X, y = make_data(300, 8, 5)
    with limited_to("blocks"):
        expected = SoftmaxRegression().fit(X, y)
        monkeypatch.setattr("multilogit._solver.coordinates.BLOCK_ENTRIES", 100)
        np.testing.assert_array_equal(SoftmaxRegression().fit(X, y).coef_, expected.coef_)
