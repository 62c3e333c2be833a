"""What is allocated, as counted by tracemalloc, which sees NumPy's arrays."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_limits

from multilogit import SoftmaxRegression


def peak_bytes(function):
    tracemalloc.start()
    try:
        with threadpool_limits(1):  # each thread has scratch space of its own
            function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400_000, 60)) + 100
    return X, (X[:, :3] + rng.gumbel(size=(len(X), 3))).argmax(axis=1)


def test_dense_fit_makes_one_float32_copy(table):
    assert peak_bytes(lambda: SoftmaxRegression().fit(*table)) < 0.6 * table[0].nbytes


def test_memory_map_is_not_copied(table, tmp_path):
    np.save(tmp_path / "X.npy", table[0])
    mapped, model = np.load(tmp_path / "X.npy", mmap_mode="r"), SoftmaxRegression()
    assert peak_bytes(lambda: model.fit(mapped, table[1])) < 0.15 * mapped.nbytes
    np.testing.assert_array_equal(model.coef_, SoftmaxRegression().fit(*table).coef_)


def test_nothing_is_as_large_as_rows_by_classes():
    labels = np.arange(40_000) % 500
    X = sparse.csr_array((np.ones(40_000), (np.arange(40_000), labels % 20)))
    model, all_logits = SoftmaxRegression(tol=1e-3), 4 * 40_000 * 500
    assert peak_bytes(lambda: model.fit(X, labels)) < all_logits / 4
    assert peak_bytes(lambda: model.predict(X)) < all_logits / 4
