"""The filling of a sandwich covariance: Σ ggᵀ over the gradients g of independent units."""

from collections import defaultdict

import numpy as np

from multilogit._data.rows import Rows, add
from multilogit._data.shard import Shard
from multilogit._inference.pieces import block_pieces
from multilogit._objective.cross_entropy import residuals_at
from multilogit._typing import Array


def score_products(rows: Rows, coefficients: Array, *, weights_are_counts: bool) -> Array:
    """Ordered as the Hessian is. The rows of each cluster, if any, must be consecutive.

    A unit is a cluster, or else a row, or each of a row's copies if `weights_are_counts`.
    """
    products, fragments = rows.sum(_of_shard, coefficients, weights_are_counts)
    sums: dict[int, Array] = defaultdict(lambda: np.zeros(coefficients.size))
    for cluster, score in fragments:
        sums[cluster] += score
    scores = np.reshape(list(sums.values()), (-1, coefficients.size))
    return add(products, scores.T @ scores)


def _of_shard(
    shard: Shard, coefficients: Array, weights_are_counts: bool
) -> tuple[Array | None, list[tuple[int, Array]]]:
    """The products of whole units, and the scores of clusters that may go on in another piece."""
    products, fragments = None, []
    for block in shard.blocks(coefficients.dtype):
        clusters = block.targets.clusters
        residuals = residuals_at(block, coefficients)
        if weights_are_counts and clusters is None:
            residuals = residuals / np.sqrt(block.targets.weights_or_ones)
        for rows, X in block_pieces(block, len(residuals)):
            scores = np.multiply(residuals[:, None, rows], X.T, order="C").reshape(-1, len(X))
            if clusters is not None:
                present, starts = np.unique(clusters[rows], return_index=True)
                scores = np.add.reduceat(scores, starts, axis=1)
                fragments += [(present[i], scores[:, i].copy()) for i in {0, len(present) - 1}]
                scores = scores[:, 1:-1]
            products = add(products, scores @ scores.T)
    return products, fragments
