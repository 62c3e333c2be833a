"""A rehearsal for a few cells that outweigh all the rest of their column, such as 999999999.

Such a cell forbids any class a larger coefficient than its own row's, and does little else. L-BFGS
would creep up to that corner, so the rehearsal drops the cell and states the corner as bounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._model import output_bounds, to_classes, to_outputs
from multilogit._objective.penalties import Bounded, Lasso, Ridge
from multilogit._objective.problem import Problem
from multilogit._solver.local import LocalModel
from multilogit._solver.solution import Rehearsal
from multilogit._typing import Array

# A class that the other rows leave alone is treated as if they pulled this part of their most.
_LEAST_PULL = 1e-6
# Coefficients that differ by this part stay in order through rounding.
_LEAST_GAP = 1e-14


@dataclass(frozen=True)
class _WildColumn:
    number: int
    # The whole rows of its wild cells, and their labels.
    rows: Array
    labels: Array
    # The largest of the other magnitudes, and their sum.
    reach: float
    bulk: float

    @property
    def sign(self) -> float:
        return np.sign(self.rows[0, self.number])


def without_wild_cells(null: LocalModel) -> Rehearsal | None:
    problem, penalty = null.problem, null.problem.penalty
    if type(penalty) not in (Ridge, Lasso) or not (wild := list(_wild_columns(null))):
        return None
    reach = problem.columns.reach.copy()
    lower, upper = np.full((2, len(problem.class_weights), len(reach)), [[[-np.inf]], [[np.inf]]])
    for column in wild:
        reach[column.number] = column.reach
        (upper if column.sign > 0 else lower)[:, column.number] = 0
        lower[column.labels, column.number] = upper[column.labels, column.number] = 0
    lower, upper = (each.T.copy() for each in output_bounds(lower, upper))
    limit = np.where(reach < problem.columns.reach, 2 * reach, np.inf)
    columns = replace(problem.columns, reach=reach, limit=limit)
    bounded = Bounded(
        l1=penalty.l1, l2=penalty.l2, n_outputs=penalty.n_outputs, lower=lower, upper=upper
    )
    tame = replace(problem, rows=problem.rows.in_columns(columns), columns=columns, penalty=bounded)
    finish = partial(_backed_off, tame, wild)
    return Rehearsal(tame, tuning.WILD_TOL, tuning.WILD_ITERATIONS, finish)


def _wild_columns(null: LocalModel) -> Iterator[_WildColumn]:
    problem, columns = null.problem, null.problem.columns
    reach = columns.reach[: len(columns.source)]
    is_large = reach > tuning.WILD_REACH * columns.penalty_scale
    if not is_large.any():
        return
    squares = null.of_data[: len(reach), 0] / null.null_curvatures[0]
    suspects = (is_large & (squares < tuning.WILD_CELLS * reach**2)).nonzero()[0]
    if not len(suspects):
        return
    limits = reach[suspects] / tuning.WILD_RANGE
    bulk, counts = problem.rows.sum(_bulk, null.dtype, suspects, limits)
    is_wild = (bulk > 0) & (bulk < reach[suspects]) & (counts <= tuning.WILD_CELLS)
    if not is_wild.any():
        return
    suspects, limits, bulk = suspects[is_wild], limits[is_wild], bulk[is_wild]
    parts = zip(*problem.rows.sum(_wild_rows, null.dtype, suspects, limits), strict=True)
    rows, labels, reaches = map(np.concatenate, parts)
    cells = np.abs(rows[:, suspects]) > limits
    if columns.has_uneven_rows:
        sizes = np.abs(rows[:, : len(reach)]) / columns.penalty_scale
        is_large = tuning.WILD_RANGE * sizes > sizes.max(axis=1, keepdims=True)
        if is_large.sum() > len(rows):  # a long document, and no stray cell
            return
    # A row with two wild cells bounds only their sum, and so do cells of both signs.
    for number, own, rest, size in zip(suspects, cells.T, reaches.max(axis=0), bulk, strict=True):
        if cells[own].sum() == own.sum() == abs(np.sign(rows[own, number]).sum()):
            yield _WildColumn(number, rows[own].astype(float), labels[own], rest, size)


def _bulk(shard: Shard, dtype: np.dtype, columns: Array, limits: Array) -> tuple[Array, Array]:
    """For each column, the sum of the magnitudes within its limit, and how many are beyond it."""
    sizes = (np.abs(block.dense_columns(slice(None), columns)) for block in shard.blocks(dtype))
    return total(((x * (x <= limits)).sum(axis=0), (x > limits).sum(axis=0)) for x in sizes)


def _wild_rows(shard: Shard, dtype: np.dtype, columns: Array, limits: Array) -> list[tuple]:
    """For each block, the rows beyond any limit, their labels, and how far the rest reaches."""
    found = []
    for block in shard.blocks(dtype):
        sizes = np.abs(block.dense_columns(slice(None), columns))
        rows = (sizes > limits).any(axis=1).nonzero()[0]
        whole = block.dense_columns(rows, np.arange(block.matrix.shape[1]))
        reach = (sizes * (sizes <= limits)).max(axis=0, keepdims=True)
        found.append((whole, block.targets.labels[rows], reach))
    return found


def _backed_off(tame: Problem, wild: list[_WildColumn], coefficients: Array) -> Array:
    """Move each class off its bound, until the wild cell's pull just answers the other rows'."""
    pulls = np.abs(tame.evaluate(coefficients).gradient)
    by_class = to_classes(coefficients.astype(np.float64), axis=1)
    for column in wild:
        own = column.sign * by_class[column.number]
        pull = np.maximum(pulls[column.number], _LEAST_PULL * column.bulk)
        is_rival = ~np.isin(np.arange(len(own)), column.labels)
        for row, label in zip(column.rows, column.labels, strict=True):
            size = abs(row[column.number])
            logits = np.delete(row, column.number) @ np.delete(by_class, column.number, axis=0)
            gaps = (np.log(size / pull) + logits - logits[label]) / size
            gaps = np.maximum(gaps, _LEAST_GAP * np.abs(own).max())
            np.minimum(own, own[label] - gaps, out=own, where=is_rival)
        by_class[column.number] = column.sign * own
    return to_outputs(by_class, axis=1)
