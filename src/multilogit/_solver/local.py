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
        floor = self.slope / self.dtype.type(np.sqrt(self.point.value))
        floor *= floor
        floor -= self.of_data
        np.maximum(floor, self.problem.ridge(self.dtype), out=floor)
        floor += np.finfo(self.dtype).tiny ** 0.9
        return floor

    @cached_property
    def diagonal(self) -> Array:
        return self.of_data + self.floor

    @cached_property
    def rounding_excess(self) -> float:
        """How far above the optimum the rounding of the logits alone can hold F."""
        rounded = self.point.coefficients * np.finfo(self.dtype).eps
        return float(np.vdot(rounded * self.of_data, rounded))
