"""Passes that measure the cross-entropy's Hessian: its diagonal, its blocks, or all of it.

A precision in place of coefficients stands for one output whose curvature is each row's weight.
Where all the rows have the same probabilities, every part of the Hessian is a multiple of that.
"""

from collections.abc import Callable, Iterator

import numpy as np

from multilogit._data.block import Block, Squarer
from multilogit._data.products import Subsets, Weighted, batches, outer_products, separate_products
from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._model import is_redundant
from multilogit._objective.cross_entropy import curvatures, probability_roots
from multilogit._typing import Array

# Each row's chance of being sampled, given its curvature; both are outputs × rows.
type Chances = Callable[[Block, Array], Array]
# Coefficients, or the precision in which to take the rows' weights for their curvature.
type At = Array | np.dtype


def _curved(shard: Shard, at: At) -> Iterator[tuple[Block, Array]]:
    if isinstance(at, np.dtype):
        return ((b, b.targets.weights_or_ones.astype(at)[None]) for b in shard.blocks(at))
    return ((block, curvatures(block, at)) for block in shard.blocks(at.dtype))


def moments(shard: Shard, at: At, powers: tuple[int, ...]) -> tuple[Array, ...]:
    """Σ curvature · x to each of the `powers`, 1 or 2, as columns × outputs. 2 is the diagonal."""
    squared = Squarer()
    return total(
        tuple((squared(block) if power == 2 else block).column_sums(values) for power in powers)
        for block, values in _curved(shard, at)
    )


def class_blocks(
    shard: Shard, at: At, columns: Array, subsets: Subsets, chances: Chances | None
) -> tuple[Array, ...] | None:
    """The Hessian within each output, on its own subset of `columns`."""

    def sampled(block: Block, curvature: Array) -> Weighted:
        rows, gain = _draw(block, chances and chances(block, curvature))
        return block.part(rows, columns), np.sqrt(curvature[:, rows] * gain)

    parts = batches(sampled(*each) for each in _curved(shard, at))
    return total(separate_products(X, roots, subsets) for X, roots in parts)


def hessian(
    shard: Shard, coefficients: Array, columns: Array, chances: Chances | None
) -> Array | None:
    """The whole Hessian on the given columns, ordered by output and then by column."""
    n_outputs, width = coefficients.shape[1], len(columns)
    if not is_redundant(n_outputs):
        blocks = class_blocks(shard, coefficients, columns, [slice(None)], chances)
        return blocks and blocks[0]  # type: ignore[return-value]

    def sampled(block: Block) -> Weighted:
        of_rows = chances and chances(block, curvatures(block, coefficients)).sum(axis=0)[None]
        rows, gain = _draw(block, of_rows)
        return block.part(rows, columns), probability_roots(block, coefficients, rows, gain)

    parts = batches(map(sampled, shard.blocks(coefficients.dtype)))
    if (products := total(outer_products(*part) for part in parts)) is None:
        return None
    # Between classes the Hessian is −Σ s·pₖ·pₗ·xxᵀ. A row of such blocks sums to zero, which
    # gives the block on the diagonal without the cancellation in p − p².
    pairs, own = products.reshape(n_outputs, width, n_outputs, width), np.arange(n_outputs)
    pairs[own, :, own] = 0
    pairs[own, :, own] = -pairs.sum(axis=2)
    return np.negative(products, out=products)


def _draw(block: Block, chances: Array | None) -> tuple[Array | slice, Array | float]:
    """The rows drawn for any output, and their factors for each: 0, or one over the chance."""
    if chances is None:
        return slice(None), 1.0
    rows = (chances.max(axis=0) > block.draws).nonzero()[0]
    chances = np.minimum(chances[:, rows], 1)
    return rows, (chances > block.draws[rows]) / np.maximum(chances, np.finfo(chances.dtype).tiny)
