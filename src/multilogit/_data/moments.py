"""The weighted mean and variance of each raw column."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._tuning import CHUNK_ENTRIES
from multilogit._typing import Array, Matrix


@dataclass
class Moments:
    """Those of separate rows add up to those of all the rows."""

    weight: float
    mean: Array
    # Σ weight · (x − mean)², which keeps its digits however large the mean is.
    scatter: Array

    def __add__(self, other: Moments) -> Moments:
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        scatter = self.scatter + other.scatter + gap**2 * (self.weight * share)
        return Moments(weight, self.mean + gap * share, scatter)

    @property
    def deviations(self) -> Array:
        """Standard deviations. A constant column gets 1, as in `StandardScaler`."""
        deviations = np.sqrt(self.scatter / self.weight)
        return np.where(deviations > 8 * np.finfo(float).eps * np.abs(self.mean), deviations, 1)


@np.errstate(over="ignore", invalid="ignore")
def column_sums(X: Matrix, weights: Array) -> Array:
    if sparse.issparse(X):
        return weights @ X
    return total(weights[rows].dot(X[rows].astype(float, copy=False)) for rows in _pieces(X))


def _pieces(X: Array) -> list[slice]:
    """Rows to convert to float64 at a time."""
    return even_slices(len(X), min(len(X), -(-X.size // CHUNK_ENTRIES)))


@np.errstate(over="ignore", invalid="ignore")  # NaN and infinity are reported by the survey
def moments(X: Matrix, weights: Array) -> Moments | None:
    """The moments of a dense or CSR matrix, or None if its rows have no weight."""
    if not sparse.issparse(X):
        result = None
        for rows in _pieces(X):
            if weight := weights[rows].sum():
                gaps = np.subtract(X[rows], first := X[rows][weights[rows].argmax()], dtype=float)
                gaps -= (shift := weights[rows] @ gaps / weight)
                part = Moments(weight, first + shift, weights[rows] @ np.square(gaps, out=gaps))
                result = part if result is None else result + part
        return result
    if not (weight := weights.sum()):
        return None
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    by_entry, size = weights.repeat(np.diff(X.indptr)), X.shape[1]
    mean = np.bincount(X.indices, by_entry * X.data, size) / weight
    of_zeros = weight - np.bincount(X.indices, by_entry, size)
    # What rounding leaves of a full column's zeros would count at the square of its mean.
    of_zeros[of_zeros < len(weights) * np.finfo(float).eps * weight] = 0
    # A long sum loses digits, and a constant column would seem to vary about it.
    gaps = np.bincount(X.indices, by_entry * (X.data - mean[X.indices]), size) - of_zeros * mean
    mean += gaps / weight
    of_stored = np.bincount(X.indices, by_entry * (X.data - mean[X.indices]) ** 2, size)
    return Moments(weight, mean, of_stored + of_zeros * mean**2)
