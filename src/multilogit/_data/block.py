"""A cache-sized block of rows in working columns, and the products that the objective needs."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.targets import Targets
from multilogit._typing import Array, Matrix


@dataclass
class Block:
    """Rows × working columns, with their targets.

    Logits and everything shaped like them are classes × rows, in either memory order.
    Dense products use `dot`, because `@` keeps other threads waiting unless its result is large.
    """

    matrix: Matrix
    targets: Targets
    seed: tuple[int, int]
    # `matrix.T`, stored by column. SciPy's products with several outputs are faster that way round.
    transposed: Matrix = None
    # Whether to keep the `latest` coefficients and what they gave, which saves finding it again.
    remembers: bool = False
    latest: tuple[Array, Array] | None = None
    # If it remembers, also how each row's own class is found from its logits.
    truth: Array | None = None

    @cached_property
    def draws(self) -> Array:
        """A uniform random number for each row, the same on every pass."""
        return np.random.default_rng(self.seed).random(len(self.targets), np.float32)

    def logits(self, coefficients: Array) -> Array:
        """Multiply by `coefficients`, columns × classes."""
        if isinstance(self.matrix, np.ndarray):
            return self._padded(coefficients.T).dot(self.matrix.T)[: coefficients.shape[1]]
        logits = _sparse_product(self.matrix, coefficients).T
        return np.ascontiguousarray(logits) if len(logits) < tuning.FEW_CLASSES else logits

    def column_sums(self, row_values: Array) -> Array:
        """Sum each column times each class's `row_values`; columns × classes."""
        if isinstance(self.matrix, np.ndarray):
            return self._padded(row_values).dot(self.matrix)[: len(row_values)].T.copy()
        return np.ascontiguousarray(_sparse_product(self._sparse_transpose, row_values.T))

    @cached_property
    def _sparse_transpose(self) -> Matrix:
        return self.matrix.T if self.transposed is None else self.transposed

    def absolute(self) -> Block:
        return Block(abs(self.matrix), self.targets, self.seed)

    def _padded(self, by_class: Array) -> Array:
        # BLAS kernels take classes in fours. Three left over cost two more trips through the rows.
        if len(by_class) % 4 < 3 or len(by_class) > tuning.FEW_CLASSES or self.matrix.size < 2**15:
            return by_class
        return np.concatenate([by_class, by_class[:1]])

    def part(self, rows: Array | slice, columns: Array) -> Matrix:
        """Part of the matrix, in whichever of dense and CSC has the cheaper outer products."""
        matrix = self.matrix[:, columns] if len(columns) < self.matrix.shape[1] else self.matrix
        if not sparse.issparse(matrix):
            return matrix[rows]
        matrix = matrix if isinstance(rows, slice) else matrix[rows]
        lengths = np.bincount(matrix.indices).astype(float)
        pairs = lengths @ (lengths + tuning.SPARSE_ENTRY_PAIRS)
        as_dense = matrix.shape[0] * len(columns) * dense_pair_cost(len(columns))
        is_cheaper = pairs * tuning.SPARSE_PAIR_COST + tuning.SPARSE_CALL_COST < as_dense
        return matrix if is_cheaper else matrix.toarray()

    def dense_columns(self, rows: Array | slice, columns: Array) -> Array:
        """A dense part of the matrix."""
        part = self.part(rows, columns)
        return part.toarray() if sparse.issparse(part) else part


def _sparse_product(matrix: Matrix, values: Array) -> Array:
    """SciPy too takes the columns of `values` in fours, and is slow at any left over."""
    count = values.shape[1]
    if count % 4 < 3 or count > tuning.FEW_CLASSES:
        return matrix @ values
    return (matrix @ (values @ np.eye(count, count + 1, dtype=values.dtype)))[:, :count]


def dense_pair_cost(width: float) -> float:
    """What one entry of a dense row of this width adds to the cost of its outer product."""
    return width * tuning.DENSE_PRODUCT_COST / 2 + tuning.COPY_COST


class Squarer:
    """Squares every entry of a block. A result lasts until the next call.

    Dense blocks share one buffer, because Dask's workers pay page faults for each large array.
    """

    def __init__(self) -> None:
        self._buffer: Array = np.empty(0)

    def __call__(self, block: Block) -> Block:
        stored = block.matrix if block.transposed is None else block.transposed.T
        return Block(self._squared(stored), block.targets, block.seed)

    def _squared(self, matrix: Matrix) -> Matrix:
        if sparse.issparse(matrix):
            squared = copy(matrix)  # shares the indices, which `**` would check and copy
            squared.data = matrix.data**2
            return squared
        if self._buffer.size < matrix.size:
            self._buffer = np.empty(matrix.size + matrix.shape[1], matrix.dtype)
        order: Literal["C", "F"] = "C" if matrix.flags.c_contiguous else "F"
        return np.square(matrix, out=self._buffer[: matrix.size].reshape(matrix.shape, order=order))
