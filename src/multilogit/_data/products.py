"""Sums of outer products of rows, dense or sparse as suits them."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._typing import Array, Matrix

type Weighted = tuple[Matrix, Array]  # rows, and outputs × rows of values that go with them

# BLAS needs about this many rows at a time to run at full speed.
_LONG_PRODUCT = 512


def outer_products(X: Matrix, roots: Array) -> Array:
    """Σ (r ⊗ x)(r ⊗ x)ᵀ over the rows x, each with a vector r in `roots`, outputs × rows."""
    if sparse.issparse(X):
        by_entry = roots.repeat(np.diff(X.indptr), axis=1) * X.data
        copies = [sparse.csr_array((each, X.indices, X.indptr), X.shape) for each in by_entry]
        scaled = sparse.hstack(copies, format="csr") if len(copies) > 1 else copies[0]
        return (scaled.T.tocsr() @ scaled).toarray()

    def of_rows(rows: slice) -> Array:
        if len(roots) == 1:
            scaled = X[rows].T * roots[:, rows]
        else:
            scaled = np.multiply(roots[:, None, rows], np.ascontiguousarray(X[rows].T), order="C")
            scaled = scaled.reshape(len(roots) * X.shape[1], -1)
        return scaled @ scaled.T

    width = len(roots) * X.shape[1]
    length = max(tuning.CHUNK_ENTRIES // width, _LONG_PRODUCT, 4 * width)
    return total(map(of_rows, even_slices(len(X), max(-(-len(X) // length), 1))))


def batches(parts: Iterable[Weighted]) -> Iterator[Weighted]:
    """Join short dense parts, so that the products that follow are long enough to be fast."""
    batch: list[Weighted] = []
    entries = 0
    for X, values in parts:
        if sparse.issparse(X):
            yield X, values
            continue
        batch.append((X, values))
        entries += X.size + values.size
        if entries >= min(tuning.BATCH_ENTRIES, 16 * X.shape[1] ** 2):
            yield _joined(batch)
            batch, entries = [], 0
    if batch:
        yield _joined(batch)


def _joined(batch: list[Weighted]) -> Weighted:
    if len(batch) == 1:
        return batch[0]
    return np.vstack([X for X, _ in batch]), np.hstack([values for _, values in batch])
