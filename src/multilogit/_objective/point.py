"""One evaluation of the objective."""

from dataclasses import dataclass

from multilogit._typing import Array


@dataclass(frozen=True, slots=True)
class Point:
    """Coefficients, F there, and the gradient of F's smooth part, in one precision."""

    coefficients: Array
    value: float
    gradient: Array
