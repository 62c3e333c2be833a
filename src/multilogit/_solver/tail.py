"""The tail: the coefficients that are scaled by the Hessian's diagonal alone."""

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._objective.faces import Face
from multilogit._objective.problem import Problem
from multilogit._solver.coordinates import Tail
from multilogit._solver.costs import optimizer_share
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# A variance found by subtraction is rounding error below this many units in the last place.
_CANCELLATION = 100


def build_tail(local: LocalModel, face: Face, moving: Array, damping: float) -> Tail:
    """The tail for the `moving` coefficients. `damping` scales the data's part of the diagonal."""
    problem, (squares, sums) = local.problem, local.moments
    inverse_totals = np.zeros_like(sums[-1])
    if problem.columns.has_intercept:
        inverse_totals = 1 / (sums[-1] + local.floor[-1])

    rest = None
    if face.walls is None and optimizer_share(problem, moving.size) > tuning.QUIET_SHARE:
        rest, moving = _quiet_step(local, moving, inverse_totals)

    positions = moving.reshape(-1).nonzero()[0]
    columns = positions // moving.shape[1]
    outputs = positions - columns * moving.shape[1]
    squares, sums, floor = (each.take(positions) for each in (squares, sums, local.floor))
    means = sums * inverse_totals.take(outputs)
    spread = np.maximum(
        squares - means * sums, squares * (_CANCELLATION * np.finfo(local.dtype).eps)
    )
    if face.walls is not None:
        floor = np.maximum(floor, penalty_curvature(problem)[columns], dtype=local.dtype)
        floor += face.bends().take(positions)
    scale = 1 / np.sqrt(spread * damping + floor)
    if face.walls is None:
        return Tail(positions, scale, outputs, means * scale, rest)
    whole = np.zeros_like(local.floor)
    whole.put(positions, means)
    return Tail(positions, scale, outputs, np.zeros_like(scale), rest, whole)


def _quiet_step(local: LocalModel, moving: Array, inverse_totals: Array) -> tuple[Array, Array]:
    """One direction for all the quiet coefficients, and the others that are `moving`.

    On text, most words say nothing about most classes, and feel only the penalty. One Newton step
    for all of those is nearly exact, and spares SciPy most of its work.
    """
    problem, (squares, sums), diagonal = local.problem, local.moments, local.diagonal
    l2 = problem.penalty.spread("l2", local.dtype)
    reach = problem.columns.reach[:, None].astype(local.dtype)
    limit = min(tuning.QUIET, tuning.QUIET_ROW / problem.columns.entries_per_row)
    step, loud = np.empty_like(squares), np.empty_like(moving)

    def fill(chunk: slice) -> tuple[float, Array]:
        slope = local.slope[chunk]
        if local.is_null:  # all classes are equally curved, but most coefficients only have to fall
            quiet = slope > 0
        else:
            quiet = np.abs(slope) * reach[chunk] + squares[chunk] < l2[chunk] * limit
        quiet &= moving[chunk]
        np.greater(moving[chunk], quiet, out=loud[chunk])
        own = np.multiply(slope / diagonal[chunk], quiet, out=step[chunk])
        return float(np.vdot(own, slope)), np.ones(len(own), own.dtype) @ (own * sums[chunk])

    squared_length, pull = total(problem.chunks.map(fill))
    step[-1] -= pull * inverse_totals
    step /= max(squared_length, float(np.finfo(local.dtype).tiny)) ** 0.5
    return step, loud


def penalty_curvature(problem: Problem) -> Array:
    """By column. L1 has none of its own, but a coefficient rests where the data pulls as hard as
    the penalty, and such a pull comes with at least about this much."""
    return problem.penalty.l2[:, 0] + problem.penalty.l1[:, 0] * problem.columns.reach / 4
