"""The solver against derivatives and optima that it had no part in computing."""

import mpmath
import numpy as np
import pytest
from reference import Case, distance_from_optimum, random_case
from scipy import sparse
from scipy.special import entr
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sweep import judge

from multilogit import SoftmaxRegression
from multilogit._data.table import LocalTable
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads
from multilogit._objective import curvature
from multilogit._objective.cross_entropy import cross_entropy
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification


def assert_within_tol(case, **parameters):
    model = SoftmaxRegression(**case.parameters, **parameters)
    model.fit(case.features, case.y, case.weights)
    assert distance_from_optimum(model, case) <= model.tol
    assert 0 <= model.suboptimality_ <= model.tol
    return model


def plain_case(X, y, is_sparse=False, **parameters):
    return Case(X, y, np.ones(len(y)), parameters, is_sparse)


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


@pytest.mark.parametrize("strongest", ["blocks", "diagonal"])
@pytest.mark.parametrize("seed", range(30))
def test_weak_preconditioners_never_claim_too_much(seed, strongest):
    """Large problems get these, and are too large for the reference solver."""
    distance, warned = judge(random_case(seed), strongest, max_iter=300)
    assert warned or distance <= 1e-6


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


@pytest.mark.parametrize("sentinel", [1e5, 99_999_999, 1e12])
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


def test_one_separable_class_warns_that_there_is_no_optimum():
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        model = SoftmaxRegression(C=np.inf).fit(*load_iris(return_X_y=True))
    assert np.isfinite(model.coef_).all()


def test_collinear_columns_without_penalty_still_have_an_optimal_value():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(2000, 2)), np.eye(3)[rng.integers(3, size=2000)]]
    y = (X[:, :3] + rng.gumbel(size=(2000, 3))).argmax(axis=1)
    assert_within_tol(plain_case(X, y, C=np.inf))


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_derivatives_match_finite_differences(n_classes, container):
    rng = np.random.default_rng(n_classes)
    table = LocalTable.checked(
        container(rng.normal(size=(50, 3))), np.arange(50) % n_classes, rng.random(50)
    )
    with Threads() as threads:
        training = Restatement(table, threads, Specification())
        problem = training.problem(0.3)
        W, columns = rng.normal(size=problem.shape), np.arange(4)
        nudges = 1e-6 * np.eye(W.size).reshape(W.size, *W.T.shape).transpose(0, 2, 1)
        pairs = [(problem.evaluate(W + nudge), problem.evaluate(W - nudge)) for nudge in nudges]
        gradient = problem.evaluate(W).gradient
        hessian, subsets = problem.hessian(W), [slice(None)] * W.shape[1]
        blocks = problem.rows.sum(curvature.class_blocks, W, columns, subsets, None)
        diagonal = problem.rows.sum(curvature.diagonal, W, False)[0]
    slopes = [(up.value - down.value) / 2e-6 for up, down in pairs]
    bends = np.array([(up.gradient - down.gradient).T.ravel() / 2e-6 for up, down in pairs])
    bends -= np.diag(np.tile(problem.penalty.l2[:, 0], W.shape[1]))
    np.testing.assert_allclose(gradient.T.ravel(), slopes, atol=1e-6)
    np.testing.assert_allclose(hessian, bends, atol=1e-6)
    np.testing.assert_allclose(blocks[-1], bends[-4:, -4:], atol=1e-6)
    np.testing.assert_allclose(diagonal.T.ravel(), bends.diagonal(), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("logits", [[0, -30, -35], [0, 1, 2], [-5000, 0, 5000], [1e4, 1e4 + 1, 0]])
def test_cross_entropy_keeps_its_digits(logits, dtype):
    with mpmath.workdps(60):
        expected = float(mpmath.log(sum(mpmath.exp(z - logits[0]) for z in logits)))
    block = Targets(np.array([0]))
    loss, _ = cross_entropy(block, np.array(logits, dtype)[:, None])
    assert loss == pytest.approx(expected, rel=8 * float(np.finfo(dtype).eps), abs=0)
