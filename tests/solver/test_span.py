"""The basis in which SciPy works must keep the lengths and angles of the gradients."""

import numpy as np

from multilogit._solver.span import Span


def assert_keeps_products(gradients):
    span = Span(gradients.shape[1], len(gradients), gradients.dtype)
    reduced, exact = np.array([span.reduce(each) for each in gradients]), gradients.astype(float)
    np.testing.assert_allclose(reduced @ reduced.T, exact @ exact.T, atol=1e-3)


def test_a_long_run_of_gradients_that_bring_little():
    rng = np.random.default_rng(0)
    directions = np.linalg.qr(rng.normal(size=(2000, 60)))[0].T
    gradients = [directions[0]]
    for count in range(1, 60):
        known = rng.normal(size=count) @ directions[:count] / np.sqrt(count)
        gradients.append(known + 0.2 * directions[count])
    assert_keeps_products(np.array(gradients, np.float32))


def test_gradients_that_bring_nothing_new():
    rng = np.random.default_rng(0)
    gradients = np.zeros((40, 2000), np.float32)
    gradients[:, :5] = rng.normal(size=(40, 5))
    assert_keeps_products(gradients)
