"""What is known of the objective around one point."""

from functools import cached_property

import numpy as np

from multilogit._objective import curvature
from multilogit._objective.problem import Point, Problem
from multilogit._typing import Array


class LocalModel:
    """The slope and the Hessian's diagonal at `point`. Each part is measured when first needed."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem, self.point = problem, point
        self.dtype = point.coefficients.dtype
        self.slope = problem.slope(point)

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """Σ curvature · x² and Σ curvature · x."""
        return self.problem.rows.sum(curvature.diagonal, self.point.coefficients)

    @cached_property
    def of_data(self) -> Array:
        """The cross-entropy's part of the diagonal."""
        return self.moments[0]

    @cached_property
    def floor(self) -> Array:
        """Curvature to add to the data's: the penalty's, and enough that no coefficient's
        Newton step promises to gain more than all of F."""
        floor, root = np.empty_like(self.slope), self.dtype.type(np.sqrt(self.point.value))
        of_data, ridge = self.of_data, self.problem.ridge(self.dtype)

        def fill(chunk: slice) -> None:
            needed = np.square(self.slope[chunk] / root) - of_data[chunk]
            np.maximum(needed, ridge[chunk], out=floor[chunk])
            floor[chunk] += np.finfo(self.dtype).tiny ** 0.9

        self.problem.in_chunks(fill)
        return floor

    @cached_property
    def diagonal(self) -> Array:
        return self.of_data + self.floor

    @cached_property
    def rounding_excess(self) -> float:
        """How far above the optimum the rounding of the logits alone can hold F."""
        W, of_data = self.point.coefficients, self.of_data
        parts = self.problem.in_chunks(lambda at: float(np.vdot(W[at] * of_data[at], W[at])))
        return sum(parts) * float(np.finfo(self.dtype).eps) ** 2
