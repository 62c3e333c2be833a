"""The whole objective: the rows' cross-entropy plus the penalty."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from multilogit._data.chunks import Chunks
from multilogit._data.columns import Columns
from multilogit._data.rows import Rows
from multilogit._model import of_outputs, to_outputs
from multilogit._objective import curvature
from multilogit._objective.cross_entropy import loss_and_gradient
from multilogit._objective.penalties import Penalty
from multilogit._objective.point import Point
from multilogit._typing import Array

# A float32 dot product of this length keeps nearly all its digits.
_SHORT_SUM = 256


@dataclass(frozen=True, kw_only=True)
class Problem:
    """All that the solver sees. Weights have mean 1."""

    rows: Rows
    columns: Columns
    chunks: Chunks
    penalty: Penalty
    n_rows: int
    class_weights: Array
    lightest_weight: float
    has_offsets: bool

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.columns.count, self.penalty.n_outputs

    @cached_property
    def null_probabilities(self) -> Array:
        """Those of the best model that uses no feature, if there are no offsets."""
        weights = self.class_weights ** int(self.columns.has_intercept)
        return weights / weights.sum()

    @cached_property
    def null_curvatures(self) -> Array:
        """p·(1 − p) of each output, by the `null_probabilities`."""
        shares = self.null_probabilities
        return of_outputs(shares * np.maximum(1 - shares, shares.min()))  # 1 − p can round to 0

    def null_model(self) -> Array:
        """Coefficients that use no feature, as far as bounds allow. Offsets are left to speak."""
        coefficients = np.zeros(self.shape)
        if self.columns.has_intercept and not self.has_offsets:
            logits = np.log(self.class_weights)
            coefficients[-1] = to_outputs(logits - logits.sum() / len(logits))
        return self.penalty.feasible(coefficients)

    def is_null(self, coefficients: Array) -> bool:
        """Whether every row has the `null_probabilities`."""
        n_features = len(self.columns.source)
        if self.has_offsets or coefficients[:1, :1].any() or coefficients[:n_features].any():
            return False
        return bool((coefficients == self.null_model().astype(coefficients.dtype)).all())

    @cached_property
    def null_value(self) -> float:
        """F at the null model."""
        if self.has_offsets or self.null_model()[: len(self.columns.source)].any():
            return self.evaluate(self.null_model()).value
        return -float(self.class_weights @ np.log(self.null_probabilities))

    def evaluate(self, coefficients: Array) -> Point:
        """One pass over the data, in the precision of `coefficients`."""
        loss, gradient = self.rows.sum(loss_and_gradient, coefficients)
        l2 = self.penalty.spread("l2", coefficients.dtype)

        def add_ridge(chunk: slice) -> float:
            pull = l2[chunk] * coefficients[chunk]
            gradient[chunk] += pull
            return _sum_of_products(pull, coefficients[chunk]) / 2

        penalty = sum(self.chunks.map(add_ridge)) + self.penalty.corner_value(coefficients)
        return Point(coefficients, loss + penalty, gradient)

    def narrowed(self, kept: Array) -> Problem:
        """With all but the `kept` columns, which include any intercept, held at zero."""
        columns = self.columns.narrowed(kept)
        chunks = Chunks((len(kept), self.shape[1]), self.chunks.threads)
        rows, penalty = self.rows.in_columns(columns), self.penalty.narrowed(kept)
        return replace(self, rows=rows, columns=columns, chunks=chunks, penalty=penalty)

    def hessian(self, coefficients: Array) -> Array:
        """The cross-entropy's Hessian on all the rows, ordered by output and then by column."""
        return self.rows.sum(curvature.hessian, coefficients, np.arange(self.shape[0]), None)


def _sum_of_products(left: Array, right: Array) -> float:
    """Short dot products summed in float64: one long float32 sum would lose too many digits."""
    left, right = left.ravel(), right.ravel()
    if len(left) < 4 * _SHORT_SUM:
        return float(left @ right)
    whole = len(left) - len(left) % _SHORT_SUM
    parts = np.vecdot(left[:whole].reshape(-1, _SHORT_SUM), right[:whole].reshape(-1, _SHORT_SUM))
    return float(parts.sum(dtype=np.float64)) + float(left[whole:] @ right[whole:])
