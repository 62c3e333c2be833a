"""Sums over the first axis, which BLAS takes faster than NumPy does."""

from functools import lru_cache

import numpy as np

from multilogit._typing import Array

# Longer vectors of ones are made afresh, so that none outlives its fit.
_SHORT = 1024


def totals(values: Array) -> Array:
    """`values.sum(axis=0)`."""
    ones = _kept_ones if len(values) <= _SHORT else np.ones
    return ones(len(values), values.dtype).dot(values)


_kept_ones = lru_cache(maxsize=16)(np.ones)
