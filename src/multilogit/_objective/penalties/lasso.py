"""The lasso and the elastic net."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from multilogit._model import is_redundant
from multilogit._objective.faces import Box, Face, Walls
from multilogit._objective.penalties.ridge import Ridge
from multilogit._objective.point import Point
from multilogit._tuning import LEAST_ENTERING
from multilogit._typing import Array


@dataclass(frozen=True, kw_only=True)
class Lasso(Ridge):
    """Adds Σⱼ l1ⱼ · ‖Wⱼ‖₁."""

    is_smooth: ClassVar[bool] = False

    @cached_property
    def is_centred(self) -> Array:
        return self.l1[:, 0] == 0

    def corner_value(self, coefficients: Array) -> float:
        entries = coefficients.reshape(-1)
        used = (entries != 0).nonzero()[0]
        return float(self.l1.take(used // self.n_outputs) @ np.abs(entries[used]))

    def slope(self, point: Point) -> Array:
        up, down = self._rates(point)
        return np.minimum(up, 0, out=up) - np.minimum(down, 0, out=down)

    def _rates(self, point: Point) -> tuple[Array, Array]:
        """How fast F changes as each coefficient rises, and as it falls."""
        W, l1 = point.coefficients, self.spread("l1", point.gradient.dtype)
        # A sum with 0 is never −0, so a zero pays in both directions.
        return np.copysign(l1, 0 + W) + point.gradient, np.copysign(l1, 0 - W) - point.gradient

    def _limits(self, positions: Array, dtype: np.dtype) -> tuple[Array, Array]:
        return np.full(len(positions), -np.inf, dtype), np.full(len(positions), np.inf, dtype)

    def face(self, point: Point, get_diagonal: Callable[[], Array], gain: float) -> Face:
        W, (up, down) = point.coefficients, self._rates(point)
        rate, diagonal = np.minimum(up, down), get_diagonal()
        is_asleep = (W == 0) & (self.spread("l1", W.dtype) > 0)
        is_at_bound = np.maximum(up, down) == np.inf
        is_free = ~(is_asleep | is_at_bound)
        moving = is_free | (rate < np.sqrt(2 * gain * diagonal))
        entering = (moving & is_asleep).reshape(-1).nonzero()[0]
        eagerness = -rate.take(entering) / np.sqrt(diagonal.take(entering))
        room = max(int(is_free.sum()), LEAST_ENTERING * self.n_outputs)
        moving.put(entering[left_waiting(eagerness, room)], False)

        unseen = np.empty(0, np.intp)
        if is_redundant(self.n_outputs):
            # With no ridge, a column's last zero could only repeat a shift of all its classes.
            can_shift = (moving & ~is_at_bound).all(axis=1) & (self.l2[:, 0] == 0)
            full = (can_shift & is_asleep.any(axis=1)).nonzero()[0]
            moving[full, np.where(is_asleep[full], rate[full], -np.inf).argmax(axis=1)] = False
            # That shift costs more than the zero's own move if it drags another zero along.
            unseen = full[np.count_nonzero(is_asleep[full], axis=1) > 1]

        positions = (moving & ~self.is_centred[:, None]).reshape(-1).nonzero()[0]
        values, l1 = W.take(positions), self.l1.take(positions // self.n_outputs).astype(W.dtype)
        rises = np.where(values == 0, up.take(positions) < down.take(positions), values > 0)
        least, most = self._limits(positions, W.dtype)
        lower = np.where(rises & (l1 > 0), np.maximum(least, 0), least)
        upper = np.where(~rises & (l1 > 0), np.minimum(most, 0), most)

        rooms = np.concatenate([values - lower, upper - values])
        sides = (rooms < np.inf).nonzero()[0]
        own = sides % max(len(positions), 1)
        is_bound = np.concatenate([lower == least, upper == most])[sides]
        walls = Walls(
            members=positions[own, None],
            normals=np.where(sides == own, 1.0, -1.0)[:, None],
            room=rooms[sides],
            strength=np.where(is_bound, np.inf, 2 * l1[own]),
            bend=np.zeros(len(sides)),
        )
        pull = np.where(rises, l1, -l1)
        return Box(moving, walls, unseen, positions=positions, lower=lower, upper=upper, pull=pull)

    def pulls(self, point: Point) -> Array:
        # By class first, since NumPy is slow to reduce short rows.
        strongest = np.ascontiguousarray(self._allowed_pulls(point).T).max(axis=0)
        return strongest / np.where(self.l1 > 0, self.l1, np.inf)[:, 0]

    def _allowed_pulls(self, point: Point) -> Array:
        return np.abs(point.gradient)

    def least(self, point: Point) -> Point:
        """Shift each column across the classes to its smallest penalty.

        The loss is flat that way, so gradient steps would crawl. The best shift is the median
        of the coefficients and of the K + 1 places where the penalty's derivative could vanish.
        """
        W, n_outputs = point.coefficients, self.n_outputs
        if not is_redundant(n_outputs):
            return point
        is_full = 2 * np.count_nonzero(W, axis=1) > n_outputs * (self.l1[:, 0] > 0)
        columns = (is_full & ~self.is_centred & ~self.is_absent).nonzero()[0]
        rows, l1, l2 = W[columns], self.l1[columns], self.l2[columns]
        balance = np.arange(-n_outputs, n_outputs + 1, 2) / n_outputs
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            stationary = rows.sum(axis=1, keepdims=True) / n_outputs + l1 * balance / l2
        # Where the lasso is flat between two coefficients, go to one, for the sake of a zero.
        stationary = np.where(l2 > 0, stationary, np.copysign(np.inf, balance))
        shifts = np.sort(np.hstack([rows, stationary]), axis=1)[:, n_outputs, None]
        shifted = self._shifted(columns, rows, shifts.astype(W.dtype))
        if (shifted == rows).all():
            return point
        W, gradient = W.copy(), point.gradient.copy()
        W[columns], before, after = shifted, rows.astype(float), shifted.astype(float)
        gradient[columns] += l2 * (after - before)
        rise = (l1 * (np.abs(after) - np.abs(before)) + l2 * (after**2 - before**2) / 2).sum()
        return Point(W, point.value + float(rise), gradient)

    def _shifted(self, columns: Array, rows: Array, shifts: Array) -> Array:
        return rows - shifts


def left_waiting(eagerness: Array, room: int) -> Array:
    """All but the `room` most eager. Most of them go back to sleep once those have entered."""
    n_waiting = len(eagerness) - room
    return np.argpartition(eagerness, n_waiting)[:n_waiting] if n_waiting > 0 else np.empty(0, int)
