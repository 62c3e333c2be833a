"""A start for a tall, heavy-tailed table, from a fit on a weighted sample of its rows.

Far outliers put corners in F, and L-BFGS needs many short steps to get round them. A sample that
keeps the outliers has the same corners, at a fraction of the cost of a step.
"""

from dataclasses import replace

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._objective.problem import Problem
from multilogit._typing import Array


def sampled_problem(problem: Problem) -> Problem | None:
    """An unbiased small version of `problem`, if one would be much cheaper."""
    size = max(3_000, 25 * problem.shape[0] * problem.shape[1])
    if problem.n_rows < 8 * size or problem.columns.is_sparse or problem.is_unpenalized[:-1].any():
        return None
    # Most of the sample goes to rows with unusually large values, and the rest evenly to classes.
    magnitudes = np.maximum(problem.rows.sum(_magnitudes), 1e-20)
    by_column = (0.7 * size / problem.shape[0] / magnitudes).astype(np.float32)
    by_class = 0.3 * size / len(problem.class_weights) / problem.class_weights

    def chances(block: Block) -> Array:
        unweighted = np.abs(block.matrix) @ by_column + by_class[block.labels]
        return unweighted if block.weights is None else unweighted * block.weights

    rows = problem.rows.sample(chances, len(by_class))
    return (
        None
        if rows is None
        else replace(problem, rows=rows.in_columns(problem.columns), n_rows=size)
    )


def _magnitudes(shard: Shard) -> Array:
    return total(
        np.ones(len(block.labels), np.float32) @ np.abs(block.matrix)
        if block.weights is None
        else block.weights @ np.abs(block.matrix)
        for block in shard.blocks(np.float32)
    )
