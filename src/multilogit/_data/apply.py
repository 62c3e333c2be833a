"""Apply a linear model to rows, block by block."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from multilogit._data.shard import even_slices, row_view
from multilogit._data.threads import Threads
from multilogit._typing import Array, Matrix

_BLOCK_ENTRIES = 2**17
_THREADED_BLOCKS = 4


def apply_model(
    X: Matrix, coef: Array, intercept: Array, finish: Callable[[Array], Array]
) -> Array:
    """`finish` of the logits, rows × outputs. They are float64 whatever `X` is, because a
    column's offset and the intercept can cancel to far less than either."""
    n_rows, n_outputs = X.shape[0], len(coef)
    is_sparse = sparse.issparse(X)
    width = n_outputs + (X.nnz // n_rows // 4 if is_sparse else X.shape[1])
    n_blocks = -(-n_rows // max(_BLOCK_ENTRIES // width, 128))
    weights = np.ascontiguousarray(coef.T) if is_sparse else coef.T

    def of_block(block: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if is_sparse:
                logits = np.asarray(block @ weights, dtype=np.float64)
            else:
                # Classes × rows in memory, so that reductions over a row's classes vectorize.
                logits = (coef @ block.astype(np.float64, copy=False).T).T
            logits += intercept
        if not np.isfinite(logits).all():
            raise _not_finite(block.data if is_sparse else block)
        return finish(logits)

    if n_blocks == 1:
        return np.ascontiguousarray(of_block(X))
    like = of_block(X[:1])
    result = np.empty((n_rows, *like.shape[1:]), like.dtype)

    def fill(rows: slice) -> None:
        result[rows] = of_block(row_view(X, rows))

    with Threads(None if n_blocks >= _THREADED_BLOCKS else 1) as threads:
        threads.map(fill, even_slices(n_rows, n_blocks))
    return result


def _not_finite(values: Array) -> ValueError:
    if np.isnan(values).any():
        return ValueError("Input X contains NaN.")
    return ValueError("Input X contains infinity, or values so large that the logits overflow.")
