"""Choose how much of the Hessian to measure, from what each choice would cost.

Costs are modelled and never timed: a fit must not depend on how busy the machine is.
"""

from dataclasses import dataclass

import numpy as np

import multilogit._tuning as tuning
from multilogit._objective.problem import Problem
from multilogit._solver.local import LocalModel
from multilogit._typing import Array


@dataclass(frozen=True)
class Plan:
    """`columns` are the *head*, which gets matrix factors. The others get a diagonal."""

    columns: Array
    # One factor for all the classes together, or one for each.
    joins_classes: bool
    # Rows to sample for each factor, or None for all of them.
    sample_size: int | None
    # What it costs to build, in iterations.
    price: float


def pass_cost(problem: Problem) -> float:
    n_outputs = problem.shape[1] + tuning.ROW_OVERHEAD
    return problem.n_rows * n_outputs * (2 * problem.columns.row_cost + tuning.SOFTMAX_COST)


def affordable_plan(
    local: LocalModel,
    columns: Array,
    moving: Array | None,
    joins_classes: bool,
    budget: float,
    ceiling: float = 0.0,
) -> Plan | None:
    """The plan that samples as many rows as `budget` iterations pay for.

    If that is too few, it is the plan with the least sample, at a price of up to `ceiling`.
    `moving` marks the coefficients of `columns` that move, unless all do.
    """
    problem, n_outputs = local.problem, local.problem.shape[1]
    counts = [len(columns)] * n_outputs if moving is None else moving.sum(axis=0).tolist()
    n_variables = sum(counts)
    one_pass, most = pass_cost(problem), max(budget, ceiling)
    iteration = one_pass + tuning.ITERATION_COST + tuning.VARIABLE_COST * n_variables
    size, count = (n_variables, 1) if joins_classes else (max(counts), n_outputs)
    # Each iteration multiplies by the factors twice.
    if count * size**2 > min(tuning.LARGEST_FACTORS, iteration * (1 + most / 10)):
        return None
    fixed = sum(
        each**2 * (each * tuning.DENSE_PRODUCT_COST + tuning.FACTOR_ENTRY_COST) + tuning.FACTOR_COST
        for each in ([size] if joins_classes else counts)
    )
    if moving is not None:
        fixed = tuning.WALL_FACTORS * fixed + (count - 1) * tuning.WALL_COST
    fixed += problem.columns.part_cost(one_pass)
    if fixed > most * iteration:
        return None

    if local.is_null:
        size, by_row = len(columns), problem.columns.outer_product_cost(columns, None, 1, 1)
    elif joins_classes:
        by_row = problem.columns.outer_product_cost(columns, None, n_outputs, 1)
    else:
        by_row = problem.columns.outer_product_cost(columns, moving, 1, n_outputs)
    least = min(tuning.LEAST_SAMPLE * size, problem.n_rows)
    if fixed + least * by_row > most * iteration:
        return None
    affordable = max((budget * iteration - fixed) / by_row, least)
    sample_size = int(min(affordable, tuning.SAMPLE_BY_BUDGET * budget * size))
    # The diagonal and then each row's leverage take a product with the squared entries.
    squaring = problem.n_rows * problem.columns.entries_per_row * tuning.SQUARING_COST
    sampling = one_pass + 2 * (squaring + tuning.ITERATION_COST)
    if (problem.n_rows - sample_size) * by_row <= sampling:
        return Plan(columns, joins_classes, None, 1 + (fixed + problem.n_rows * by_row) / iteration)
    price = 1 + (fixed + sample_size * by_row + sampling) / iteration
    return Plan(columns, joins_classes, sample_size, price)


def diagonal_plan(problem: Problem) -> Plan:
    """The intercept, if there is one, is all the head."""
    return Plan(
        np.arange(len(problem.columns.source), problem.shape[0]), False, None, tuning.DIAGONAL_PRICE
    )
