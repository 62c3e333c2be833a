"""Few variables for SciPy, however many the coordinates have.

Every step of L-BFGS is a combination of the gradients that it has seen. So it takes the very same
steps in an orthonormal basis of those, which grows by a vector with each evaluation. Changing
basis is a few matrix products, and costs far less than SciPy's own loops over long vectors.
"""

import numpy as np

from multilogit._typing import Array

# A vector of the basis may be a mixture of stored ones whose lengths, squared, add up to this.
# Rounding errors in the basis grow by as much.
_LONGEST_MIXTURE = 30.0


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
    """Variables beyond the basis so far are zero, as are all earlier gradients by them.

    The basis is `_mixing @ _stored`. Most gradients are stored as they come, which spares a sweep.
    """

    def __init__(self, size: int, capacity: int, dtype: np.dtype) -> None:
        self._stored, self._count = np.empty((capacity, size), dtype), 0
        self._mixing, self._squares = np.zeros((capacity, capacity)), np.zeros(capacity)

    @property
    def is_full(self) -> bool:
        return self._count == len(self._stored)

    def reduce(self, gradient: Array) -> Array:
        """`gradient` in the basis, once that has been extended to hold it."""
        reduced, is_held = self._take_in(gradient)
        if not (is_held or self.is_full):
            # If what is left of it can't be taken in either, that is all rounding error.
            reduced += self._take_in(gradient - self.expand(reduced))[0]
        return reduced

    def expand(self, variables: Array) -> Array:
        weights = variables @ self._mixing[:, : self._count]
        return weights.astype(self._stored.dtype) @ self._stored[: self._count]

    def _take_in(self, vector: Array) -> tuple[Array, bool]:
        """`vector` in the basis, and whether it brought enough that is new to be stored."""
        count = self._count
        reduced = self._mixing[:, :count] @ (self._stored[:count] @ vector)
        square = float(vector @ vector)
        new = square - float(reduced @ reduced)
        if self.is_full or not np.finfo(vector.dtype).tiny < new < np.inf:
            return reduced, False
        mixture = -reduced @ self._mixing
        if square + mixture**2 @ self._squares > _LONGEST_MIXTURE * new:
            return reduced, False
        mixture[count], reduced[count] = 1, new**0.5
        self._stored[count], self._squares[count] = vector, square
        self._mixing[count] = mixture / reduced[count]
        self._count += 1
        return reduced, True
