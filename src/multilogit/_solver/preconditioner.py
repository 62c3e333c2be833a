"""Build the coordinates for one round of L-BFGS from the curvature at its start."""

from dataclasses import dataclass

import numpy as np

from multilogit._data.rows import total
from multilogit._objective.problem import Problem
from multilogit._solver.coordinates import Coordinates, Head, Tail, Walls
from multilogit._solver.costs import Plan, affordable_plan, optimizer_share
from multilogit._solver.head import build_head
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# A column whose curvature is this many times its penalty's deserves a place in the head.
_CURVED = 1000.0
# A coefficient with less curvature than this part of its penalty's needs no variable of its own.
_QUIET = 0.1


@dataclass
class Preconditioner:
    coordinates: Coordinates
    plan: Plan
    # The coefficients whose curvature is known only by the diagonal, if there are any.
    outside_head: Array | None
    # Whether it is Newton's own, and whether the precision was enough to build it.
    is_exact: bool
    is_resolved: bool

    @property
    def is_partial(self) -> bool:
        """Whether some coefficients have no variable of their own."""
        tail = self.coordinates.tail
        return self.coordinates.walls is not None or (tail is not None and tail.rest is not None)


def precondition(
    local: LocalModel, *, budget: float, damping: float, wall_all: bool
) -> Preconditioner:
    """The strongest preconditioner that costs at most `budget` iterations to build.

    `damping` scales the data's part of a diagonal. `wall_all` bounds every L1 coefficient, which
    is slower but can't trip over a zero.
    """
    problem, origin = local.problem, local.point.coefficients
    working = _working_set(local)
    used = np.flatnonzero(working.any(axis=1)) if problem.has_l1 else np.arange(len(origin))
    plan, columns = _choose(local, used, budget)
    head, walled, is_resolved = build_head(local, plan, columns, working, wall_all)

    tail = outside_head = walls = None
    if len(columns) < len(used):
        working[columns] = False
        outside_head, tail = working, _build_tail(local, working, damping)
        head.factors /= damping**0.5  # or it would lag far behind a damped tail
    if problem.has_l1:
        walls = _build_walls(local, head, walled, tail)
    coordinates = Coordinates(origin, head, tail, walls, problem)
    is_exact = plan.joins_classes and plan.sample_size is None and is_resolved and not walls
    return Preconditioner(coordinates, plan, outside_head, is_exact, is_resolved)


def _working_set(local: LocalModel) -> Array:
    """Under L1, the nonzero coefficients and at most as many again that most want to move."""
    problem, origin = local.problem, local.point.coefficients
    if not problem.has_l1:
        return np.ones(origin.shape, bool)
    working = (origin != 0) | (problem.l1 == 0)
    entering = np.flatnonzero((local.slope != 0) & ~working)
    room = max(np.count_nonzero(working), 100 * origin.shape[1])
    if len(entering) > room:
        gains = local.slope.flat[entering] ** 2 / local.diagonal.flat[entering]
        entering = entering[np.argpartition(gains, -room)[-room:]]
    working.flat[entering] = True
    return working


def _choose(local: LocalModel, used: Array, budget: float) -> tuple[Plan, Array]:
    """A plan and the head's columns: all that are used if possible, else the most curved."""
    problem = local.problem
    for joins_classes in (True, False):
        if len(used) and (plan := affordable_plan(problem, len(used), joins_classes, budget)):
            return plan, used
    totals = local.of_data @ np.ones(problem.shape[1], local.dtype)
    ratio = totals[used] / np.maximum(_penalty_curvature(problem)[used] * problem.shape[1], 1e-30)
    n_intercepts = int(problem.columns.has_intercept)
    ratio[len(used) - n_intercepts :] = np.inf
    curved = np.flatnonzero(ratio > _CURVED)
    ranked = used[curved[np.argsort(-ratio[curved], kind="stable")]]
    width = len(ranked)
    while width > 1:
        # Part of the columns helps much less than all of them, so it gets less of the budget.
        if plan := affordable_plan(problem, width, False, budget / 8):
            return plan, np.sort(ranked[:width])
        width //= 2
    return Plan(0, False, None, 2), ranked[:n_intercepts]


def _build_tail(local: LocalModel, working: Array, damping: float) -> Tail:
    problem = local.problem
    squares, sums = local.moments
    inverse_totals = np.zeros_like(sums[-1])
    if problem.columns.has_intercept:
        inverse_totals = 1 / (sums[-1] + local.floor[-1])

    rest = None
    if not problem.has_l1 and optimizer_share(problem, working.size) > 0.5:
        rest, working = _quiet_step(local, working, inverse_totals)

    positions = np.flatnonzero(working)
    outputs = positions % working.shape[1]
    squares, sums = squares.reshape(-1)[positions], sums.reshape(-1)[positions]
    means = sums * inverse_totals[outputs]
    spread = np.maximum(squares - means * sums, squares * (100 * np.finfo(local.dtype).eps))
    floor = local.floor.reshape(-1)[positions]
    if problem.has_l1:
        floor = np.maximum(
            floor, _penalty_curvature(problem)[positions // working.shape[1]], dtype=local.dtype
        )
    scale = 1 / np.sqrt(spread * damping + floor)
    return Tail(positions, scale, outputs, means * scale, rest)


def _quiet_step(local: LocalModel, working: Array, inverse_totals: Array) -> tuple[Array, Array]:
    """One direction for all the quiet coefficients, and the others that are `working`.

    On text, most words say nothing about most classes, and feel only the penalty. One Newton step
    for all of those is nearly exact, and spares SciPy most of its work.
    """
    problem, (squares, sums), diagonal = local.problem, local.moments, local.diagonal
    ridge, reach = problem.ridge(local.dtype), problem.columns.reach[:, None].astype(local.dtype)
    limit = min(_QUIET, 3 / problem.columns.entries_per_row)
    has_moved = local.point.coefficients[:-1].any()
    step, loud = np.empty_like(squares), np.empty_like(working)

    def fill(chunk: slice) -> tuple[float, Array]:
        slope = local.slope[chunk]
        if has_moved:
            quiet = np.abs(slope) * reach[chunk] + squares[chunk] < ridge[chunk] * limit
        else:  # all classes are equally curved at first, but most coefficients only have to fall
            quiet = slope > 0
        quiet &= working[chunk]
        loud[chunk] = working[chunk] & ~quiet
        own = np.multiply(slope / diagonal[chunk], quiet, out=step[chunk])
        return float(np.vdot(own, slope)), np.einsum("jk,jk->k", own, sums[chunk])

    squared_length, pull = total(problem.in_chunks(fill))
    step[-1] -= pull * inverse_totals
    step /= max(squared_length**0.5, 1e-15)
    return step, loud


def _penalty_curvature(problem: Problem) -> Array:
    """By column. L1 has none of its own, but a coefficient rests where the data pulls as hard as
    the penalty, and such a pull comes with at least about this much."""
    return problem.l2[:, 0] + problem.l1[:, 0] * problem.columns.reach / 4


def _build_walls(local: LocalModel, head: Head, walled: Array, tail: Tail | None) -> Walls:
    origin = local.point.coefficients
    positions, scale = head.positions.ravel(), head.factors.diagonal(axis1=1, axis2=2).ravel()
    if tail is not None:
        walled = np.append(walled, local.problem.l1_at(tail.positions) > 0)
        positions, scale = np.append(positions, tail.positions), np.append(scale, tail.scale)
    variables = np.flatnonzero(walled)
    positions = positions[variables]
    values = origin.flat[positions].astype(np.float64)
    signs = np.sign(np.where(values == 0, -local.slope.flat[positions], values))
    return Walls(variables, positions, -values / scale[variables], signs)
