"""One look at the raw columns: enough to choose the working ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multilogit._tuning import FEW_COLUMNS
from multilogit._typing import Array, Matrix

# Enough rows for a typical value, which need only be near the bulk of them.
_MEDIAN_ROWS = 31


@dataclass
class Survey:
    """Facts about each raw column. Surveys of separate rows add up to that of all the rows."""

    n_rows: int
    lowest: Array
    highest: Array
    # A typical value, from the largest piece. A mean would follow one outlier away from the rest.
    centre: Array
    centre_rows: int
    # For sparse columns only: stored entries, and products with three random vectors.
    counts: Array | None = None
    fingerprints: Array | None = None

    def is_stored_in(self, share: float) -> Array | bool:
        """Whether each column has an entry in more than this share of the rows."""
        return self.counts is None or self.counts > share * self.n_rows

    def __add__(self, other: Survey) -> Survey:
        larger = other if other.centre_rows > self.centre_rows else self
        is_sparse = self.counts is not None and other.counts is not None
        return Survey(
            self.n_rows + other.n_rows,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            larger.centre,
            larger.centre_rows,
            self.counts + other.counts if is_sparse else None,  # type: ignore[operator]
            self.fingerprints + other.fingerprints if is_sparse else None,  # type: ignore[operator]
        )


def survey(X: Matrix, seed: tuple[int, int], *, find_centre: bool) -> Survey:
    """Survey a dense matrix, or a canonical CSC one."""
    n_rows, n_columns = X.shape
    centre = np.zeros(n_columns)
    centre_rows = n_rows if find_centre else 0
    if not sparse.issparse(X):
        if find_centre:
            centre[:] = _sample_quartiles(X)[1]
        if n_columns < 2 * FEW_COLUMNS:
            X = np.asfortranarray(X)
        lowest, highest = X.min(axis=0).astype(float), X.max(axis=0).astype(float)
        return Survey(n_rows, lowest, highest, centre, centre_rows)

    counts = np.diff(X.indptr).astype(np.int64)
    used = np.flatnonzero(counts)
    lowest, highest = np.zeros(n_columns), np.zeros(n_columns)
    has_zeros = counts < n_rows
    if not (has_zeros.all() and X.data.min(initial=0) == 0):
        lowest[used] = np.minimum.reduceat(X.data, X.indptr[used])
    highest[used] = np.maximum.reduceat(X.data, X.indptr[used])
    np.minimum(lowest, 0, out=lowest, where=has_zeros)
    np.maximum(highest, 0, out=highest, where=has_zeros)
    mostly_stored = np.flatnonzero(counts > n_rows / 2)
    if find_centre and len(mostly_stored):
        # Centring sparse columns is dear, and needed only where the offset dwarfs the spread.
        low, median, high = _sample_quartiles(X[:, mostly_stored])
        centre[mostly_stored] = np.where(np.abs(median) / 4 > high / 2 - low / 2, median, 0)
    probes = np.random.default_rng(seed).uniform(1, 2, size=(n_rows, 3))
    return Survey(n_rows, lowest, highest, centre, centre_rows, counts, X.T @ probes)


def _sample_quartiles(X: Matrix) -> Array:
    sample = X[:: -(-X.shape[0] // _MEDIAN_ROWS)]
    sample = np.sort(sample.toarray() if sparse.issparse(sample) else sample, axis=0)
    return sample[np.arange(1, 4) * len(sample) // 4]
