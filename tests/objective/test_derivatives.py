"""The loss and its derivatives, against finite differences and exact arithmetic."""

import mpmath
import numpy as np
import pytest
from scipy import sparse

from multilogit._data.products import outer_products, separate_products
from multilogit._data.table import LocalTable
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads
from multilogit._objective import curvature
from multilogit._objective.cross_entropy import cross_entropy
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification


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
        diagonal = problem.rows.sum(curvature.moments, W, (2,))[0]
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("label", [0, 1])
@pytest.mark.parametrize("log_odds", [-30, -1, 0, 2, 35])
def test_a_single_output_keeps_its_digits(log_odds, label, dtype):
    with mpmath.workdps(60):
        chance = 1 / (1 + mpmath.exp(-log_odds))
        expected = [float(-mpmath.log(chance if label else 1 - chance)), float(chance - label)]
    loss, slope = cross_entropy(Targets(np.array([label])), np.array([[log_odds]], dtype))
    assert [loss, slope.item()] == pytest.approx(
        expected, rel=8 * float(np.finfo(dtype).eps), abs=0
    )


@pytest.mark.parametrize("is_joined", [False, True])
def test_sparse_products_equal_dense_ones(is_joined):
    rng = np.random.default_rng(0)
    X, roots = sparse.random_array((60, 9), density=0.3, rng=rng, format="csc"), rng.random((3, 60))
    roots *= roots > 0.3
    rows = np.einsum("ki,ij->ikj", roots, X.toarray())
    if is_joined:
        flat = rows.reshape(60, -1)
        np.testing.assert_allclose(outer_products(X, roots), flat.T @ flat)
    else:
        subsets = [np.array([0, 4, 5]), np.array([], int), slice(None)]
        for k, found in enumerate(separate_products(X, roots, subsets)):
            np.testing.assert_allclose(found, rows[:, k, subsets[k]].T @ rows[:, k, subsets[k]])
