"""Values of `C` at which something happens, read from a problem at `C=1`."""

from dataclasses import replace

import numpy as np

from multilogit._objective import curvature
from multilogit._objective.problem import Problem
from multilogit._solver import solve

# A search starts this many times past the `C` at which the first coefficient wakes, or for ridge
# where the rows' summed squared distances from their centre are this many times the penalty.
_PAST_WAKING = 30
_FIRST_SPREAD = 3e4
# A column is silent while its penalty is this many times less than the data's curvature, at most.
_SILENT = 300
# Wide data always has some dead columns, and sparse data many that are rare and not small.
_WAKING_SHARE, _WAKING_SHARE_OF_RARE = 0.98, 0.5
# The unpenalized coefficients are fitted under a penalty this many times the first pull on any
# other, and so tightly that the pulls that remain have six digits.
_SILENCING = 1e6
_TIGHT = 1e-13


def path_start(problem: Problem) -> float:
    """The largest `C` at which L1 holds every penalized coefficient at zero, or its bound."""
    penalty, point = problem.penalty, problem.evaluate(problem.null_model())
    is_in_play = penalty.is_absent | point.coefficients.any(axis=1)
    if problem.has_offsets or is_in_play[: len(problem.columns.source)].any():
        silencing = penalty.scaled(_SILENCING * (float(penalty.pulls(point).max()) or 1))
        alone = solve(replace(problem, penalty=silencing), None, tol=_TIGHT, max_iter=1000)
        point = problem.evaluate(alone.coefficients.astype(np.float64))
    return 1 / (float(penalty.pulls(point).max()) or 1)


def first_C(problem: Problem) -> float:
    """A `C` at which the penalty and the data are about in balance."""
    penalty, penalized = problem.penalty, ~problem.penalty.is_absent
    if penalty.l1.any():
        return _PAST_WAKING * path_start(problem)
    squares, sums = problem.rows.sum(curvature.moments, np.dtype(np.float64), (2, 1))
    if problem.columns.has_intercept:
        squares = squares - sums**2 / sums[-1]
    spread = (squares[penalized] / penalty.l2[penalized]).sum()
    return float(_FIRST_SPREAD / spread) if spread > 0 else 1.0


def waking_C(problem: Problem) -> float:
    """The `C` below which the penalty still silences the columns that are small in scale."""
    penalized = ~problem.penalty.is_absent
    if not penalized.any():
        return 0.0
    span = problem.columns.span[np.flatnonzero(penalized)]
    l1, l2 = problem.penalty.l1[penalized, 0], problem.penalty.l2[penalized, 0]
    with np.errstate(over="ignore"):
        span = np.where(span > 0, span, np.inf)
        silence = _SILENT * (l2 / span / span + l1 / span) / problem.n_rows
    share = _WAKING_SHARE_OF_RARE if problem.columns.has_uneven_rows else _WAKING_SHARE
    return float(np.quantile(silence, share, method="higher"))
