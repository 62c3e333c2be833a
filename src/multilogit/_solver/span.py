"""Few variables for SciPy, however many the coordinates have.

Every step of L-BFGS is a combination of the gradients that it has seen. So it takes the very same
steps in an orthonormal basis of those, which grows by a vector with each evaluation. Changing
basis is a few matrix products, and costs far less than SciPy's own loops over long vectors.
"""

import numpy as np

from multilogit._typing import Array

# What is left of a gradient is orthogonalized again if it is under this part of its square. Errors
# compound from one vector to the next, so past the first few the second part applies.
_CANCELLED = 0.01, 0.25
_FEW_VECTORS = 10


class Identity:
    """For variables that are few already."""

    is_full = False

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype

    def reduce(self, gradient: Array) -> Array:
        return gradient.astype(np.float64)

    def expand(self, variables: Array) -> Array:
        return variables.astype(self._dtype)


class Span:
    """Variables beyond the basis so far are zero, as are all earlier gradients by them."""

    def __init__(self, size: int, capacity: int, dtype: np.dtype) -> None:
        self._basis, self._count = np.empty((capacity, size), dtype), 0

    @property
    def is_full(self) -> bool:
        return self._count == len(self._basis)

    def reduce(self, gradient: Array) -> Array:
        """`gradient` in the basis, once that has been extended to hold it."""
        basis, reduced = self._basis[: self._count], np.zeros(len(self._basis))
        reduced[: self._count] = known = basis @ gradient
        if self.is_full:
            return reduced
        new = np.subtract(gradient, known @ basis, out=self._basis[self._count])
        cancelled = _CANCELLED[self._count >= _FEW_VECTORS]
        if (square := float(new @ new)) < cancelled * float(reduced @ reduced):
            new -= (basis @ new) @ basis
            before, square = square, float(new @ new)
            if square < _CANCELLED[1] * before:  # it was all rounding error
                return reduced
        if np.finfo(new.dtype).tiny < square < np.inf:
            new /= square**0.5
            reduced[self._count] = new @ gradient
            self._count += 1
        return reduced

    def expand(self, variables: Array) -> Array:
        return variables[: self._count].astype(self._basis.dtype) @ self._basis[: self._count]
