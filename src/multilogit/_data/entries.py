"""Hashes and sums of the entries of a dense or CSR matrix, alike for both."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse

from multilogit._data.shard import even_slices
from multilogit._typing import Array, Matrix

# Dense rows are converted in pieces that stay in the cache.
_PIECE_ENTRIES = 2**17
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def _mapped(X: Matrix, function: Callable[[Array], Array]) -> Iterator[tuple[slice, Matrix]]:
    """Runs of rows, with `function` applied to their entries in float64. It must keep 0 at 0."""
    if not sparse.issparse(X):
        for rows in even_slices(len(X), min(len(X), -(-X.size // _PIECE_ENTRIES))):
            yield rows, function(X[rows].astype(np.float64, copy=False))
        return
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    entries = function(X.data.astype(np.float64, copy=False))
    yield slice(None), sparse.csr_array((entries, X.indices, X.indptr), shape=X.shape)


def _scrambled(values: Array) -> Array:
    """One-to-one, and it spreads a round number's few set bits over the whole word."""
    bits = (values + 0.0).view(np.uint64)  # the sum turns -0 into 0
    bits ^= bits >> np.uint64(32)
    bits *= _ODD_MULTIPLIER
    bits ^= bits >> np.uint64(32)
    return bits


def row_hashes(X: Matrix, n_columns: int | None = None, seed: int = 0) -> Array:
    """A hash of each row's first `n_columns`. The hashes of a row's parts add up to its own."""
    multipliers = np.random.default_rng(seed).integers(2**64, size=X.shape[1], dtype=np.uint64)
    multipliers |= np.uint64(1)
    if n_columns is not None:
        multipliers[n_columns:] = 0
    return np.concatenate([piece @ multipliers for _, piece in _mapped(X, _scrambled)])


def weight_where(X: Matrix, weights: Array, test: Callable[[Array], Array]) -> Array:
    """For each column, the weight of the rows whose entry passes `test`, which 0 must fail."""
    sums = np.zeros(X.shape[1])
    for rows, passes in _mapped(X, test):
        sums += weights[rows] @ passes
    return sums


def row_lengths(X: Matrix, columns: Array) -> Array:
    """Each row's Euclidean length within `columns`."""
    is_counted = np.bincount(columns, minlength=X.shape[1])
    return np.sqrt(np.concatenate([squares @ is_counted for _, squares in _mapped(X, np.square)]))


def root_share_sums(X: Matrix, labels: Array, weights: Array, columns: Array) -> Array:
    """For each of `columns` and each class, the weighted sum of √(entry / its row's total)."""
    n_classes = int(labels.max()) + 1
    sums = np.zeros((len(columns), n_classes))
    for rows, roots in _mapped(X, lambda values: np.sqrt(np.abs(values))):
        lengths = np.sqrt((roots * roots).sum(axis=1))
        kept = np.flatnonzero((weights[rows] > 0) & (lengths > 0))
        members = sparse.csr_array(
            (weights[rows][kept] / lengths[kept], (labels[rows][kept], kept)),
            shape=(n_classes, len(lengths)),
        )
        part = (members @ roots)[:, columns].T
        sums += part.toarray() if sparse.issparse(part) else part
    return sums


def is_bag_of_words(X: Matrix, weights: Array) -> bool:
    """Whether `X` is sparse, and most of its columns that are not indicators are mostly zero.

    A sparse table is indicators beside measurements, and those fill their columns.
    """
    if not sparse.issparse(X):
        return False
    is_graded = weight_where(X, weights, lambda values: (values != 0) & (values != 1)) > 0
    is_full = weight_where(X, weights, lambda values: values != 0)[is_graded] > weights.sum() / 2
    return not is_full.any() or is_full.mean() < 0.5
