"""The head: the columns whose correlations the preconditioner undoes, with matrix factors."""

from dataclasses import dataclass, replace

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.threads import Threads
from multilogit._model import is_redundant
from multilogit._objective.faces import Face, Walls
from multilogit._solver import hessians
from multilogit._solver.coordinates import Head
from multilogit._solver.costs import Plan
from multilogit._solver.local import LocalModel
from multilogit._solver.walls import resting_walls
from multilogit._solver.whitening import NEGLIGIBLE, Whitening, whiten
from multilogit._typing import Array

# The first step goes this much past the walls, so that rounding can't leave it short of them.
_OVERSHOOT = 1.001


@dataclass(frozen=True)
class _Factor:
    """For one group of coefficients, which are known by their `slots` in columns × outputs."""

    slots: Array
    whitening: Whitening
    # The step that takes the coefficients left out to their walls, with the others following.
    landing: tuple[Array, Array] | None = None
    # Whether it is Newton's step for the penalty as it is, with nothing lent or overlooked.
    is_faithful: bool = True


def diagonal_head(local: LocalModel, plan: Plan) -> Head:
    scales = local.diagonal[plan.columns].reshape(-1, 1, 1) ** -0.5
    return Head(plan.columns, np.arange(len(scales)), scales, None, local.problem.chunks.threads)


def build_head(local: LocalModel, plan: Plan, face: Face, gradient: Array, bend: float) -> Head:
    """`gradient` is F's within the `face`. L1 is lent `bend` times its slope as curvature."""
    problem, columns, moving = local.problem, plan.columns, face.moving[plan.columns]
    slots = np.arange(moving.size).reshape(moving.shape).T
    by_output = map(np.compress, moving.T, slots, strict=True)
    groups = [slots[moving.T]] if plan.joins_classes else list(by_output)
    measured = hessians.measure(local, plan, moving)
    if plan.joins_classes and plan.sample_size is None and len(groups[0]) == face.moving.size:
        local.of_data = measured[0].diagonal().reshape(slots.shape).T.copy()  # saves a pass

    added, lent, walls = local.floor[columns].reshape(-1), None, [None] * len(groups)
    if face.walls is not None:
        # Where the loss is flat, L1's pull would otherwise ask for an endless step.
        sizes = (
            problem.penalty.sizes(local.point.coefficients[columns])
            + problem.columns.one_logit[columns]
        )
        lent = np.broadcast_to(bend * problem.penalty.l1[columns] / sizes, moving.shape).reshape(-1)
        added = added + lent + face.bends()[columns].reshape(-1)
        walls = _walls_by_group(face.walls, columns, groups, problem.shape)
    for hessian, group in zip(measured, groups, strict=True):
        hessian.flat[:: len(group) + 1] += added[group]
    if plan.joins_classes and is_redundant(moving.shape[1]):
        _couple_classes(measured[0], local, columns, groups[0], walls[0])
    gradient, threads = gradient[columns].reshape(-1), problem.chunks.threads

    def factorize() -> list[_Factor]:
        jobs = [job for job in zip(measured, groups, walls, strict=True) if len(job[1])]
        if max(map(len, groups)) < tuning.THREADED_FACTOR:
            return [_factorize(*job, gradient, lent) for job in jobs]
        return threads.map(lambda job: _factorize(*job, gradient, lent), jobs)

    head = _assemble(columns, factorize(), gradient, threads)
    if plan.sample_size and head.inflation > tuning.SUSPECT_INFLATION:
        probe = head.step(np.random.default_rng(0).normal(size=head.size), moving.shape)
        missed = hessians.of_missed_rows(local, plan, moving, probe)
        if any(map(np.any, missed)):
            measured = list(map(np.add, measured, missed, strict=True))
            head = _assemble(columns, factorize(), gradient, threads)
    return head


def _walls_by_group(
    walls: Walls, columns: Array, groups: list[Array], shape: tuple[int, int]
) -> list:
    """The walls that lie within each group, with their members numbered within it."""
    places = np.full((2, shape[0] * shape[1]), -1, np.int32)
    for number, slots in enumerate(groups):
        positions = columns[slots // shape[1]] * shape[1] + slots % shape[1]
        places[0, positions], places[1, positions] = number, np.arange(len(slots))
    owners, members = places[:, walls.members]
    owner = np.where(owners.min(axis=1) == owners.max(axis=1), owners[:, 0], -1)
    walls = replace(walls, members=members)
    return [walls[(owner == number).nonzero()[0]] for number in range(len(groups))]


def _couple_classes(
    hessian: Array, local: LocalModel, columns: Array, slots: Array, walls: Walls | None
) -> None:
    """Add the penalty's curvature between the classes of a column."""
    penalty, n_outputs = local.problem.penalty, local.problem.shape[1]
    rank = np.zeros(len(columns) * n_outputs, np.intp)
    rank[slots] = np.arange(len(slots))
    is_centred = penalty.is_centred[columns]
    members = rank.reshape(-1, n_outputs)[is_centred]
    # Steps are centred before the penalty is charged on them.
    shared = penalty.l2[columns[is_centred], None] / n_outputs
    hessian[members[:, :, None], members[:, None]] -= shared
    if walls is not None and walls.bend.any():
        rounding = hessian.diagonal() * np.finfo(hessian.dtype).eps
        axes = walls.normals - walls.normals.mean(axis=1, keepdims=True)  # which rounding spoils
        along = axes[:, :, None] * axes[:, None] + 1 / n_outputs
        hessian[walls.members[:, :, None], walls.members[:, None]] -= (
            walls.bend[:, None, None] * along
        )
        np.fill_diagonal(hessian, np.maximum(hessian.diagonal(), rounding))
    # That leaves a shift of all of a column's classes flat. Newton's step is the same whichever
    # class is held still, and holding the most curved loses the fewest digits.
    held = members[np.arange(len(members)), hessian.diagonal()[members].argmax(axis=1)]
    hessian[held, held] *= 2


def _factorize(
    hessian: Array, slots: Array, walls: Walls | None, gradient: Array, lent: Array | None
) -> _Factor:
    whitening = whiten(hessian)
    if walls is None or lent is None:
        return _Factor(slots, whitening)
    met, is_faithful = resting_walls(whitening.factor, gradient[slots], walls)
    free, rest, step = _held_at(walls[met], hessian, whitening)
    if step.any() and step @ gradient[slots] >= 0:
        # A group goes to zero and not just to its wall. Where that is uphill, it must be free.
        free, rest, step = _held_at(walls[met[walls.room[met] == 0]], hessian, whitening)
        is_faithful = False
    is_lent = (lent[slots[free]] @ np.square(rest.factor) > NEGLIGIBLE).any()
    landing = (slots, step) if step.any() else None
    return _Factor(slots[free], rest, landing, is_faithful and not is_lent)


def _held_at(walls: Walls, hessian: Array, whole: Whitening) -> tuple[Array, Whitening, Array]:
    """The coefficients that `walls` leave free, their whitening, and the step to the walls."""
    free, step = np.arange(len(hessian)), np.zeros(len(hessian), hessian.dtype)
    if not len(walls.room):
        return free, whole, step
    step[walls.members] = -_OVERSHOOT * walls.room[:, None] * walls.normals
    free = np.delete(free, walls.members.reshape(-1))
    rows = hessian.take(free, axis=0)
    rest = whiten(rows.take(free, axis=1)) if len(free) else Whitening(rows[:, :0], 1, free > 0)
    step[free] = -(rest.factor @ (rows @ step @ rest.factor))
    return free, rest, step


def _assemble(columns: Array, factors: list[_Factor], gradient: Array, threads: Threads) -> Head:
    sizes = [len(each.slots) for each in factors]
    filled = None
    if len(factors) == 1:
        stacked = factors[0].whitening.factor[None]
    else:
        stacked = np.zeros((len(sizes), max(sizes), max(sizes)), gradient.dtype)
        for padded, size, each in zip(stacked, sizes, factors, strict=True):
            padded[:size, :size] = each.whitening.factor
        if min(sizes) < max(sizes):
            filled = (np.arange(max(sizes)) < np.array(sizes)[:, None]).reshape(-1).nonzero()[0]
    head = Head(columns, np.concatenate([each.slots for each in factors]), stacked, filled, threads)
    head.blurred = np.concatenate([each.whitening.blurred for each in factors]).nonzero()[0]
    head.inflation = max(each.whitening.inflation for each in factors)
    head.is_faithful = all(each.is_faithful for each in factors)
    if landings := [each.landing for each in factors if each.landing]:
        direction = np.zeros_like(gradient)
        for slots, step in landings:
            direction[slots] = step
        # A Newton step from the start then just completes the landing.
        length = (max(-float(direction @ gradient), 0) / _OVERSHOOT) ** 0.5
        head.is_faithful = False
        if length > np.finfo(gradient.dtype).tiny ** 0.5:
            head.landing, head.landing_length = direction / length, length
    return head
