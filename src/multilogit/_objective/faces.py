"""Faces: the regions around a point within which a penalty is smooth.

L-BFGS needs a smooth function of free variables. So a round moves freely, and its face brings
each trial back inside, which is also what puts a coefficient exactly at zero or at its bound.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from multilogit._objective.point import Point
from multilogit._typing import Array

# Turns the point at projected coefficients into F's gradient by the coefficients before that.
type Pullback = Callable[[Point], Array]


@dataclass(frozen=True)
class Walls:
    """A step d stays inside while `normals · d.flat[members] + room ≥ 0`, for each row of these."""

    members: Array
    normals: Array
    room: Array
    # The hardest push that a wall can stop. Beyond that, F goes on falling on its other side.
    strength: Array
    # The penalty's curvature across the normal.
    bend: Array

    def __getitem__(self, walls: Array) -> Walls:
        return Walls(*(each[walls] for each in vars(self).values()))


@dataclass(frozen=True)
class Face:
    """The whole space, for a smooth penalty. `moving` marks the coefficients that may change."""

    moving: Array
    walls: Walls | None = None
    # Columns that could move in ways that the face shuts out, so that Newton's step misses them.
    unseen: Array = field(default_factory=lambda: np.empty(0, np.intp))

    def project(self, coefficients: Array) -> Pullback:
        """Bring `coefficients` inside, in place."""
        return _smooth_gradient

    def gradient_at_origin(self, point: Point) -> Array:
        """F's gradient within the face, at the point that the face was made for."""
        return self.project(point.coefficients.copy())(point) if self.walls else point.gradient

    def bends(self) -> Array:
        """The curvature that the walls add to each coefficient."""
        bends = np.zeros(self.moving.shape, np.float32)
        if self.walls and self.walls.bend.any():
            bends = bends.astype(self.walls.bend.dtype)
            bends.reshape(-1)[self.walls.members] = self.walls.bend[:, None]
        return bends

    def for_diagonal(self) -> Self:
        """The face for a preconditioner that takes the walls' bend to be the same every way."""
        return self


def _smooth_gradient(point: Point) -> Array:
    return point.gradient


@dataclass(frozen=True, kw_only=True)
class Box(Face):
    """An interval for each coefficient at `positions`, on which the penalty's slope is `pull`."""

    positions: Array
    lower: Array
    upper: Array
    pull: Array

    def project(self, coefficients: Array) -> Pullback:
        entries = coefficients.reshape(-1)
        wanted = entries[self.positions]
        entries[self.positions] = inside = np.minimum(np.maximum(wanted, self.lower), self.upper)

        def pullback(point: Point) -> Array:
            gradient = point.gradient.flatten()
            gradient[self.positions] = (gradient[self.positions] + self.pull) * (inside == wanted)
            return gradient.reshape(coefficients.shape)

        return pullback


@dataclass(frozen=True, kw_only=True)
class Cones(Face):
    """Each of `columns` stays on the side of zero that its unit vector in `axes` points to.

    Nearer to zero than its `knee`, what lies off the axis fades out, so that all of a column's
    coefficients reach zero together. Arrays have a row for each column.
    """

    columns: Array
    origin: Array
    axes: Array
    radius: Array
    knee: Array
    l1: Array
    # Steps along the axis are lengthened by this, and `diagonal_stretch` is what undoes a bend.
    stretch: Array | float = 1.0
    diagonal_stretch: Array

    def for_diagonal(self) -> Self:
        return replace(self, stretch=self.diagonal_stretch)

    def project(self, coefficients: Array) -> Pullback:
        step = coefficients[self.columns] - self.origin
        along = dots(step, self.axes)
        radius, across = self.radius + self.stretch * along, step - along * self.axes
        fade = np.clip(radius / self.knee, 0, 1)
        moved = self.origin + (radius - self.radius) * self.axes + fade * across
        coefficients[self.columns] = inside = np.where(radius > 0, moved, 0)

        def pullback(point: Point) -> Array:
            gradient, norms = point.gradient.copy(), np.sqrt(dots(inside, inside))
            outward = np.divide(inside, norms, out=self.axes.copy(), where=norms > 0)
            own = gradient[self.columns] + self.l1 * outward
            on_axis = dots(own, self.axes)
            by_radius = (on_axis + (fade < 1) * dots(own, across) / self.knee) * (radius >= 0)
            gradient[self.columns] = (
                fade * own + (self.stretch * by_radius - fade * on_axis) * self.axes
            )
            return gradient

        return pullback


def dots(left: Array, right: Array) -> Array:
    """The dot products of matching rows, as a column."""
    return np.einsum("jk,jk->j", left, right)[:, None]
