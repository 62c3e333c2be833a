"""Easier problems whose solutions are a good start for a heavy-tailed one.

Far outliers put corners in F, and L-BFGS needs many short steps to get round them. Rehearsals
only supply a start, so they can't make a fit wrong.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._data.sums import totals
from multilogit._objective.problem import Problem
from multilogit._solver.costs import Plan
from multilogit._solver.local import LocalModel
from multilogit._solver.solution import Rehearsal
from multilogit._solver.wild_cells import without_wild_cells
from multilogit._typing import Array


def rehearsals(
    start: LocalModel, plan: Plan, first_step: float, distance: float
) -> Iterator[Rehearsal]:
    """What to solve first, in order, given how the first round went."""
    problem = start.problem
    if not problem.rows.can_copy:
        return
    if tamed := without_wild_cells(start):
        yield tamed
        return
    is_far = distance >= tuning.REHEARSAL_DISTANCE and start.dtype == np.float32
    if not is_far or problem.penalty.is_absent[:-1].any():
        return
    if problem.columns.has_uneven_rows:
        if not plan.joins_classes:
            yield from _shortened(problem)
    elif plan.joins_classes and first_step < tuning.OVERSHOOT:  # even Newton's step overshoots
        yield from _sampled(problem)


def _shortened(problem: Problem) -> Iterator[Rehearsal]:
    """Scaling a long row down rounds its corner off. Each stage lets the rows be longer."""
    if problem.columns.reach.max() < tuning.LONG_ROW / 3:  # the lengths aren't worth a pass
        return
    counts = problem.rows.sum(_count_lengths).cumsum()
    median, longest = 2.0 ** np.searchsorted(counts, [counts[-1] / 2, counts[-1]])
    if longest < tuning.LONG_ROW * median:
        return
    for length in np.geomspace(median, longest, tuning.SHORTENED_STAGES + 1)[:-1]:
        rows = problem.rows.in_columns(replace(problem.columns, longest_row=length))
        yield Rehearsal(
            replace(problem, rows=rows), tuning.SHORTENED_TOL, tuning.SHORTENED_ITERATIONS
        )


def _count_lengths(shard: Shard) -> Array:
    """How many rows have a length near each power of two, from 1 up."""
    lengths = (np.sqrt((block.matrix**2).sum(axis=1)) for block in shard.blocks(np.float32))
    powers = (np.log2(np.maximum(each, 1)).round().astype(np.intp) for each in lengths)
    return total(np.bincount(each, minlength=64) for each in powers)


def _sampled(problem: Problem) -> Iterator[Rehearsal]:
    """A sample that keeps the outliers has the same corners, at a fraction of the cost a step."""
    size = max(
        tuning.SAMPLED_ROWS, tuning.SAMPLED_BY_COEFFICIENT * problem.shape[0] * problem.shape[1]
    )
    if size > tuning.SAMPLED_SHARE * problem.n_rows:
        return
    magnitudes = np.maximum(problem.rows.sum(_magnitudes), 1e-20)
    by_column = (tuning.SAMPLED_OUTLIERS * size / problem.shape[0] / magnitudes).astype(np.float32)
    by_class = (
        (1 - tuning.SAMPLED_OUTLIERS) * size / len(problem.class_weights) / problem.class_weights
    )

    def chances(block: Block) -> Array:
        unweighted = np.abs(block.matrix) @ by_column + by_class[block.targets.labels]
        return unweighted if block.targets.weights is None else unweighted * block.targets.weights

    rows = problem.rows.sample(chances, len(by_class)).in_columns(problem.columns)
    yield Rehearsal(
        replace(problem, rows=rows, n_rows=size), tuning.SAMPLED_TOL, tuning.SAMPLED_ITERATIONS
    )


def _magnitudes(shard: Shard) -> Array:
    return total(
        totals(np.abs(block.matrix))
        if block.targets.weights is None
        else block.targets.weights @ np.abs(block.matrix)
        for block in shard.blocks(np.float32)
    )
