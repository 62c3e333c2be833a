"""The cross-entropy of a block of rows, and its gradient."""

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._data.sums import totals
from multilogit._data.targets import Targets
from multilogit._model import of_outputs, to_classes
from multilogit._tuning import SHORT_LOGARITHMS
from multilogit._typing import Array

# Logits further than this below the true class's are raised to it, unless masked. That changes
# nothing at the precision concerned, and keeps slow subnormal numbers out of the products.
_LOGIT_RANGE = {np.dtype(np.float32): 40.0, np.dtype(np.float64): 300.0}


def class_logits(block: Block, coefficients: Array) -> Array:
    """The logits of every class, classes × rows."""
    logits = to_classes(block.logits(coefficients))
    if block.targets.offsets is not None:
        logits += block.targets.offsets.T
    return logits


def _true_entries(targets: Targets, logits: Array) -> Array:
    """Where each row's own class lies in the memory of `logits`."""
    steps = (logits.shape[1], 1) if logits.flags.c_contiguous else (1, len(logits))
    positions = targets.labels.astype(np.intp)
    positions *= steps[0]
    positions += np.arange(0, len(positions) * steps[1], steps[1])
    return positions


def cross_entropy(
    targets: Targets, logits: Array, true: Array | None = None
) -> tuple[float, Array]:
    """The weighted loss, and its derivatives by the logits, which it overwrites.

    Everything is relative to the true class, so a row that is nearly certain keeps all the
    digits of its small loss and its small derivatives. `true` are the true entries, if known.
    """
    limit = _LOGIT_RANGE[logits.dtype]
    entries = logits.ravel(order="K")
    true = _true_entries(targets, logits) if true is None else true
    logits -= entries[true]
    excess = None
    if np.maximum.reduce(entries) > limit:
        excess = np.maximum(logits.max(axis=0) - limit, 0)
        logits -= excess
    if (lowest := np.minimum.reduce(entries)) == -np.inf:
        np.maximum(entries, -limit, out=entries, where=entries > -np.inf)
    elif lowest < -limit:
        entries.clip(-limit, np.inf, out=entries)  # which is faster than `maximum`
    np.exp(entries, out=entries)
    entries[true] = 0
    # Where there is an excess, the true class's term is lost in the others' anyway.
    others = totals(logits)
    entries[true] = -others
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
    logits *= inverse
    return float(np.add.reduce(losses, dtype=np.float64)), logits


def loss_and_gradient(shard: Shard, coefficients: Array) -> tuple[float, Array]:
    """One pass over a shard."""

    def of_block(block: Block) -> tuple[float, Array]:
        logits = class_logits(block, coefficients)
        if block.remembers and block.true_entries is None:
            block.true_entries = _true_entries(block.targets, logits)
        loss, residuals = cross_entropy(block.targets, logits, block.true_entries)
        if block.remembers:
            block.latest = coefficients, residuals
        return loss, block.column_sums(of_outputs(residuals))

    return total(map(of_block, shard.blocks(coefficients.dtype)))


def residuals_at(block: Block, coefficients: Array) -> Array:
    """s·p, but s·(p − 1) for the true class, so that a well-fitted row keeps its digits."""
    if block.latest is not None and block.latest[0] is coefficients:
        return block.latest[1]
    return cross_entropy(block.targets, class_logits(block, coefficients))[1]


def rival_rises(block: Block, step: Array) -> Array:
    """How far `step` raises each class that a row could have against its true one."""
    moves = to_classes(block.logits(step))
    moves -= moves.ravel(order="K")[_true_entries(block.targets, moves)]
    if block.targets.offsets is not None:
        moves[np.isinf(block.targets.offsets.T)] = 0
    return moves


def curvatures(block: Block, coefficients: Array) -> Array:
    """s·p·(1 − p), outputs × rows."""
    sizes, weights = np.abs(of_outputs(residuals_at(block, coefficients))), block.targets.weights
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
    values.reshape(-1)[_true_entries(targets, values)] += weights
    values *= np.sqrt(gain / weights)
    return values
