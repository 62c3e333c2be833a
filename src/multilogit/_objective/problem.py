"""The whole objective: the rows' cross-entropy plus the penalty."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from multilogit._data.columns import Columns
from multilogit._data.rows import Rows
from multilogit._data.shard import even_slices
from multilogit._objective.cross_entropy import loss_and_gradient
from multilogit._objective.curvature import hessian
from multilogit._typing import Array

_CHUNK_ENTRIES = 2**18


@dataclass
class Point:
    """Coefficients, F there, and the gradient of F's smooth part, in one precision."""

    coefficients: Array
    value: float
    gradient: Array

    @cached_property
    def nonzero(self) -> Array:
        """Flat positions of the nonzero coefficients."""
        return np.flatnonzero(self.coefficients != 0)


@dataclass
class Problem:
    """All that the solver sees. Weights have mean 1; `l1` and `l2` are columns × 1."""

    rows: Rows
    columns: Columns
    n_rows: int
    class_weights: Array
    lightest_weight: float
    l1: Array
    l2: Array
    # Runs independent calls on the fit's threads.
    map: Callable[..., list[Any]]
    has_offsets: bool = False
    _ridge: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        n_classes = len(self.class_weights)
        return self.columns.count, 1 if n_classes == 2 else n_classes

    @cached_property
    def has_l1(self) -> bool:
        return bool(self.l1.any())

    @cached_property
    def is_unpenalized(self) -> Array:
        """By column, the intercept's included."""
        return (self.l1 + self.l2)[:, 0] == 0

    @cached_property
    def is_centred(self) -> Array:
        """The columns whose optimum sums to zero over the classes, or may as well."""
        return self.l1[:, 0] == 0

    def ridge(self, dtype: np.dtype) -> Array:
        """`l2`, repeated for each class if there are so few that NumPy is slow to broadcast."""
        if self._ridge is None or self._ridge.dtype != dtype:
            n_outputs = self.shape[1]
            self._ridge = self.l2.astype(dtype).repeat(n_outputs if n_outputs < 64 else 1, axis=1)
        return self._ridge

    def l1_at(self, positions: Array) -> Array:
        """The L1 strength of the coefficients at these flat positions."""
        return self.l1.take(positions // self.shape[1])

    def in_chunks(self, function: Callable[[slice], Any]) -> list[Any]:
        """Call `function` on cache-sized slices of the columns, side by side."""
        return self.map(function, self._chunks)

    @cached_property
    def _chunks(self) -> list[slice]:
        n_columns, n_outputs = self.shape
        return even_slices(n_columns, min(-(-n_columns * n_outputs // _CHUNK_ENTRIES), n_columns))

    def null_model(self) -> Array:
        """The best coefficients that use no feature."""
        coefficients = np.zeros(self.shape)
        if self.columns.has_intercept and not self.has_offsets:
            logits = np.log(self.class_weights)
            coefficients[-1] = logits[1] - logits[0] if len(logits) == 2 else logits - logits.mean()
        return coefficients

    @cached_property
    def null_value(self) -> float:
        """F at the null model."""
        weights = self.class_weights
        if self.has_offsets:
            return self.evaluate(self.null_model()).value
        if not self.columns.has_intercept:
            return float(weights.sum() * np.log(len(weights)))
        return float(weights @ np.log(weights.sum() / weights))

    def evaluate(self, coefficients: Array) -> Point:
        """One pass over the data, in the precision of `coefficients`."""
        value, gradient = self.rows.sum(loss_and_gradient, coefficients)
        ridge = self.ridge(coefficients.dtype)

        def penalize(chunk: slice) -> float:
            pull = ridge[chunk] * coefficients[chunk]
            gradient[chunk] += pull
            return _sum_of_products(pull, coefficients[chunk]) / 2

        point = Point(coefficients, value + sum(self.in_chunks(penalize)), gradient)
        if self.has_l1:
            sizes = np.abs(coefficients.take(point.nonzero))
            point.value += float(self.l1_at(point.nonzero) @ sizes)
        return point

    def hessian(self, coefficients: Array) -> Array:
        """The cross-entropy's Hessian on all the rows, ordered by output and then by column."""
        return self.rows.sum(hessian, coefficients, np.arange(self.shape[0]), None)

    def least_penalized(self, point: Point) -> Point:
        """`point`, with each L1 column shifted across the classes to its smallest penalty.

        The loss is flat that way, so gradient steps would crawl. The best shift is the median
        of the coefficients and of the K + 1 places where the penalty's derivative could vanish.
        """
        W, n_outputs = point.coefficients, self.shape[1]
        if not self.has_l1 or n_outputs == 1:
            return point
        columns = np.flatnonzero(
            2 * np.count_nonzero(W, axis=1) > n_outputs * (1 + self.is_centred)
        )
        rows, l1, l2 = W[columns], self.l1[columns], self.l2[columns]
        balance = np.linspace(-1, 1, n_outputs + 1)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            stationary = rows.mean(axis=1, keepdims=True) + l1 * balance / l2
        # Where the lasso is flat between two coefficients, go to one, for the sake of a zero.
        stationary = np.where(l2 > 0, stationary, np.copysign(np.inf, balance))
        shifts = np.median(np.hstack([rows, stationary]), axis=1, keepdims=True)
        shifted = rows - shifts.astype(W.dtype)
        if (np.sign(shifted) == np.sign(rows)).all():
            return point
        W = W.copy()
        W[columns] = shifted
        return self.evaluate(W)

    def slope(self, point: Point) -> Array:
        """The subgradient of F that is nearest to zero; the gradient, where there is no L1."""
        if not self.has_l1:
            return point.gradient
        gradient, l1 = point.gradient, self.l1.astype(point.gradient.dtype)
        slope = np.maximum(gradient - l1, 0) + np.minimum(gradient + l1, 0)
        nonzero = point.nonzero
        pull = self.l1_at(nonzero) * np.sign(point.coefficients.take(nonzero))
        slope.put(nonzero, gradient.take(nonzero) + pull)
        return slope


def _sum_of_products(left: Array, right: Array) -> float:
    """Short dot products summed in float64: one long float32 sum would lose too many digits."""
    left, right = left.ravel(), right.ravel()
    if len(left) < 512:
        return float(left @ right)
    whole = len(left) - len(left) % 256
    parts = np.vecdot(left[:whole].reshape(-1, 256), right[:whole].reshape(-1, 256))
    return float(parts.sum(dtype=np.float64)) + float(left[whole:] @ right[whole:])
