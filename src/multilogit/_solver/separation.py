"""Whether F falls for ever along some direction, so that no finite optimum exists.

The solver only suggests directions. All the rows must confirm one before it counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._model import to_classes, to_outputs
from multilogit._objective.cross_entropy import residuals_at, rival_rises
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# On an exponential tail, Newton's step stays about one logit long however far it has gone, while
# all else comes to rest. So a margin that moves this far is running away.
_RUNAWAY = 0.3
# A margin is not taken to narrow by less than this part of its row's step: the first figure for
# a proof, and the second for a suspicion. A far outlier is suspected until its tail ends.
_PROOF_NOISE = 1e-6
_SUSPICION_NOISE = 0.02
# A suspicion overlooks narrowing margins that have this part of the runaways' loss, since they are
# far out on tails of their own. It is proof once the runaways have the second part of F left.
_OVERLOOKED = 0.1
_EXHAUSTED = 1e-17
# Margins that each narrow too little to count may still take back this part of the runaways' gain.
_OPPOSED = 1e-4
# A sum of gains under this part of F is rounding error.
_ROUNDING = 1e-13
# In a column that reaches this far, the noise in a step can pass for a move.
_HUGE_REACH = 1e4


@dataclass(frozen=True)
class Separation:
    columns: Array  # those that run away, the fastest first
    is_proven: bool


def can_separate(local: LocalModel) -> bool:
    """Only unpenalized features can, or with masked classes the intercepts."""
    problem = local.problem
    is_absent = problem.penalty.is_absent
    return bool(
        (is_absent if problem.has_offsets else is_absent[: len(problem.columns.source)]).any()
    )


def find_separation(local: LocalModel, steps: Sequence[Array]) -> Separation | None:
    """Look for a runaway in each coefficient's own Newton step, and then in the given `steps`."""
    problem, W, value = local.problem, local.point.coefficients, local.point.value
    reach, found = problem.columns.reach[:, None], None
    for step, least in _candidates(local, steps):
        # What all the classes share moves nothing, and would make the rest look like noise.
        by_class = to_classes(problem.penalty.endless(step), axis=1)
        step = to_outputs(by_class - np.median(by_class, axis=1, keepdims=True), axis=1)
        moves = np.abs(step) * reach
        step = step * (moves > least)
        if moves.sum(axis=0).max() < _RUNAWAY or not step.any():
            continue
        n_narrowed, obstacles, runaway, gain = problem.rows.sum(_verdicts, W, step.astype(W.dtype))
        if runaway > max((abs(gain) - _ROUNDING * value) / 2, obstacles / _OVERLOOKED):
            speeds = np.ptp(to_classes(step, axis=1), axis=1) * reach[:, 0]
            columns = np.argsort(-speeds)[: np.count_nonzero(speeds > _RUNAWAY * speeds.max())]
            is_unopposed = not n_narrowed and gain > (1 - _OPPOSED) * runaway
            found = Separation(columns, is_unopposed or runaway < _EXHAUSTED * value)
            if found.is_proven:
                break
    return found


def _candidates(local: LocalModel, steps: Sequence[Array]) -> Iterator[tuple[Array, float]]:
    """Directions to try, each with the least move of a logit that is not noise in it."""
    # Steps that were found one by one hold only where they stand out.
    yield -local.slope / local.diagonal, _RUNAWAY
    usual = _SUSPICION_NOISE / len(local.slope)
    yield from ((step, usual) for step in steps)
    # A huge value can run away on tiny moves that cancel in the other rows, or make noise look
    # like a move.
    yield steps[0], _PROOF_NOISE
    if (is_huge := local.problem.columns.reach > _HUGE_REACH).any():
        yield steps[0] * ~is_huge[:, None], usual


def _verdicts(shard: Shard, coefficients: Array, step: Array) -> tuple[int, float, float, float]:
    """How many margins `step` narrows, and the loss in those that it clearly does; then its gain
    from the margins that run away, and from all."""

    def of_block(block: Block) -> tuple[int, float, float, float]:
        rises = rival_rises(block, step)
        # Noise is judged row by row, or one huge value would make all the other rows look still.
        sizes = block.absolute().logits(np.abs(step)).max(axis=0)
        sizes, losses = np.minimum(sizes, 1), np.abs(residuals_at(block, coefficients))
        gains = -rises * losses
        return (
            int(np.count_nonzero(rises > _PROOF_NOISE * sizes)),
            float((losses * np.maximum(rises, 1))[rises > _SUSPICION_NOISE * sizes].sum()),
            float(gains[rises < -_RUNAWAY].sum()),
            float(gains.sum()),
        )

    return total(map(of_block, shard.blocks(coefficients.dtype)))
