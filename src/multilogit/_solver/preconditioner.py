"""Build the coordinates for one round of L-BFGS from the curvature at its start."""

from dataclasses import dataclass

import numpy as np

import multilogit._tuning as tuning
from multilogit._objective.faces import Face
from multilogit._solver.coordinates import Coordinates
from multilogit._solver.costs import Plan, affordable_plan, diagonal_plan
from multilogit._solver.head import build_head, diagonal_head
from multilogit._solver.local import LocalModel
from multilogit._solver.tail import build_tail, penalty_curvature
from multilogit._typing import Array


@dataclass(frozen=True)
class Preconditioner:
    coordinates: Coordinates
    # F's gradient by the variables, at their origin.
    gradient: Array
    plan: Plan
    # The coefficients whose correlations it does not know, if there are any.
    unknown: Array | None
    # Whether it gives Newton's own step, by the Hessian of all the rows.
    is_newton: bool
    # Whether some coefficients have no variable of their own.
    is_partial: bool

    @property
    def has_tail(self) -> bool:
        return self.coordinates.tail is not None

    def newton_step(self) -> Array:
        return self.coordinates.step(-self.gradient)


def precondition(
    local: LocalModel, *, budget: float, damping: float, bend: float, goal: float
) -> Preconditioner:
    """The strongest preconditioner that costs at most `budget` iterations to build.

    `damping` is for the tail and `bend` for the head. `goal` is the excess of F that is wanted.
    """
    problem, point, penalty = local.problem, local.point, local.problem.penalty
    face = penalty.face(point, lambda: local.diagonal, goal)
    used = np.arange(problem.shape[0])
    if face.walls:
        used = (face.moving @ np.ones(problem.shape[1], bool)).nonzero()[0]
    plan = _choose(local, face, used, budget)
    has_factors = len(plan.columns) > problem.columns.has_intercept or plan.joins_classes
    face = face if plan.joins_classes else face.for_diagonal()
    gradient = face.gradient_at_origin(point)
    head = (
        build_head(local, plan, face, gradient, bend) if has_factors else diagonal_head(local, plan)
    )

    tail = unknown = None
    if len(plan.columns) < len(used):
        moving = face.moving.copy()
        moving[plan.columns] = False
        tail = build_tail(local, face, moving, damping)
        head.factors /= damping**0.5  # or it would lag far behind a damped tail
    if tail or not penalty.is_smooth:
        unknown, known = (
            np.ones(problem.shape, bool),
            np.zeros((len(plan.columns), problem.shape[1]), bool),
        )
        known.put(head.slots, True)
        unknown[plan.columns] = ~known
    coordinates = Coordinates(problem, point.coefficients, head, tail, face)
    is_whole = plan.joins_classes and plan.sample_size is None
    return Preconditioner(
        coordinates,
        coordinates.gradient(gradient, np.zeros(head.size)),
        plan,
        unknown,
        is_newton=is_whole and head.is_resolved and head.is_faithful,
        is_partial=not penalty.is_smooth or (tail is not None and tail.rest is not None),
    )


def _choose(local: LocalModel, face: Face, used: Array, budget: float) -> Plan:
    """A head of all the `used` columns if possible, else of the most curved."""
    problem, n_outputs = local.problem, local.problem.shape[1]

    def counts(columns: Array) -> Array:
        if face.walls is None:
            return np.full(n_outputs, len(columns))
        return face.moving[columns].sum(axis=0)

    for joins_classes in (True, False) if len(used) else ():
        if plan := affordable_plan(local, used, counts(used), joins_classes, budget):
            return plan
    totals = local.moments[0] @ np.full(n_outputs, 1 / n_outputs, local.dtype)
    ratio = totals / np.maximum(penalty_curvature(problem), np.finfo(np.float32).tiny)
    ratio[len(problem.columns.source) :] = np.inf
    curved = used[ratio[used] > tuning.CURVED]
    ranked = curved[np.argsort(-ratio[curved], kind="stable")]
    while len(ranked) > 1:
        columns = np.sort(ranked)
        share = budget * tuning.PARTIAL_BUDGET
        if plan := affordable_plan(local, columns, counts(columns), False, share):
            return plan
        ranked = ranked[: len(ranked) // 2]
    return diagonal_plan(problem)
