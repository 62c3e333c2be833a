"""A linear model, and the one place where two classes are one output.

Adding a number to all of a row's logits changes no probability. So two classes have a single
*output*, the log-odds of the second, while more classes have an output each.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from multilogit._typing import Array


def count_outputs(n_classes: int) -> int:
    return 1 if n_classes == 2 else n_classes


def is_redundant(n_outputs: int) -> bool:
    """Whether one number can be added to all the outputs with no effect on any probability."""
    return n_outputs > 1


def to_classes(outputs: Array, axis: int = 0) -> Array:
    """Logits for every class; the first of two has 0. Classes are slowest in a new array."""
    if is_redundant(outputs.shape[axis]):
        return outputs
    first = outputs.swapaxes(0, axis)
    both = np.zeros((2, *first.shape[1:]), outputs.dtype)
    both[1] = first[0]
    return both.swapaxes(0, axis)


def to_outputs(by_class: Array, axis: int = 0) -> Array:
    """The outputs for logits or coefficients that are given for every class."""
    return np.diff(by_class, axis=axis) if by_class.shape[axis] == 2 else by_class


def of_outputs(by_class: Array) -> Array:
    """Those of the classes' rows that belong to outputs, as for derivatives by the logits."""
    return by_class[-count_outputs(len(by_class)) :]


def output_bounds(lower: Array, upper: Array) -> tuple[Array, Array]:
    """Bounds on the outputs, from bounds on every class."""
    if len(lower) != 2:
        return lower, upper
    return lower[1:] - upper[:1], upper[1:] - lower[:1]


def to_scores(outputs: Array) -> Array:
    """Rows × outputs, shaped as `decision_function` is in scikit-learn."""
    return outputs if is_redundant(outputs.shape[1]) else outputs[:, 0]


def best_classes(outputs: Array) -> Array:
    """The index of each row's most probable class, from rows × outputs."""
    return outputs.argmax(axis=1) if is_redundant(outputs.shape[1]) else outputs[:, 0] > 0


def offsets_by_class(offset: Array) -> Array:
    """Rows × classes, none `+inf`, from those or from the log-odds of the second of two classes."""
    if offset.ndim != 1:
        return offset
    return np.column_stack([np.minimum(-offset, 0), np.minimum(offset, 0)])


@dataclass(frozen=True)
class LinearModel:
    """Its outputs are `X @ coef.T + intercept`, as with `coef_` and `intercept_`."""

    coef: Array  # outputs × features
    intercept: Array

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """The model in any fitted linear classifier, sparsified or not."""
        coef = estimator.coef_
        coef = np.asarray(coef.toarray() if sparse.issparse(coef) else coef, dtype=np.float64)
        return cls(coef, np.zeros(len(coef)) + estimator.intercept_)

    @classmethod
    def from_classes(cls, coef: Array, intercept: Array) -> Self:
        """The model that has these coefficients and intercepts for every class."""
        return cls(to_outputs(coef), to_outputs(intercept))

    def by_class(self) -> tuple[Array, Array]:
        """Coefficients and intercepts for every class. Each of two has half of their output."""
        if is_redundant(len(self.coef)):
            return self.coef, self.intercept
        halves = np.array([-0.5, 0.5])
        return halves[:, None] * self.coef, halves * self.intercept

    def with_centred_intercepts(self) -> LinearModel:
        """The same probabilities, from intercepts that sum to zero if they are redundant."""
        if not is_redundant(len(self.coef)):
            return self
        return LinearModel(self.coef, self.intercept - self.intercept.mean())

    def __truediv__(self, temperature: float) -> LinearModel:
        return LinearModel(self.coef / temperature, self.intercept / temperature)
