"""Build the coordinates for one round of L-BFGS from the curvature at its start."""

from dataclasses import dataclass, replace

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.sums import totals
from multilogit._model import is_redundant
from multilogit._objective.faces import Face
from multilogit._solver.coordinates import Coordinates
from multilogit._solver.costs import Plan, affordable_plan, diagonal_plan
from multilogit._solver.head import build_head, diagonal_head
from multilogit._solver.local import LocalModel
from multilogit._solver.tail import LoudAndQuiet, build_tail, penalty_curvature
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


@dataclass(frozen=True)
class Advice:
    # What the preconditioner may cost to build, in iterations.
    budget: float
    # What it may cost if there is no other way to have a head of all the columns.
    ceiling: float
    # The factor on the data's part of the tail's diagonal.
    damping: float
    # The part of L1's slope, over a coefficient's size, that the head takes for curvature.
    bend: float
    # The excess of F at which the fit could end.
    last_gain: float


def precondition(local: LocalModel, advice: Advice) -> Preconditioner:
    """The strongest preconditioner that the budget allows."""
    problem, point, penalty = local.problem, local.point, local.problem.penalty
    face = penalty.face(point, lambda: local.diagonal, 0.0)
    used = _used_columns(face)
    plan = _choose(local, face, used, advice)
    is_whole = plan.joins_classes and plan.sample_size is None
    if is_whole and face.walls:
        # To speak for the optimum, Newton's step must know of all that it could wake.
        face = penalty.face(point, lambda: local.diagonal, advice.last_gain)
        plan = replace(plan, columns=(used := _used_columns(face)))
    has_factors = len(plan.columns) > problem.columns.has_intercept or plan.joins_classes
    face = face if plan.joins_classes else face.for_diagonal()
    gradient = face.gradient_at_origin(point)
    head = (
        build_head(local, plan, face, gradient, advice.bend)
        if has_factors
        else diagonal_head(local, plan)
    )

    tail = unknown = None
    if len(plan.columns) < len(used):
        moving = face.moving.copy()
        moving[plan.columns] = False
        tail = build_tail(local, face, moving, advice.damping)
        head.factors /= advice.damping**0.5  # or it would lag far behind a damped tail
    has_blocks = is_redundant(problem.shape[1]) and not plan.joins_classes
    if tail or has_blocks or not penalty.is_smooth:
        unknown, known = (
            np.ones(problem.shape, bool),
            np.zeros((len(plan.columns), problem.shape[1]), bool),
        )
        known.put(head.slots, True)
        if has_blocks:  # which can't see that F is flat where some classes move together
            known[~penalty.is_absent[plan.columns]] = False
        unknown[plan.columns] = ~known
        unknown[face.unseen] = True
    coordinates = Coordinates(problem, point.coefficients, head, tail, face)
    return Preconditioner(
        coordinates,
        coordinates.gradient_at_origin(point),
        plan,
        unknown,
        is_newton=is_whole and head.is_resolved and head.is_faithful and not len(face.unseen),
        is_partial=not penalty.is_smooth or isinstance(tail, LoudAndQuiet),
    )


def _used_columns(face: Face) -> Array:
    if face.walls is None:
        return np.arange(len(face.moving))
    return totals(face.moving.astype(np.float32).T).nonzero()[0]


def _choose(local: LocalModel, face: Face, used: Array, advice: Advice) -> Plan:
    """A head of all the `used` columns if possible, else of the most curved."""
    problem, n_outputs = local.problem, local.problem.shape[1]

    def moving(columns: Array) -> Array | None:
        return None if face.walls is None else face.moving[columns]

    for joins_classes in (True, False) if len(used) else ():
        limits = advice.budget, advice.ceiling if n_outputs == 1 or not joins_classes else 0.0
        if plan := affordable_plan(local, used, moving(used), joins_classes, *limits):
            return plan
    curvatures = local.moments[0].dot(np.full(n_outputs, 1 / n_outputs, local.dtype))
    ratio = curvatures / np.maximum(penalty_curvature(problem), np.finfo(np.float32).tiny)
    ratio[len(problem.columns.source) :] = np.inf
    curved = used[ratio[used] > tuning.CURVED]
    ranked = curved[np.argsort(-ratio[curved], kind="stable")]
    # The tail is centred, so one column gains nothing from sharing a head with the intercept.
    while len(ranked) > 1 + problem.columns.has_intercept:
        columns = np.sort(ranked)
        share = advice.budget * tuning.PARTIAL_BUDGET
        if plan := affordable_plan(local, columns, moving(columns), False, share):
            return plan
        if not problem.columns.has_uneven_rows:  # nothing says which dense columns are correlated
            break
        ranked = ranked[: len(ranked) // 2]
    return diagonal_plan(problem)
