"""Which terms have a slope, and which change from one value to another."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from multilogit._data.table import LocalTable
from multilogit._inference.estimate import Estimate
from multilogit._inference.pieces import measured_from, piece_slices
from multilogit._inference.terms import Term
from multilogit._typing import Array


@dataclass(frozen=True)
class Dummies:
    """Terms of which at most one is on. Values are measured as the estimate's terms are."""

    terms: Array
    off: Array
    # What turning each one on adds to it: 1, unless a scaler followed the encoder.
    steps: Array
    # Whether one is always on, so that the first must be the level that others are compared with.
    is_complete: bool


def classify(
    table: LocalTable, features: list[Term], estimate: Estimate
) -> tuple[Array, list[Dummies]]:
    """The terms that have slopes, and the sets of dummies. A constant is neither."""
    low, high = _two_values(table)
    first = int(estimate.has_intercept)
    is_binary = (low == 0) & (high == 1)
    in_constant = np.zeros(len(low)) if estimate.constant is None else estimate.constant[first:]
    # Columns of 0 and 1 that always sum to 1 are one category, whatever made them.
    is_partition = np.allclose(in_constant, is_binary & (in_constant != 0))
    if is_partition and in_constant.any():  # a constant may be only approximate
        is_partition = np.allclose((table.X @ in_constant)[table.targets.weights_or_ones > 0], 1)
    sets: dict[Hashable, list[int]] = defaultdict(list)
    for column in np.flatnonzero(low < high).tolist():
        if is_partition and in_constant[column]:
            sets["constant"].append(column)
        elif features[column].category or is_binary[column]:
            sets[features[column].category or column].append(column)
    has_slope = low != high
    dummies = []
    for key, columns in sets.items():
        has_slope[columns] = False
        off, steps = (low - estimate.centre)[columns], (high - low)[columns]
        dummies.append(Dummies(np.add(columns, first), off, steps, key == "constant"))
    return np.flatnonzero(has_slope) + first, dummies


def _two_values(table: LocalTable) -> tuple[Array, Array]:
    """Each column's lower and higher value in the rows that have weight; NaN if it has more."""
    rows, zero = np.flatnonzero(table.targets.weights_or_ones), np.zeros(table.n_features)
    low, high = zero + np.inf, zero - np.inf
    has_two = np.ones(table.n_features, bool)
    for piece in piece_slices(len(rows), table.n_features):
        X = measured_from(zero, table.X[rows[piece]])
        if piece.start:
            X = np.vstack([X, low, high])
        low, high = X.min(axis=0), X.max(axis=0)
        has_two &= ((low == X) | (high == X)).all(axis=0)
        if not has_two.any():
            break
    return np.where(has_two, low, np.nan), np.where(has_two, high, np.nan)
