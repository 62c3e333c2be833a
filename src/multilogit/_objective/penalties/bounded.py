"""Bounds on the coefficients."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from multilogit._objective.penalties.lasso import Lasso
from multilogit._objective.point import Point
from multilogit._typing import Array


@dataclass(frozen=True, kw_only=True)
class Bounded(Lasso):
    """Infinite outside `lower` and `upper`, which are columns × outputs. `l1` may be 0."""

    lower: Array
    upper: Array

    def _bounds(self, dtype: np.dtype) -> tuple[Array, Array]:
        return self.spread("lower", dtype), self.spread("upper", dtype)

    @cached_property
    def is_centred(self) -> Array:
        is_open = (np.isinf(self.lower) & np.isinf(self.upper)).all(axis=1)
        return is_open & (self.l1[:, 0] == 0)

    def feasible(self, coefficients: Array) -> Array:
        return np.clip(coefficients, *self._bounds(coefficients.dtype))

    def exact(self, coefficients: Array) -> Array:
        lower, upper = self._bounds(coefficients.dtype)
        inside = np.where(coefficients >= upper, self.upper, coefficients)
        return np.where(coefficients <= lower, self.lower, inside)

    def endless(self, direction: Array) -> Array:
        return super().endless(direction) * np.isinf(
            np.where(direction > 0, self.upper, self.lower)
        )

    def _rates(self, point: Point) -> tuple[Array, Array]:
        (up, down), (lower, upper) = super()._rates(point), self._bounds(point.gradient.dtype)
        np.putmask(up, point.coefficients >= upper, np.inf)
        np.putmask(down, point.coefficients <= lower, np.inf)
        return up, down

    def _allowed_pulls(self, point: Point) -> Array:
        up, down = self._rates(point)
        is_allowed = np.where(point.gradient < 0, up, down) < np.inf
        is_resting = point.coefficients == self.feasible(np.zeros_like(point.coefficients))
        return np.abs(point.gradient) * (is_allowed & is_resting)

    def _limits(self, positions: Array, dtype: np.dtype) -> tuple[Array, Array]:
        lower, upper = self._bounds(dtype)
        return lower.take(positions), upper.take(positions)

    def _shifted(self, columns: Array, rows: Array, shifts: Array) -> Array:
        lower, upper = (bound[columns] for bound in self._bounds(rows.dtype))
        below, above = rows - lower, rows - upper
        shifts = np.clip(shifts, above.max(axis=1)[:, None], below.min(axis=1)[:, None])
        return np.where(shifts >= below, lower, np.where(shifts <= above, upper, rows - shifts))
