"""The survey's facts, against NumPy's own reductions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from multilogit._data.survey import survey


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, sparse.csc_array])
@pytest.mark.parametrize("shape", [(3, 1), (1500, 1), (1024, 16), (1000, 7), (5, 600)])
@pytest.mark.parametrize("row", [0, -1])
def test_extremes_are_found_in_any_row(shape, layout, row):
    X = np.random.default_rng(0).normal(size=shape)
    X[row, 0], X[1, -1] = 50, -50
    found = survey(layout(X), find_centre=True)
    assert_array_equal(found.lowest, X.min(axis=0))
    assert_array_equal(found.highest, X.max(axis=0))


def test_only_a_sparse_column_that_is_far_from_zero_is_centred():
    noise = np.random.default_rng(0).normal(size=1000)
    X = np.column_stack([noise, noise + 1e6, (noise + 1e6) * (np.arange(1000) % 5 < 3)])
    centre = survey(sparse.csc_array(X), find_centre=True).centre
    assert centre[0] == centre[2] == 0
    assert abs(centre[1] - 1e6) < 1


def test_indicators_are_told_from_measurements_at_any_scale():
    rng = np.random.default_rng(0)
    counts, levels = rng.poisson(0.7, (1000, 5)), np.eye(50)[rng.integers(50, size=1000)]
    assert not survey(np.c_[counts, np.ones(1000)], find_centre=True).has_indicators
    assert survey(np.c_[counts, 3 * levels - 1], find_centre=True).has_indicators
