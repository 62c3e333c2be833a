"""A few huge cells must leave a fit right, and cost it few iterations."""

import numpy as np
import pytest
from sweep import assert_within_tol, plain_case

from multilogit._solver.wild_cells import without_wild_cells

CELLS = {
    "one": {(0, 0): 999_999_999},
    "negative": {(1, 1): -1e7},
    "rescaled": {(2, 2): 1e12},
    "in two columns": {(0, 0): 999_999_999, (1, 3): -999_999_999},
}


@pytest.mark.parametrize("cells", CELLS.values(), ids=CELLS)
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_wild_cells_cost_few_iterations(make_data, cells, n_classes, is_sparse):
    X, y = make_data(3_000, 8, n_classes)
    usual = assert_within_tol(plain_case(X, y, is_sparse)).n_iter_[0]
    X = X.copy()
    for place, value in cells.items():
        X[place] = value
    assert assert_within_tol(plain_case(X, y, is_sparse)).n_iter_[0] <= usual + 10


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.parametrize(
    ("rows", "columns", "values"),
    [([0, 1, 2], 0, 1e9), ([0, 1], 0, [1e9, -1e9]), (0, [0, 1, 2], 1e9), ([0, 1], 0, [1e9, 1e6])],
    ids=["several labels", "both signs", "one row", "two sizes"],
)
def test_other_patterns_reach_the_optimum(make_data, rows, columns, values, l1_ratio):
    X, y = make_data(1_000, 6, 4)
    X, y = X.copy(), np.r_[0, 1, 2, y[3:]]
    X[rows, columns] = values
    assert_within_tol(plain_case(X, y, l1_ratio=l1_ratio))


@pytest.mark.parametrize(("other_word", "is_wild"), [(1, True), (5_000, False)])
def test_a_long_document_is_no_wild_cell(monkeypatch, other_word, is_wild):
    rng, rehearsed = np.random.default_rng(0), []
    X, y = rng.poisson(0.1, (600, 30)).astype(float), rng.integers(3, size=600)
    X[0, :2] = 60_000, other_word

    def spy(local):
        rehearsed.append(without_wild_cells(local))
        return rehearsed[-1]

    monkeypatch.setattr("multilogit._solver.rehearsal.without_wild_cells", spy)
    assert_within_tol(plain_case(X, y, is_sparse=True))
    assert bool(rehearsed[0]) == is_wild
