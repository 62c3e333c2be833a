"""Matrix factors for the head: the columns whose correlations the preconditioner undoes."""

import numpy as np

from multilogit._objective import curvature
from multilogit._solver.coordinates import Head
from multilogit._solver.costs import Plan
from multilogit._solver.local import LocalModel
from multilogit._solver.whitening import whiten, whiten_part
from multilogit._typing import Array

# L1 has no curvature, but is given this part of its slope over the size of the coefficient.
_L1_BEND = 0.3


def build_head(
    local: LocalModel, plan: Plan, columns: Array, working: Array, wall_all: bool
) -> tuple[Head, Array, bool]:
    """The head, which of its variables have walls, and whether the precision resolved it."""
    problem, origin = local.problem, local.point.coefficients
    n_outputs = origin.shape[1]
    positions = columns * n_outputs + np.arange(n_outputs)[:, None]
    if plan.joins_classes:
        positions = positions.reshape(1, -1)
        factors = _joined_hessian(local, plan, columns)[None]
        working = _without_references(local, columns, working)
    elif plan.width:
        factors = _class_hessians(local, plan, columns)
    else:  # the intercept alone, if there is one
        factors = local.diagonal.flat[positions].reshape(n_outputs, len(columns), len(columns))
    walled = np.zeros(positions.shape, bool)
    if not plan.width:
        return Head(positions, factors**-0.5), walled, True

    def factorize(group: int) -> bool:
        here = positions[group]
        moving = working.reshape(-1)[here]
        if problem.has_l1:
            l1 = problem.l1_at(here)
            has_l1 = l1 > 0
            room = np.where(has_l1, origin.flat[here], np.inf)
            # Where the loss is flat, L1's pull would otherwise ask for an endless step.
            size = np.abs(room) + 1 / np.maximum(problem.columns.reach[here // n_outputs], 1e-30)
            factors[group].flat[:: len(here) + 1] += _L1_BEND * l1 / size
            edge = moving & (has_l1 if wall_all else room == 0)
            factors[group], walled[group], resolved = whiten_part(
                factors[group], moving & ~edge, edge, room, local.slope.flat[here]
            )
        else:
            factors[group], resolved = whiten(factors[group], moving)
        return resolved

    return Head(positions, factors), walled, all(problem.map(factorize, range(len(factors))))


def _row_rates(local: LocalModel, plan: Plan, columns: Array) -> Array | None:
    """Rates that sample rows by their leverage, about `plan.sample_size` for each factor."""
    if plan.sample_size is None:
        return None
    rates = np.zeros_like(local.diagonal)
    rates[columns] = 1 / local.diagonal[columns]
    leverage = (rates[columns] * local.of_data[columns]).sum(axis=None if plan.joins_classes else 0)
    rates *= plan.sample_size / np.maximum(leverage, 1)
    return rates


def _class_hessians(local: LocalModel, plan: Plan, columns: Array) -> Array:
    arguments = local.point.coefficients, columns, _row_rates(local, plan, columns)
    hessians = local.problem.rows.sum(curvature.class_blocks, *arguments)
    own = np.arange(len(columns))
    hessians[:, own, own] += local.floor[columns].T
    return hessians


def _joined_hessian(local: LocalModel, plan: Plan, columns: Array) -> Array:
    problem, origin = local.problem, local.point.coefficients
    n_outputs, width = origin.shape[1], len(columns)
    hessian = problem.rows.sum(curvature.hessian, origin, columns, _row_rates(local, plan, columns))
    if plan.sample_size is None and width == len(origin):
        local.of_data = hessian.diagonal().reshape(n_outputs, width).T.copy()  # saves a pass
    hessian.reshape(-1)[:: len(hessian) + 1] += local.floor[columns].T.reshape(-1)
    if n_outputs > 1:
        # The penalty is charged on the step as it is once centred.
        shared = (problem.l2[columns, 0] * problem.is_centred[columns]) / n_outputs
        pairs = hessian.reshape(n_outputs, width, n_outputs, width)
        np.einsum("kjlj->klj", pairs)[...] -= shared
    return hessian


def _without_references(local: LocalModel, columns: Array, working: Array) -> Array:
    """Adding one number to all of a column's classes changes no probability, so the Hessian is
    singular unless one class, the most curved, is held still."""
    if working.shape[1] == 1:
        return working
    centred = columns[local.problem.is_centred[columns]]
    working = working.copy()
    working[centred, local.of_data[centred].argmax(axis=1)] = False
    return working
