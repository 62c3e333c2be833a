"""Sums of outer products of rows, dense or sparse as suits them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._typing import Array, Matrix

type Weighted = tuple[Matrix, Array]  # rows, and outputs × rows of values that go with them
type Subsets = Sequence[Array | slice]

# BLAS needs about this many rows at a time to run at full speed.
_LONG_PRODUCT = 512


def outer_products(X: Matrix, roots: Array) -> Array:
    """Σ (r ⊗ x)(r ⊗ x)ᵀ over the rows x, each with a vector r in `roots`, outputs × rows."""
    if sparse.issparse(X):
        return _sparse_products(X, roots, [slice(None)] * len(roots), is_joined=True).toarray()

    def of_rows(rows: slice) -> Array:
        if len(roots) == 1:
            scaled = X[rows].T * roots[:, rows]
        else:
            scaled = np.multiply(roots[:, None, rows], np.ascontiguousarray(X[rows].T), order="C")
            scaled = scaled.reshape(len(roots) * X.shape[1], -1)
        return scaled.dot(scaled.T)  # `@` would keep other threads waiting

    width = max(len(roots) * X.shape[1], 1)
    length = max(tuning.CHUNK_ENTRIES // width, _LONG_PRODUCT, 4 * width)
    return total(map(of_rows, even_slices(len(X), max(-(-len(X) // length), 1))))


def separate_products(X: Matrix, roots: Array, subsets: Subsets) -> tuple[Array, ...]:
    """For each output, Σ r²·xxᵀ on its own subset of the columns."""
    if sparse.issparse(X):
        products = _sparse_products(X, roots, subsets, is_joined=False)
        ends = np.cumsum([0, *(len(np.arange(X.shape[1])[subset]) for subset in subsets)])
        blocks = [np.zeros((size, size), X.dtype) for size in np.diff(ends)]
        rows = np.arange(ends[-1]).repeat(np.diff(products.indptr))
        for block, start, stop in zip(blocks, ends, ends[1:], strict=False):
            entries = slice(products.indptr[start], products.indptr[stop])
            block[rows[entries] - start, products.indices[entries] - start] = products.data[entries]
        return tuple(blocks)

    # With many outputs and few columns, one product with all pairs of columns saves their calls.
    n_rows, width = X.shape
    by_pair = tuning.COPY_COST / len(roots) + tuning.DENSE_PRODUCT_COST
    is_cheaper = n_rows * width**2 * by_pair < tuning.PRODUCT_CALL_COST
    if is_cheaper and all(isinstance(subset, slice) for subset in subsets):
        pairs = (X[:, :, None] * X[:, None]).reshape(n_rows, width**2)
        return tuple((np.square(roots) @ pairs).reshape(-1, width, width))

    def of_output(own: Array, subset: Array | slice) -> Array:
        rows = slice(None) if own.all() else own.nonzero()[0]
        return outer_products(X[rows][:, subset], own[None, rows])

    return tuple(map(of_output, roots, subsets, strict=True))


def _sparse_products(X: Matrix, roots: Array, subsets: Subsets, *, is_joined: bool) -> Matrix:
    """ZᵀZ, where Z has each output's columns scaled by its roots, on shared or separate rows."""
    columns = [np.arange(X.shape[1])[subset] for subset in subsets]
    copies = X[:, np.concatenate(columns)]
    firsts = np.arange(0, roots.size, X.shape[0], dtype=np.min_scalar_type(-max(roots.size, 2**16)))
    by_output = np.diff(copies.indptr[np.cumsum([0, *map(len, columns)])])
    stacked = copies.indices + firsts.repeat(by_output)
    values = copies.data * roots.take(stacked)
    rows, height = (copies.indices, X.shape[0]) if is_joined else (stacked, roots.size)
    transposed = sparse.csr_array((values, rows, copies.indptr), (copies.shape[1], height))
    transposed.eliminate_zeros()
    return transposed @ transposed.T.tocsr()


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
        if entries >= min(tuning.BATCH_ENTRIES, tuning.BATCH_ROWS_BY_COLUMN * X.shape[1] ** 2):
            yield _joined(batch)
            batch, entries = [], 0
    if batch:
        yield _joined(batch)


def _joined(batch: list[Weighted]) -> Weighted:
    if len(batch) == 1:
        return batch[0]
    return np.vstack([X for X, _ in batch]), np.hstack([values for _, values in batch])
