"""Turn one Hessian block H into a factor T with T Tᵀ ≈ H⁻¹."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from multilogit._typing import Array

_CHOLESKY = {np.dtype(np.float32): lapack.spotrf, np.dtype(np.float64): lapack.dpotrf}
_INVERSE = {np.dtype(np.float32): lapack.strtri, np.dtype(np.float64): lapack.dtrtri}
# Added curvature is taken not to matter while it is under this part of any direction's.
NEGLIGIBLE = 0.25
# Below this size LAPACK inverts faster than matrix products do.
_SMALL_TRIANGLE = 128


@dataclass(frozen=True)
class Whitening:
    factor: Array
    # How many times flatter than the diagonal the flattest direction is.
    inflation: float
    # The variables whose directions are too flat for the precision to resolve.
    blurred: Array


def whiten(hessian: Array) -> Whitening:
    scale = hessian.diagonal() ** -0.5
    root, jitter = correlation_root(hessian, scale)
    inverse = invert(root)
    # A column's squared length is one over the curvature along it, of which jitter is a part.
    inflations = np.einsum("ij,ij->j", inverse, inverse)
    inverse *= scale[:, None]
    return Whitening(inverse, float(inflations.max()), jitter * inflations >= NEGLIGIBLE)


def correlation_root(matrix: Array, scale: Array) -> tuple[Array, float]:
    """The upper Cholesky factor of `matrix` at a unit diagonal, and the jitter that it needed."""
    jitter = float(np.finfo(matrix.dtype).eps) * (2 + len(matrix) ** 0.5 / 4)
    while jitter < 30 * len(matrix):
        correlation = matrix * scale
        correlation *= scale[:, None]
        correlation.flat[:: len(matrix) + 1] = 1 + jitter
        root, failed = _CHOLESKY[matrix.dtype](correlation.T, lower=True, overwrite_a=True)
        if not failed:
            return root.T, jitter
        jitter *= 30
    raise FloatingPointError("The Hessian is not finite.")


def invert(upper: Array) -> Array:
    """Invert a triangular matrix in place. Halving leaves most of the work to matrix products,
    which are faster than LAPACK's routine and, unlike it, let other threads run."""
    if len(upper) < _SMALL_TRIANGLE:
        upper[...] = _INVERSE[upper.dtype](upper.T, lower=True)[0].T
    else:
        half = len(upper) // 2
        top, bottom = invert(upper[:half, :half]), invert(upper[half:, half:])
        upper[:half, half:] = -(top @ upper[:half, half:]) @ bottom
    return upper
