"""The group lasso, in which a feature's coefficients for all the classes are one group."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from multilogit._objective.faces import Cones, Face, Walls, dots
from multilogit._objective.penalties.lasso import left_waiting
from multilogit._objective.penalties.ridge import Ridge
from multilogit._objective.point import Point
from multilogit._tuning import LEAST_ENTERING
from multilogit._typing import Array

# At zero the norm's curvature is infinite. This many times the data's already holds a column on
# its axis, and leaves float32 the digits to tell them apart.
_STIFFEST = 1e4
# The curvature of a norm speaks for steps of up to this part of it.
_TRUSTED_TURN = 0.5


@dataclass(frozen=True, kw_only=True)
class GroupLasso(Ridge):
    """Adds Σⱼ l1ⱼ · ‖Wⱼ‖₂."""

    is_smooth: ClassVar[bool] = False

    def sizes(self, coefficients: Array) -> Array:
        return np.sqrt(dots(coefficients, coefficients))

    def corner_value(self, coefficients: Array) -> float:
        return float(self.l1[:, 0] @ self.sizes(coefficients)[:, 0])

    def corner_curvature(self, coefficients: Array) -> Array | float:
        radius = np.where((sizes := self.sizes(coefficients)) > 0, sizes, np.inf)
        return self.l1 / radius * np.maximum(1 - (coefficients / radius) ** 2, 0)

    def flattens_along(self, coefficients: Array, step: Array) -> bool:
        radius = self.sizes(coefficients) * (self.l1 > 0)
        return bool((self.sizes(step) > _TRUSTED_TURN * radius).any(where=radius > 0))

    def slope(self, point: Point) -> Array:
        _, axes, rate = self._axes(point)
        is_used = point.coefficients.any(axis=1, keepdims=True) | (self.l1 == 0)
        l1 = self.l1.astype(axes.dtype)
        return np.where(is_used, point.gradient + l1 * axes, np.minimum(rate, 0) * axes)

    def _axes(self, point: Point) -> tuple[Array, Array, Array]:
        """Each column's norm, its direction (at zero, the steepest), and F's rate that way."""
        radius = self.sizes(point.coefficients)
        axes = np.where(radius > 0, point.coefficients, -point.gradient)
        axes /= np.maximum(self.sizes(axes), np.finfo(axes.dtype).tiny ** 0.5)
        return radius, axes, dots(point.gradient, axes) + self.l1.astype(axes.dtype)

    def face(self, point: Point, get_diagonal: Callable[[], Array], gain: float) -> Face:
        radius, axes, rate = self._axes(point)
        along = dots(axes * get_diagonal(), axes)
        is_free = ((radius > 0) | (self.l1 == 0))[:, 0]
        moving = is_free | (rate < np.sqrt(2 * gain * along))[:, 0]
        entering = (moving & ~is_free).nonzero()[0]
        eagerness = -rate[entering, 0] / np.sqrt(along[entering, 0])
        room = max(int(is_free.sum()), LEAST_ENTERING)
        moving[entering[left_waiting(eagerness, room)]] = False

        columns = (moving & (self.l1[:, 0] > 0)).nonzero()[0]
        radius, axes, rate, along = radius[columns], axes[columns], rate[columns], along[columns]
        l1 = self.l1[columns].astype(axes.dtype)
        # The norm's curvature is taken at the size that a growing column is heading for.
        size = np.maximum(radius - np.minimum(rate, 0) / along, l1 / along / _STIFFEST)
        bend = np.where(radius > 0, l1 / size, _STIFFEST * along)
        members = columns[:, None] * self.n_outputs + np.arange(self.n_outputs)
        walls = Walls(members, axes, radius[:, 0], 2 * l1[:, 0], bend[:, 0])
        return Cones(
            moving[:, None].repeat(self.n_outputs, axis=1),
            walls,
            unseen=columns[radius[:, 0] == 0],  # which are held to one axis
            columns=columns,
            origin=point.coefficients[columns],
            axes=axes,
            radius=radius,
            knee=np.where(radius > 0, radius, size) / 2,
            l1=l1,
            diagonal_stretch=np.sqrt(1 + bend / along),
        )

    def pulls(self, point: Point) -> Array:
        return (self.sizes(point.gradient) / np.where(self.l1 > 0, self.l1, np.inf))[:, 0]
