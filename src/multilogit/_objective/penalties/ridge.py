"""The smooth part that every penalty has."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from multilogit._objective.faces import Face
from multilogit._objective.point import Point
from multilogit._tuning import FEW_CLASSES
from multilogit._typing import Array


@dataclass(frozen=True, kw_only=True)
class Ridge:
    """Σⱼ l2ⱼ · ‖Wⱼ‖² / 2. Subclasses add a *corner*: a part that is not smooth, of strength `l1`.

    Strengths are columns × 1.
    """

    is_smooth: ClassVar[bool] = True

    l1: Array
    l2: Array
    n_outputs: int
    _spread: dict[tuple[str, np.dtype], Array] = field(default_factory=dict, init=False)

    def spread(self, name: str, dtype: np.dtype) -> Array:
        """A field in this precision, repeated for each output where broadcasting is slow."""
        if (name, dtype) not in self._spread:
            with np.errstate(over="ignore"):
                values = getattr(self, name).astype(dtype)
            is_short = values.shape[1] < self.n_outputs < FEW_CLASSES
            self._spread[name, dtype] = values.repeat(self.n_outputs, 1) if is_short else values
        return self._spread[name, dtype]

    def scaled(self, factor: float) -> Self:
        return replace(self, l1=self.l1 * factor, l2=self.l2 * factor)

    def narrowed(self, columns: Array) -> Self:
        by_column = (f.name for f in fields(self) if isinstance(getattr(self, f.name), np.ndarray))
        return replace(self, **{name: getattr(self, name)[columns] for name in by_column})

    @cached_property
    def is_absent(self) -> Array:
        """The columns that are not penalized, the intercept's included."""
        return (self.l1 + self.l2)[:, 0] == 0

    @cached_property
    def is_centred(self) -> Array:
        """The columns whose optimum sums to zero over the classes, or may as well."""
        return np.ones(len(self.l2), bool)

    def corner_value(self, coefficients: Array) -> float:
        return 0.0

    def slope(self, point: Point) -> Array:
        """The subgradient of F that is nearest to zero. It vanishes only at the optimum."""
        return point.gradient

    def face(self, point: Point, get_diagonal: Callable[[], Array], gain: float) -> Face:
        """Where to look next. It has the coefficients that a step of this `gain` could wake."""
        return Face(np.ones(point.gradient.shape, bool))

    def corner_curvature(self, coefficients: Array) -> Array | float:
        """The corner's part of the Hessian's diagonal, where it is smooth."""
        return 0.0

    def flattens_along(self, coefficients: Array, step: Array) -> bool:
        """Whether `step` goes so far that the corner's curvature no longer holds it back."""
        return False

    def sizes(self, coefficients: Array) -> Array:
        """How far each coefficient is from the corner at zero; it broadcasts to their shape."""
        return np.abs(coefficients)

    def pulls(self, point: Point) -> Array:
        """For each column that is zero, the factor on `l1` below which it would start to move."""
        return np.zeros(len(self.l1))

    def least(self, point: Point) -> Point:
        """`point`, moved to a lower penalty in ways that change no probability."""
        return point

    def feasible(self, coefficients: Array) -> Array:
        """The nearest coefficients that are allowed."""
        return coefficients

    def exact(self, coefficients: Array) -> Array:
        """With what rounding has moved off a bound put back on it, if need be in float64."""
        return coefficients

    def endless(self, direction: Array) -> Array:
        """The part of `direction` that can be followed for ever at no cost."""
        return direction * self.is_absent[:, None]
