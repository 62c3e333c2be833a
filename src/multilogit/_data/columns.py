"""The working columns: an exact, better-behaved restatement of the user's columns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.block import dense_pair_cost
from multilogit._typing import Array, Matrix


@dataclass
class Columns:
    """Working column j is `(X[:, source[j]] - offset[j]) * scale[j]`; an intercept's comes last.

    User column i has `share[i]` times the coefficients of working column `target[i]`. Several
    user columns have one target where they are proportional; dropped columns have share 0.
    """

    source: Array
    offset: Array
    scale: Array
    target: Array
    share: Array
    has_intercept: bool
    # The largest magnitude in each working column, the intercept's included.
    reach: Array
    # The highest value less the lowest.
    span: Array
    # What a unit penalty on the user's coefficients becomes, as a factor on the coefficient.
    penalty_scale: Array
    # For sparse columns, the share of the rows that store each, the intercept's included.
    fill: Array | None
    has_indicators: bool
    # Sparse rows that are longer are scaled down to this, which makes an easier problem.
    longest_row: float = np.inf
    # Values beyond their column's limit are read as 0, likewise.
    limit: Array | None = None

    @property
    def count(self) -> int:
        return len(self.reach)

    @cached_property
    def entries_per_row(self) -> float:
        return self.count if self.fill is None else float(self.fill.sum())

    @property
    def has_uneven_rows(self) -> bool:
        """Whether rows differ in how many columns they use, and many columns may be rare."""
        return self.fill is not None

    @cached_property
    def one_logit(self) -> Array:
        """The coefficient that moves some logit by 1, as a column."""
        return 1 / np.maximum(self.reach, np.finfo(np.float32).tiny)[:, None]

    @property
    def row_cost(self) -> float:
        """The modelled cost of multiplying a row by one output's coefficients."""
        by_entry = tuning.DENSE_PRODUCT_COST if self.fill is None else tuning.SPARSE_PRODUCT_COST
        return by_entry * self.entries_per_row

    def part_cost(self, one_pass: float) -> float:
        """The modelled cost of taking some of the rows and columns, beyond copying them."""
        is_dense = self.fill is None
        return 0.0 if is_dense else tuning.SPARSE_CALL_COST + tuning.SPARSE_PART_PASSES * one_pass

    def outer_product_cost(
        self, columns: Array, subsets: Array | None, copies: int, count: int
    ) -> float:
        """The modelled cost, for a row, of `count` outer products of so many `copies` of `columns`.

        `subsets` is columns × `count`, and marks those that each product takes if not all.
        """
        width = copies * len(columns) if subsets is None else subsets.sum(axis=0).max()
        as_dense = count * max(width, 1) * dense_pair_cost(width)
        if self.fill is None:
            return as_dense
        fill = self.fill[columns]
        entries = np.full(count, copies * fill.sum()) if subsets is None else fill @ subsets
        as_sparse = float(entries @ (entries + tuning.SPARSE_ENTRY_PAIRS)) * tuning.SPARSE_PAIR_COST
        return min(as_dense + len(columns) * tuning.COPY_COST, as_sparse + tuning.COPY_COST)

    def narrowed(self, kept: Array) -> Columns:
        """Only these working columns, for the solver: they no longer lead back to the user's."""
        features = kept[: len(kept) - self.has_intercept]
        by_feature = "source", "offset", "scale", "span", "penalty_scale"
        fields = {name: getattr(self, name)[features] for name in by_feature}
        fill = None if self.fill is None else self.fill[kept]
        limit = None if self.limit is None else self.limit[kept]
        return replace(self, reach=self.reach[kept], fill=fill, limit=limit, **fields)

    @cached_property
    def is_rescaled(self) -> bool:
        return bool((self.penalty_scale != 1).any())

    def load(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        """Turn raw rows into working columns. Centring precedes any rounding."""
        if sparse.issparse(X):
            return self._load_sparse(X[:, self.source], dtype)
        if len(self.source) < X.shape[1] or self.fill is not None:
            # Each way of choosing columns is several times faster in the order that it keeps.
            by_row = X.strides[0] > X.strides[1]
            X = X.take(self.source, axis=1, mode="clip") if by_row else X[:, self.source]
        return self._load_dense(X, dtype)

    def _load_dense(self, X: Array, dtype: DTypeLike) -> Array:
        by_column = X.shape[1] < tuning.FEW_COLUMNS or X.strides[0] < X.strides[1]
        matrix = np.empty((len(X), self.count), dtype, order="F" if by_column else "C")
        features = matrix[:, : X.shape[1]]
        if self.is_rescaled:
            np.multiply(X - self.offset, self.scale, out=features, casting="same_kind")
        elif by_column:
            features[:] = X - self.offset
        else:
            np.subtract(X, self.offset, out=features, casting="same_kind")
        matrix[:, X.shape[1] :] = 1
        if self.limit is not None:
            for column in np.isfinite(self.limit).nonzero()[0]:
                matrix[np.abs(matrix[:, column]) > self.limit[column], column] = 0
        return matrix

    def _load_sparse(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        n_rows = X.shape[0]
        if self.offset.any():
            X = (
                X - sparse.csc_array(np.ones((n_rows, 1))) @ sparse.csc_array(self.offset[None])
            ).tocsc()
        values = np.empty(X.nnz + n_rows * self.has_intercept, dtype)
        # Usually only merged columns are scaled, and they come first.
        n_scaled = np.flatnonzero(self.scale != 1).max(initial=-1) + 1
        features, split = values[: X.nnz], X.indptr[n_scaled]
        features[:split] = X.data[:split] * self.scale[:n_scaled].repeat(
            np.diff(X.indptr[: n_scaled + 1])
        )
        features[split:], values[X.nnz :] = X.data[split:], 1
        if self.longest_row < np.inf:
            lengths = np.sqrt(np.bincount(X.indices, features**2, n_rows))
            features *= (self.longest_row / np.maximum(lengths, self.longest_row))[X.indices]
        if self.limit is not None:
            features[np.abs(features) > self.limit[: X.shape[1]].repeat(np.diff(X.indptr))] = 0
        rows, ends = X.indices, X.indptr
        if self.has_intercept:
            rows = np.concatenate([rows, np.arange(n_rows, dtype=rows.dtype)])
            ends = np.append(ends, ends[-1] + ends.dtype.type(n_rows))
        return sparse.csc_array((values, rows, ends), shape=(n_rows, self.count))

    def to_user(self, coefficients: Array) -> tuple[Array, Array]:
        """Restate working coefficients as features × classes, and an intercept for each class."""
        coef = coefficients.astype(np.float64).take(self.target, axis=0, mode="clip")
        if (self.share != 1).any():
            coef *= self.share[:, None]
            coef[self.share == 0] = 0  # and not −0
        if not self.has_intercept:
            return coef, np.zeros(coefficients.shape[1])
        return coef, coefficients[-1] - (self.offset * self.scale) @ coefficients[:-1]

    def from_user(self, coef: Array, intercept: Array) -> Array:
        """The working coefficients nearest to a model in the user's units."""
        kept = np.flatnonzero(self.share)
        direction = self.share[kept] / self.penalty_scale[self.target[kept]]
        shape = (len(self.source), len(coef))
        features = sparse.csr_array((direction, (self.target[kept], kept)), shape=shape) @ coef
        features /= self.penalty_scale[:, None]
        if not self.has_intercept:
            return features
        return np.vstack([features, intercept + (self.offset * self.scale) @ features])
