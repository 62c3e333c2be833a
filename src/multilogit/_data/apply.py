"""Apply a linear model to rows, block by block."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import numpy as np
from scipy import sparse

from multilogit._data.shard import even_slices, row_view
from multilogit._data.threads import Threads
from multilogit._model import to_outputs
from multilogit._typing import Array, Matrix

_BLOCK_ENTRIES = 2**17
_THREADED_BLOCKS = 4


def is_bare(X: Any) -> bool:
    """Whether `X` is an array or a sparse matrix, whose columns have no names."""
    return isinstance(X, np.ndarray) or sparse.issparse(X)


def apply_model(
    X: Matrix,
    coef: Matrix,
    intercept: Array,
    finish: Callable[[Array], Array],
    offsets: Array | None = None,
) -> Array:
    """`finish` of the outputs, rows × outputs, which are infinite only where `offsets` mask.

    They are float64 whatever `X` is, because a column's origin and the intercept can cancel to
    far less than either.
    """
    n_rows, is_sparse = X.shape[0], sparse.issparse(X)
    width = len(intercept) + (X.nnz // n_rows // 4 if is_sparse else X.shape[1])
    n_blocks = -(-n_rows // max(_BLOCK_ENTRIES // width, 128))
    times_coef = _multiplier(coef, is_sparse)

    def of_block(block: Matrix, rows: slice) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            outputs = times_coef(block)
            outputs += intercept
            if not np.isfinite(outputs).all():
                raise _not_finite(_stored(block))
            if offsets is not None:
                outputs += to_outputs(offsets[rows], axis=1)
        return finish(outputs)

    if n_blocks == 1:
        return np.ascontiguousarray(of_block(X, slice(None)))
    like = of_block(X[:1], slice(1))
    result = np.empty((n_rows, *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        result[rows] = of_block(row_view(X, rows), rows)

    with Threads(None if n_blocks >= _THREADED_BLOCKS else 1) as threads:
        threads.map(fill, even_slices(n_rows, n_blocks))
    return result


def present_entries(X: Matrix, always: Array) -> Iterator[tuple[Array, Array]]:
    """Each row's columns and values: all of them if `X` is dense, else nonzeros and `always`."""
    if not sparse.issparse(X):
        yield from zip(repeat(np.arange(X.shape[1])), X)
        return
    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    for start, end in pairwise(rows.indptr):
        columns, values = rows.indices[start:end], rows.data[start:end]
        if len(always):
            absent = np.setdiff1d(always, columns, assume_unique=True)
            columns, values = np.append(columns, absent), np.append(values, np.zeros(len(absent)))
        yield columns, values


def _multiplier(coef: Matrix, is_sparse: bool) -> Callable[[Matrix], Array]:
    """The function `block @ coef.T`, in which any value that is not finite shows."""
    if sparse.issparse(coef):
        return partial(_times_sparsified, sparse.csr_array(coef.T))
    if is_sparse:
        weights = np.ascontiguousarray(coef.T)
        return lambda block: np.asarray(block @ weights, dtype=np.float64)
    # Classes × rows in memory, so that reductions over a row's classes vectorize.
    return lambda block: (coef @ block.astype(np.float64, copy=False).T).T


def _times_sparsified(weights: Any, block: Matrix) -> Array:
    if not np.isfinite(_stored(block)).all():  # the product skips the columns that are not in use
        raise _not_finite(_stored(block))
    product = block.astype(np.float64, copy=False) @ weights
    return product.toarray() if sparse.issparse(product) else product


def _stored(block: Matrix) -> Array:
    return block.data if sparse.issparse(block) else block


def _not_finite(values: Array) -> ValueError:
    if np.isnan(values).any():
        return ValueError("Input X contains NaN.")
    return ValueError("Input X contains infinity, or values so large that the logits overflow.")
