"""Passes that measure the cross-entropy's Hessian: its diagonal, its blocks, or all of it.

Where `rates` are given, a row is sampled for a class with probability `curvature × (x² @ rates)`,
capped at 1. With rates inverse to the Hessian's diagonal that is the row's leverage, so outliers
and the few rows of a rare column are always taken.
"""

from collections.abc import Iterator

import numpy as np

from multilogit._data.block import Block, Squarer
from multilogit._data.rows import total
from multilogit._data.shard import Shard, even_slices
from multilogit._objective.cross_entropy import class_logits, cross_entropy, probabilities
from multilogit._typing import Array

_BATCH_ENTRIES = 2**22
_CACHED_ENTRIES = 2**18


def diagonal(shard: Shard, coefficients: Array) -> tuple[Array, Array]:
    """Σ curvature · x² and Σ curvature · x, each columns × outputs."""
    squared = Squarer()

    def of_block(block: Block) -> tuple[Array, Array]:
        _, curvature = probabilities(block, coefficients)
        return squared(block).column_sums(curvature), block.column_sums(curvature)

    return total(map(of_block, shard.blocks(coefficients.dtype)))


def class_blocks(
    shard: Shard, coefficients: Array, columns: Array, rates: Array | None
) -> Array | None:
    """The Hessian within each output, on the given columns; outputs × columns × columns."""
    if not shard.pieces:
        return None
    blocks = np.zeros((coefficients.shape[1], len(columns), len(columns)), coefficients.dtype)
    for X, weights in _batches(_sample(shard, coefficients, columns, rates, by_class=True)):
        for hessian, class_weights in zip(blocks, weights, strict=True):
            rows = np.flatnonzero(class_weights > 0)
            scaled = X[rows]
            scaled *= np.sqrt(class_weights[rows])[:, None]
            hessian += scaled.T @ scaled
    return blocks


def hessian(shard: Shard, coefficients: Array, columns: Array, rates: Array | None) -> Array | None:
    """The whole Hessian on the given columns, ordered by output and then by column."""
    n_outputs, width = coefficients.shape[1], len(columns)
    if n_outputs == 1 or not shard.pieces:
        blocks = class_blocks(shard, coefficients, columns, rates)
        return None if blocks is None else blocks[0]
    products = _outer_products(_sample(shard, coefficients, columns, rates, by_class=False))
    if products is None:
        return np.zeros((n_outputs * width,) * 2, coefficients.dtype)
    # Between classes the Hessian is −Σ s·pₖ·pₗ·xxᵀ. A row of such blocks sums to zero, which
    # gives the block on the diagonal without the cancellation in p − p².
    pairs, own = products.reshape(n_outputs, width, n_outputs, width), np.arange(n_outputs)
    pairs[own, :, own] = 0
    pairs[own, :, own] = -pairs.sum(axis=2)
    return np.negative(products, out=products)


def score_products(shard: Shard, coefficients: Array) -> Array | None:
    """Σ s·ggᵀ over the rows' own gradients g, ordered as the Hessian is."""

    def of_block(block: Block) -> tuple[Array, Array]:
        residuals = cross_entropy(block.targets, class_logits(block, coefficients))[1]
        roots = (
            residuals
            if block.targets.weights is None
            else residuals / np.sqrt(block.targets.weights)
        )
        X = block.dense_columns(slice(None), np.arange(len(coefficients)))
        return X, roots[-coefficients.shape[1] :]

    return _outer_products(map(of_block, shard.blocks(coefficients.dtype)))


def gram(shard: Shard) -> Array | None:
    """XᵀX, in float64."""
    products = (block.matrix.T @ block.matrix for block in shard.blocks(np.float64))
    return total(each if isinstance(each, np.ndarray) else each.toarray() for each in products)


def _outer_products(samples: Iterator[tuple[Array, Array]]) -> Array | None:
    """Σ (r ⊗ x)(r ⊗ x)ᵀ over dense rows x, each with a vector r over the outputs."""

    def of_rows(X: Array, roots: Array) -> Array:
        scaled = np.multiply(roots[:, None], np.ascontiguousarray(X.T), order="C")
        scaled = scaled.reshape(-1, len(X))
        return scaled @ scaled.T

    return total(
        of_rows(X[rows], roots[:, rows])
        for X, roots in _batches(samples)
        for rows in even_slices(
            len(X), -(-len(X) // max(_CACHED_ENTRIES // (len(roots) * X.shape[1]), 512))
        )
    )


def _sample(
    shard: Shard, coefficients: Array, columns: Array, rates: Array | None, *, by_class: bool
) -> Iterator[tuple[Array, Array]]:
    """Sampled dense rows, reweighted: with curvatures if `by_class`, else with p·√weight."""
    squared = Squarer()
    for block in shard.blocks(coefficients.dtype):
        probability, curvature = probabilities(block, coefficients)
        rows: Array | slice = slice(None)
        gain: Array | float = 1.0
        if rates is not None:
            chance = squared(block).logits(rates)
            chance *= curvature
            chance = chance if by_class else chance.sum(axis=0, keepdims=True)
            draws: Array = np.random.default_rng(block.seed).random(
                len(block.targets.labels), np.float32
            )
            rows = np.flatnonzero(chance.max(axis=0) > draws)
            chance = np.minimum(chance[:, rows], 1)
            gain = (chance > draws[rows]) / np.maximum(chance, 1e-30)
        if by_class:
            values = curvature[:, rows] * gain
        elif rates is None and block.targets.weights is None:
            values = probability
        else:
            weights = gain if block.targets.weights is None else gain * block.targets.weights[rows]
            values = probability[:, rows] * np.sqrt(weights, dtype=probability.dtype)
        yield block.dense_columns(rows, columns), values


def _batches(samples: Iterator[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    """Join small samples, so that the products that follow are large enough to be fast."""
    batch, entries = [], 0
    for X, values in samples:
        batch.append((X, values))
        entries += X.size + values.size
        if entries >= min(_BATCH_ENTRIES, 16 * X.shape[1] ** 2):
            yield _joined(batch)
            batch, entries = [], 0
    if entries:
        yield _joined(batch)


def _joined(batch: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    if len(batch) == 1:
        return batch[0]
    return np.vstack([X for X, _ in batch]), np.hstack([values for _, values in batch])
