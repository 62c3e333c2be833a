"""The cross-entropy of a block of rows, and its gradient."""

import numpy as np

from multilogit._data.block import Block
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._data.targets import Targets
from multilogit._model import of_outputs, to_classes
from multilogit._typing import Array

# Logits further than this below the true class's are raised to it. That changes nothing at
# the precision concerned, and keeps slow subnormal numbers out of the products.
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


def cross_entropy(targets: Targets, logits: Array) -> tuple[float, Array]:
    """The weighted loss, and its derivatives by the logits, which it overwrites.

    Everything is relative to the true class, so a row that is nearly certain keeps all the
    digits of its small loss and its small derivatives.
    """
    limit = _LOGIT_RANGE[logits.dtype]
    entries, true = logits.ravel(order="K"), _true_entries(targets, logits)
    logits -= entries[true]
    excess: Array | float = 0.0
    if entries.max() > limit:
        excess = np.maximum(logits.max(axis=0) - limit, 0)
        logits -= excess
    if entries.min() < -limit:
        np.maximum(entries, -limit, out=entries)
    np.exp(entries, out=entries)
    entries[true] = 0
    # Where there is an excess, the true class's term is lost in the others' anyway.
    others = np.ones(len(logits), logits.dtype) @ logits
    entries[true] = -others
    normalizer = others + 1
    inverse = 1 / normalizer
    # log1p(others), from the vectorized log and the rounding error of the sum.
    losses = np.log(normalizer) + (others - (normalizer - 1)) * inverse + excess
    if targets.weights is not None:
        losses *= targets.weights
        inverse *= targets.weights
    logits *= inverse
    return float(losses.sum(dtype=np.float64)), logits


def loss_and_gradient(shard: Shard, coefficients: Array) -> tuple[float, Array]:
    """One pass over a shard."""

    def of_block(block: Block) -> tuple[float, Array]:
        loss, residuals = cross_entropy(block.targets, class_logits(block, coefficients))
        return loss, block.column_sums(of_outputs(residuals))

    return total(map(of_block, shard.blocks(coefficients.dtype)))


def probabilities(block: Block, coefficients: Array) -> tuple[Array, Array]:
    """Each class's probability p, and each output's curvature s·p·(1 − p), both by row."""
    unweighted = Targets(block.targets.labels)
    _, residuals = cross_entropy(unweighted, class_logits(block, coefficients))
    # A residual is p or p − 1, whichever keeps its digits when the row is fitted well.
    size = of_outputs(np.abs(residuals, out=residuals))
    curvature = 1 + np.finfo(size.dtype).eps * 4 - size
    curvature *= size
    if block.targets.weights is not None:
        curvature *= block.targets.weights
    entries, true = residuals.ravel(order="K"), _true_entries(block.targets, residuals)
    entries[true] = np.abs(1 - entries[true])
    return residuals, curvature
