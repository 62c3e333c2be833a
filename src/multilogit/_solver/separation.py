"""Whether F falls for ever along some direction, so that no finite optimum exists.

The solver only suggests directions. All the rows must confirm one before it counts.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._model import to_classes
from multilogit._objective.cross_entropy import residuals_at
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# On an exponential tail, Newton's step stays about one logit long however far it has gone, while
# all else comes to rest. So a step this long is running away, and this part of it is noise.
_RUNAWAY = 0.3
_NOISE = 0.02


def can_separate(local: LocalModel) -> bool:
    """Only unpenalized features can, or with masked classes the intercepts."""
    problem = local.problem
    is_absent = problem.penalty.is_absent
    return bool(
        (is_absent if problem.has_offsets else is_absent[: len(problem.columns.source)]).any()
    )


def separating_columns(local: LocalModel, steps: Iterable[Array]) -> Array | None:
    """The columns of a runaway direction, the fastest first, if there is one.

    It is sought in each coefficient's own Newton step, and then in the given `steps`.
    """
    problem, W = local.problem, local.point.coefficients
    reach = problem.columns.reach[:, None]
    for number, step in enumerate([-local.slope / local.diagonal, *steps]):
        step = problem.penalty.endless(step)
        moves = np.abs(step) * reach
        # Steps that were found one by one hold only where they stand out.
        step = step * (moves > (_NOISE / len(step) if number else _RUNAWAY))
        if moves.sum(axis=0).max() < _RUNAWAY or not step.any():
            continue
        n_against, runaway_gain, gain = problem.rows.sum(_verdicts, W, step.astype(W.dtype))
        if not n_against and runaway_gain > abs(gain) / 2:
            speeds = np.ptp(to_classes(step, axis=1), axis=1) * reach[:, 0]
            return np.argsort(-speeds)[: np.count_nonzero(speeds > _RUNAWAY * speeds.max())]
    return None


def _verdicts(shard: Shard, coefficients: Array, step: Array) -> tuple[int, float, float]:
    """The margins that `step` narrows; and its gain from those that run away, and from all."""

    def of_block(block: Block) -> tuple[int, float, float]:
        rows, labels = np.arange(len(block.targets)), block.targets.labels
        moves = to_classes(block.logits(step))
        rises = moves - moves[labels, rows]  # of each rival class, against the true one
        if block.targets.offsets is not None:
            rises[np.isinf(block.targets.offsets.T)] = 0
        # Noise is judged row by row, or one huge value would make all the other rows look still.
        sizes = replace(block, matrix=abs(block.matrix)).logits(np.abs(step)).max(axis=0)
        gains = -rises * residuals_at(block, coefficients)
        n_against = np.count_nonzero(rises > _NOISE * np.minimum(sizes, 1))
        return int(n_against), float(gains[rises < -_RUNAWAY].sum()), float(gains.sum())

    return total(map(of_block, shard.blocks(coefficients.dtype)))
