"""A cache-sized block of rows in working columns, and the products that the objective needs."""

from copy import copy
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import sparse

from multilogit._data.targets import Targets
from multilogit._typing import Array, Matrix

# Below this many classes, reductions over the classes of a row vectorize only across rows.
_FEW_CLASSES = 48


@dataclass
class Block:
    """Rows × working columns, with their targets.

    Logits and everything shaped like them are classes × rows, in either memory order.
    """

    matrix: Matrix
    targets: Targets
    seed: tuple[int, int]
    # `matrix.T`, stored by column. SciPy's products are up to twice as fast that way round.
    transposed: Matrix = None

    def logits(self, coefficients: Array) -> Array:
        """Multiply by `coefficients`, columns × classes."""
        if isinstance(self.matrix, np.ndarray):
            return (self._padded(coefficients.T) @ self.matrix.T)[: coefficients.shape[1]]
        logits = (self.matrix @ coefficients).T
        return np.ascontiguousarray(logits) if len(logits) < _FEW_CLASSES else logits

    def column_sums(self, row_values: Array) -> Array:
        """Sum each column times each class's `row_values`; columns × classes."""
        if isinstance(self.matrix, np.ndarray):
            return (self._padded(row_values) @ self.matrix)[: len(row_values)].T.copy()
        return (self.matrix.T if self.transposed is None else self.transposed) @ row_values.T

    def _padded(self, by_class: Array) -> Array:
        # BLAS kernels take classes in fours. Three left over cost two more trips through the rows.
        if len(by_class) % 4 < 3 or len(by_class) > _FEW_CLASSES or self.matrix.size < 2**15:
            return by_class
        return np.concatenate([by_class, by_class[:1]])

    def dense_columns(self, rows: Array | slice, columns: Array) -> Array:
        """A dense part of the matrix."""
        matrix = self.matrix
        if sparse.issparse(matrix):
            return matrix[:, columns].tocsr()[rows].toarray()
        return matrix[rows] if len(columns) == matrix.shape[1] else matrix[:, columns][rows]


class Squarer:
    """Squares every entry of a block. A result lasts until the next call.

    Dense blocks share one buffer, because Dask's workers pay page faults for each large array.
    """

    def __init__(self) -> None:
        self._buffer: Array = np.empty(0)

    def __call__(self, block: Block) -> Block:
        transposed = None if block.transposed is None else self._squared(block.transposed)
        return replace(block, matrix=self._squared(block.matrix), transposed=transposed)

    def _squared(self, matrix: Matrix) -> Matrix:
        if sparse.issparse(matrix):
            squared = copy(matrix)  # shares the indices, which `**` would check and copy
            squared.data = matrix.data**2
            return squared
        if self._buffer.size < matrix.size:
            self._buffer = np.empty(matrix.size + matrix.shape[1], matrix.dtype)
        order: Literal["C", "F"] = "C" if matrix.flags.c_contiguous else "F"
        return np.square(matrix, out=self._buffer[: matrix.size].reshape(matrix.shape, order=order))
