"""What is known of the objective around one point."""

from functools import cached_property

import numpy as np

from multilogit._objective import curvature
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._typing import Array


class LocalModel:
    """The slope and the Hessian's diagonal at `point`, from all the rows.

    Each part is measured when first needed.
    """

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.point = problem, point
        self.dtype = point.coefficients.dtype
        self.is_null = problem.is_null(point.coefficients)
        self.null_curvatures = problem.null_curvatures.astype(self.dtype)

    @cached_property
    def slope(self) -> Array:
        return self.problem.penalty.slope(self.point)

    def _measure(self, *powers: int) -> list[Array]:
        at = self.dtype if self.is_null else self.point.coefficients
        moments = self.problem.rows.sum(curvature.moments, at, powers)
        return [each.dot(self.null_curvatures[None]) if self.is_null else each for each in moments]

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Σ curvature · x² and Σ curvature · x."""
        if "of_data" in vars(self):
            return self.of_data, self._measure(1)[0]
        self.of_data, sums = self._measure(2, 1)
        return self.of_data, sums

    @property
    def has_moments(self) -> bool:
        return "moments" in vars(self)

    @cached_property
    def of_data(self) -> Array:
        """The cross-entropy's part of the diagonal."""
        return self._measure(2)[0]

    @cached_property
    def floor(self) -> Array:
        """Curvature to add to the data's: the penalty's, and enough that no coefficient's
        Newton step promises to gain more than all of F."""
        slope, of_data, floor = self.slope, self.of_data, np.empty_like(self.slope)
        l2, root = self.problem.penalty.spread("l2", self.dtype), self.point.value**0.5
        least = np.finfo(self.dtype).tiny ** 0.9  # which can still be divided by

        def fill(chunk: slice) -> None:
            needed = np.square(slope[chunk] / root)
            needed -= of_data[chunk]
            np.add(np.maximum(needed, l2[chunk], out=needed), least, out=floor[chunk])

        self.problem.chunks.map(fill)
        return floor

    @cached_property
    def diagonal(self) -> Array:
        return self.of_data + self.floor

    @cached_property
    def rounding_excess(self) -> float:
        """How far above the optimum the rounding of the logits alone can hold F."""
        W, of_data = self.point.coefficients, self.of_data
        parts = self.problem.chunks.map(lambda at: float(np.vdot(W[at] * of_data[at], W[at])))
        return sum(parts) * float(np.finfo(self.dtype).eps) ** 2
