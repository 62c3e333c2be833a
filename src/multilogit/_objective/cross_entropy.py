"""The cross-entropy of a block of rows, and its gradient."""

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._data.sums import totals
from multilogit._data.targets import Targets
from multilogit._model import is_redundant, to_outputs
from multilogit._tuning import SHORT_LOGARITHMS
from multilogit._typing import Array

# Logits further than this below the true class's are raised to it, unless masked. That changes
# nothing at the precision concerned, and keeps slow subnormal numbers out of the products.
_LOGIT_RANGE = {np.dtype(np.float32): 40.0, np.dtype(np.float64): 300.0}


def output_logits(block: Block, coefficients: Array) -> Array:
    """Outputs × rows, offsets included."""
    logits = block.logits(coefficients)
    if block.targets.offsets is not None:
        logits += to_outputs(block.targets.offsets.T)
    return logits


def _find_truth(targets: Targets, logits: Array) -> Array:
    """Where each row's own class lies in the memory of `logits`; for a single output, the sign
    that makes it the log-odds of the other class."""
    if not is_redundant(len(logits)):
        return 1 - 2 * targets.labels.astype(logits.dtype)
    steps = (logits.shape[1], 1) if logits.flags.c_contiguous else (1, len(logits))
    positions = targets.labels.astype(np.intp)
    positions *= steps[0]
    positions += np.arange(0, len(positions) * steps[1], steps[1])
    return positions


def _measure_from_truth(logits: Array, truth: Array) -> None:
    if is_redundant(len(logits)):
        logits -= logits.ravel(order="K")[truth]
    else:
        logits *= truth


def cross_entropy(
    targets: Targets, logits: Array, truth: Array | None = None
) -> tuple[float, Array]:
    """The weighted loss, and its derivatives by the outputs' `logits`, which it overwrites.

    Everything is relative to the true class, so a row that is nearly certain keeps all the
    digits of its small loss and its small derivatives.
    """
    limit, holds_truth = _LOGIT_RANGE[logits.dtype], is_redundant(len(logits))
    truth = _find_truth(targets, logits) if truth is None else truth
    _measure_from_truth(logits, truth)
    entries = logits.ravel(order="K")
    excess = None
    if np.maximum.reduce(entries) > limit:
        excess = np.maximum(logits.max(axis=0) - limit, 0)
        logits -= excess
    if (lowest := np.minimum.reduce(entries)) == -np.inf:
        np.maximum(entries, -limit, out=entries, where=entries > -np.inf)
    elif lowest < -limit:
        entries.clip(-limit, np.inf, out=entries)  # which is faster than `maximum`
    np.exp(entries, out=entries)
    # Where there is an excess, the true class's term is lost in the others' anyway.
    others = entries
    if holds_truth:
        entries[truth] = 0
        entries[truth] = -(others := totals(logits))
    normalizer = others + 1
    inverse = np.reciprocal(normalizer)
    if len(others) < SHORT_LOGARITHMS:
        losses = np.log1p(others)
    else:  # from the vectorized log and the rounding error of the sum
        losses = np.log(normalizer) + (others - (normalizer - 1)) * inverse
    if excess is not None:
        losses += excess
    if targets.weights is not None:
        losses *= targets.weights
        inverse *= targets.weights
    logits *= inverse if holds_truth else inverse * truth
    return float(np.add.reduce(losses, dtype=np.float64)), logits


def loss_and_gradient(shard: Shard, coefficients: Array) -> tuple[float, Array]:
    """One pass over a shard."""

    def of_block(block: Block) -> tuple[float, Array]:
        logits = output_logits(block, coefficients)
        if block.remembers and block.truth is None:
            block.truth = _find_truth(block.targets, logits)
        loss, residuals = cross_entropy(block.targets, logits, block.truth)
        if block.remembers:
            block.latest = coefficients, residuals
        return loss, block.column_sums(residuals)

    return total(map(of_block, shard.blocks(coefficients.dtype)))


def residuals_at(block: Block, coefficients: Array) -> Array:
    """By output: s·p, but s·(p − 1) for the true class, so a well-fitted row keeps its digits."""
    if block.latest is not None and block.latest[0] is coefficients:
        return block.latest[1]
    return cross_entropy(block.targets, output_logits(block, coefficients))[1]


def rival_rises(block: Block, step: Array) -> Array:
    """How far `step` raises each class that a row could have against its true one, by output."""
    moves = block.logits(step)
    _measure_from_truth(moves, _find_truth(block.targets, moves))
    if block.targets.offsets is not None:
        moves[np.isinf(to_outputs(block.targets.offsets.T))] = 0
    return moves


def curvatures(block: Block, coefficients: Array) -> Array:
    """s·p·(1 − p), outputs × rows."""
    sizes, weights = np.abs(residuals_at(block, coefficients)), block.targets.weights
    # Rounding can take a probability a little past 1.
    curvature = 1 + 4 * np.finfo(sizes.dtype).eps - (sizes if weights is None else sizes / weights)
    curvature *= sizes
    return np.maximum(curvature, 0, out=curvature) if weights is not None else curvature


def probability_roots(
    block: Block, coefficients: Array, rows: Array | slice, gain: Array | float
) -> Array:
    """p·√(s·gain), classes × the given rows."""
    targets = block.targets[rows]
    weights = np.float32(1) if targets.weights is None else targets.weights
    values = np.array(residuals_at(block, coefficients)[:, rows], order="C")
    values.reshape(-1)[_find_truth(targets, values)] += weights
    values *= np.sqrt(gain / weights)
    return values
