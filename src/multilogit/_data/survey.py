"""One look at the raw columns: enough to choose the working ones."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from multilogit._typing import Array, Matrix

# Enough rows for a typical value, which need only be near the bulk of them.
_MEDIAN_ROWS = 31
# Centring sparse columns is dear, and needed only where the median is this many times the spread.
_FAR_OFFSET = 2
# In a column that is stored in fewer of the rows than this, 0 lies within the quartiles.
_FAR_SHARE = 0.75
# Short rows are reduced side by side, in runs of about this many entries.
_RUN = 1024


@dataclass
class Entries:
    """For sparse columns: how many entries each has, and the row of one of them."""

    counts: Array
    rows: Array


@dataclass
class Survey:
    """Facts about each raw column. Surveys of separate rows add up to that of all the rows."""

    n_rows: int
    lowest: Array
    highest: Array
    # A typical value, from the largest piece. A mean would follow one outlier away from the rest.
    centre: Array
    centre_rows: int
    entries: Entries | None = None
    # Whether some columns may stand for the levels of a category, as sparse ones always may.
    has_indicators: bool = True

    def is_stored_in(self, share: float) -> Array | bool:
        """Whether each column has an entry in more than this share of the rows."""
        return self.entries is None or self.entries.counts > share * self.n_rows

    def __add__(self, other: Survey) -> Survey:
        larger, entries = other if other.centre_rows > self.centre_rows else self, None
        if self.entries and other.entries:
            later_rows = (other.entries.rows + self.n_rows) * (other.entries.counts > 0)
            entries = Entries(
                self.entries.counts + other.entries.counts,
                np.maximum(self.entries.rows, later_rows),
            )
        return Survey(
            self.n_rows + other.n_rows,
            np.minimum(self.lowest, other.lowest),
            np.maximum(self.highest, other.highest),
            larger.centre,
            larger.centre_rows,
            entries,
            self.has_indicators or other.has_indicators,
        )


def survey(X: Matrix, *, find_centre: bool) -> Survey:
    """Survey a dense matrix, or a canonical CSC one."""
    n_rows, n_columns = X.shape
    centre = np.zeros(n_columns)
    centre_rows = n_rows if find_centre else 0
    if not sparse.issparse(X):
        if find_centre:
            centre[:] = _sample_quartiles(X)[1]
        lowest, highest = (_reduced(each, X).astype(float) for each in (np.minimum, np.maximum))
        is_low, is_high = (_sample(X) == each for each in (lowest, highest))
        is_indicator = (is_low != is_high).all(axis=0) & is_low.any(axis=0) & is_high.any(axis=0)
        return Survey(n_rows, lowest, highest, centre, centre_rows, None, bool(is_indicator.any()))

    counts, (lowest, highest) = np.diff(X.indptr).astype(np.int64), np.zeros((2, n_columns))
    rows, used = np.zeros_like(counts), (counts > 0).nonzero()[0]
    rows[used] = X.indices[X.indptr[used]]
    # Far quicker than reducing each short column, though only if given the very dtype it expects.
    columns, values = np.arange(n_columns).repeat(counts), X.data.view(np.float64)
    is_full = counts == n_rows
    lowest[is_full] = highest[is_full] = values[X.indptr[:-1][is_full]]
    with np.errstate(invalid="ignore"):
        np.maximum.at(highest, columns, values)
        if is_full.any() or values.min(initial=0) < 0:
            np.minimum.at(lowest, columns, values)
    mostly_stored = (counts > _FAR_SHARE * n_rows).nonzero()[0]
    if find_centre and len(mostly_stored):
        places = np.arange(_MEDIAN_ROWS)[:, None] * counts[mostly_stored] // _MEDIAN_ROWS
        low, median, high = _sample_quartiles(values[X.indptr[mostly_stored] + places])
        is_far = np.abs(median) / _FAR_OFFSET / 2 > high / 2 - low / 2
        centre[mostly_stored] = np.where(is_far, median, 0)
    return Survey(n_rows, lowest, highest, centre, centre_rows, Entries(counts, rows))


def _reduced(function: np.ufunc, X: Array) -> Array:
    """`function.reduce` over the rows, which NumPy vectorizes only along each."""
    n_rows, width = X.shape
    abreast = _RUN // width
    if X.flags.c_contiguous and 1 < abreast < n_rows:
        whole = n_rows - n_rows % abreast
        runs = function.reduce(X[:whole].reshape(-1, abreast * width))
        X = np.concatenate([runs.reshape(abreast, width), X[whole:]])
    return function.reduce(X)


def _sample(X: Array) -> Array:
    return X[:: -(-len(X) // _MEDIAN_ROWS)]


def _sample_quartiles(X: Array) -> Array:
    sample = np.sort(_sample(X), axis=0)
    return sample[np.arange(1, 4) * len(sample) // 4]
