"""Turn one Hessian block H into a factor T with T Tᵀ ≈ H⁻¹."""

import numpy as np
from scipy.linalg import get_lapack_funcs

from multilogit._typing import Array


def whiten(hessian: Array, moving: Array) -> tuple[Array, bool]:
    """A triangular factor that moves only the `moving` coefficients, and whether the precision
    was enough to resolve the Hessian's weakest direction."""
    (cholesky,) = get_lapack_funcs(("potrf",), (hessian,))
    # A scale of 0 leaves a row and column of the identity, which affect nothing else.
    scale = moving / np.sqrt(np.where(moving, hessian.diagonal(), 1))
    jitter = np.finfo(hessian.dtype).eps * (2 + len(hessian) ** 0.5 / 4)
    while True:
        correlation = hessian * scale
        correlation *= scale[:, None]
        correlation.reshape(-1)[:: len(hessian) + 1] = 1 + jitter
        factor, failed = cholesky(correlation.T, lower=True, overwrite_a=True)
        if not failed:
            break
        if jitter > len(hessian):
            raise FloatingPointError("The Hessian is not finite.")
        jitter *= 30
    inverse = _invert(factor.T)
    # A column's squared length is one over the curvature along it, of which jitter is a part.
    resolved = jitter * np.einsum("ij,ij->j", inverse, inverse).max() < 0.25
    inverse *= scale[:, None]
    return inverse, bool(resolved)


def _invert(upper: Array) -> Array:
    """Invert a triangular matrix in place. Halving leaves most of the work to matrix products,
    which are faster than LAPACK's routine and, unlike it, let other threads run."""
    half = len(upper) // 2
    if half < 64:
        upper[...] = get_lapack_funcs("trtri", (upper,))(upper.T, lower=True)[0].T
    else:
        top, bottom = _invert(upper[:half, :half]), _invert(upper[half:, half:])
        upper[:half, half:] = -(top @ upper[:half, half:]) @ bottom
    return upper


def whiten_part(
    hessian: Array, free: Array, walled: Array, room: Array, slope: Array
) -> tuple[Array, Array, bool]:
    """`whiten` under L1, for the `free` and `walled` coefficients; also the final `walled`.

    A bound survives only a diagonal change of variables. So each walled coefficient has a
    variable of its own, and the free ones follow it as the Hessian says they would. `room` is
    the signed distance from zero (infinite without L1): a free coefficient that Newton's step
    would take near zero, or across it, gets a wall.
    """
    whole = np.zeros_like(hessian)
    used = np.flatnonzero(free | walled)
    if not len(used):
        return whole, walled, True
    hessian, free, room, slope = hessian[used[:, None], used], free[used], room[used], slope[used]
    for attempts_left in range(4, -1, -1):
        factor, resolved = whiten(hessian, free)
        with np.errstate(over="ignore"):
            travel = factor @ (slope @ factor) / np.where(free, room, np.inf)
        crossing = travel > 0.7
        if not (attempts_left and crossing.any()):
            break
        if attempts_left > 1:  # of collinear columns, walling the first to cross frees the rest
            crossing &= travel >= np.median(travel[crossing])
        free = free & ~crossing
    edge = np.flatnonzero(~free)
    coupling = factor.T @ hessian[:, edge]
    own = hessian[edge, edge]
    remaining = own - (coupling**2).sum(axis=0)
    scale = 1 / np.sqrt(np.maximum(remaining, 100 * np.finfo(own.dtype).eps * own))
    factor[:, edge] = -(factor @ coupling) * scale
    factor[edge, edge] = scale
    whole[used[:, None], used] = factor
    walled = walled.copy()
    walled[used] = ~free
    return whole, walled, resolved
