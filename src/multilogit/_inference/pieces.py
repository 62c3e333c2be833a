"""Dense pieces of rows, so that no pass holds a number for every row and parameter."""

from collections.abc import Iterator

import numpy as np

from multilogit._data.block import Block
from multilogit._data.shard import even_slices
from multilogit._typing import Array, Matrix

_CACHED_ENTRIES = 2**17
# Each piece yields a matrix of parameters × parameters, so it needs enough rows to be worth that.
_FEWEST_ROWS = 512


def piece_slices(n_rows: int, entries_per_row: int) -> list[slice]:
    rows_each = max(_CACHED_ENTRIES // entries_per_row, _FEWEST_ROWS)
    return even_slices(n_rows, -(-n_rows // rows_each))


def block_pieces(block: Block, n_outputs: int = 1) -> Iterator[tuple[slice, Array]]:
    """Slices of a block's rows, each with its working columns."""
    n_rows, width = block.matrix.shape
    for rows in piece_slices(n_rows, width * n_outputs):
        yield rows, block.dense_columns(rows, np.arange(width))


def measured_from(origin: Array, X: Matrix) -> Array:
    """`X - origin`, which is dense and float64 whatever `X` is."""
    return np.asarray(X - origin, dtype=np.float64)
