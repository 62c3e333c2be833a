"""Choose how much of the Hessian to measure, from what each choice would cost.

Costs are modelled, in nanoseconds of one core, and never timed: a fit must not depend on how
busy the machine is. Only their ratios matter.
"""

from dataclasses import dataclass

from multilogit._objective.problem import Problem

_DENSE_PRODUCT = 0.03  # one multiplication in a float32 matrix product
_SPARSE_PRODUCT = 0.2
_SOFTMAX = 3.0  # for each logit
_SCIPY = 80.0  # for each variable; doubled, because only one core can do it
_ITERATION = 300_000.0  # Python's share of an iteration
_FACTOR = 60_000.0  # Python's share of one factorization
_LARGEST_FACTORS = 2**26  # entries


@dataclass
class Plan:
    """The `width` most curved columns get matrix factors, and the others a diagonal."""

    width: int
    # One factor for all the classes together, or one for each.
    joins_classes: bool
    # Rows to sample for each factor, or None for all of them.
    sample_size: int | None
    # What it costs to build, in iterations.
    price: float


def pass_cost(problem: Problem) -> float:
    n_outputs, columns = problem.shape[1], problem.columns
    product = _SPARSE_PRODUCT if columns.is_sparse else _DENSE_PRODUCT
    by_row = 2 * product * columns.entries_per_row * (n_outputs + 6) + _SOFTMAX * (n_outputs + 5)
    return problem.n_rows * by_row


def optimizer_share(problem: Problem, n_variables: int) -> float:
    """SciPy's own work in an iteration, relative to ours."""
    return _SCIPY * n_variables / (pass_cost(problem) + _ITERATION)


def affordable_plan(
    problem: Problem, width: int, joins_classes: bool, budget: float
) -> Plan | None:
    """The plan of this shape that samples as many rows as `budget` iterations pay for."""
    n_rows, n_outputs = problem.n_rows, problem.shape[1]
    one_pass = pass_cost(problem)
    iteration = one_pass + _ITERATION + _SCIPY * width * n_outputs
    size, count = (width * n_outputs, 1) if joins_classes else (width, n_outputs)
    if count * size**2 > min(_LARGEST_FACTORS, iteration * (1 + budget / 10)):
        return None
    factoring = count * (size**3 * _DENSE_PRODUCT + size**2 * 10 + _FACTOR)
    by_row = count * size * (size * _DENSE_PRODUCT / 2 + 1.5)
    affordable = (budget * iteration - factoring) / by_row
    if affordable < min(3 * size, n_rows):
        return None
    sample_size = int(min(affordable, 6 * budget * size))
    # Sampling takes two more passes, to find each row's leverage.
    sampling = 2 * one_pass + _ITERATION
    if (n_rows - sample_size) * by_row <= sampling:
        return Plan(width, joins_classes, None, 1 + (factoring + n_rows * by_row) / iteration)
    price = 1 + (factoring + sample_size * by_row + sampling) / iteration
    return Plan(width, joins_classes, sample_size, price)
