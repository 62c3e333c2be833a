"""The working columns: an exact, better-behaved restatement of the user's columns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from multilogit._data.survey import Survey
from multilogit._typing import Array, Matrix

# Columns that reach further than this, or less far than its inverse, are rescaled: their
# squares, summed over rows, would leave the range of float32.
_LARGEST_REACH = 2.0**30
_NARROW = 32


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
    entries_per_row: float
    is_sparse: bool
    # Sparse rows that are longer are scaled down to this, which makes an easier problem.
    longest_row: float = np.inf

    @property
    def count(self) -> int:
        return len(self.reach)

    @property
    def is_rescaled(self) -> bool:
        return bool((self.penalty_scale != 1).any())

    def load(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        """Turn raw rows into working columns. Centring precedes any rounding."""
        if len(self.source) < X.shape[1]:
            X = X[:, self.source]
        return self._load_sparse(X, dtype) if sparse.issparse(X) else self._load_dense(X, dtype)

    def _load_dense(self, X: Array, dtype: DTypeLike) -> Array:
        by_column = X.shape[1] < _NARROW or X.strides[0] < X.strides[1]
        matrix = np.empty((len(X), self.count), dtype, order="F" if by_column else "C")
        features = matrix[:, : X.shape[1]]
        if self.is_rescaled:
            np.multiply(X - self.offset, self.scale, out=features, casting="same_kind")
        elif by_column:
            np.subtract(X.T, self.offset[:, None], out=features.T, casting="same_kind", order="C")
        else:
            np.subtract(X, self.offset, out=features, casting="same_kind")
        matrix[:, X.shape[1] :] = 1
        return matrix

    def _load_sparse(self, X: Matrix, dtype: DTypeLike) -> Matrix:
        n_rows = X.shape[0]
        every_row = np.arange(n_rows, dtype=X.indices.dtype)
        ends = np.array([0, n_rows], X.indptr.dtype)
        ones = sparse.csc_array((np.ones(n_rows), every_row, ends), shape=(n_rows, 1))
        if self.offset.any():
            X = (X - ones @ sparse.csc_array(self.offset[None])).tocsc()
        values = np.empty(X.nnz, dtype)
        np.multiply(X.data, self.scale.repeat(np.diff(X.indptr)), out=values, casting="same_kind")
        if self.longest_row < np.inf:
            lengths = np.sqrt(np.bincount(X.indices, values**2, n_rows))
            values *= (self.longest_row / np.maximum(lengths, self.longest_row))[X.indices]
        matrix = sparse.csc_array((values, X.indices, X.indptr), shape=X.shape)
        if self.has_intercept:
            matrix = sparse.hstack([matrix, ones.astype(dtype)], format="csc")
        return matrix

    def to_user(self, coefficients: Array) -> tuple[Array, Array]:
        """Restate working coefficients as features × classes, and an intercept for each class."""
        coef, kept = np.zeros((len(self.share), coefficients.shape[1])), np.flatnonzero(self.share)
        coef[kept] = coefficients[self.target[kept]] * self.share[kept, None]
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


def choose_columns(
    survey: Survey, *, has_intercept: bool, mergeable: Array, least_reach: Array
) -> Columns:
    """Centre, drop, merge and rescale the surveyed columns.

    `mergeable` marks columns under one and the same L2 penalty. A column is not scaled up
    past `least_reach`, below which its penalty would overflow instead.
    """
    if not (np.isfinite(survey.lowest).all() and np.isfinite(survey.highest).all()):
        column = np.flatnonzero(~(np.isfinite(survey.lowest) & np.isfinite(survey.highest)))[0]
        found = "NaN" if np.isnan(survey.lowest[column]) else "infinity"
        raise ValueError(
            f"Input X contains {found} in column {column}. Drop those rows, or fill them in "
            "with sklearn.impute.SimpleImputer."
        )
    offset = survey.centre * has_intercept
    if survey.counts is not None:
        # Centring fills a column in, so it is only for those that are mostly stored already.
        offset = offset * (survey.counts > survey.n_rows / 2)
    with np.errstate(over="ignore"):
        reach = np.maximum(survey.highest - offset, offset - survey.lowest)
    if np.isinf(reach).any():
        raise ValueError(f"Column {reach.argmax()} of X spans more than float64 can hold.")
    kept = reach > 0
    kept[0] |= not (has_intercept or kept.any())  # a model needs one column

    size = np.maximum(reach, least_reach)
    extreme = (reach > 0) & ((size > _LARGEST_REACH) | (size < 1 / _LARGEST_REACH))
    rescale = np.where(extreme, np.ldexp(1.0, -np.frexp(size)[1].clip(-1000, 1000)), 1.0)

    leader, ratio = np.arange(len(reach)), np.ones(len(reach))
    if survey.fingerprints is not None:
        candidates = np.flatnonzero(mergeable & (reach > 0) & ~extreme & (offset == 0))
        leader[candidates], ratio[candidates] = _proportional(survey.fingerprints, candidates)
    source = np.flatnonzero(kept & (leader == np.arange(len(reach))))
    position = np.zeros(len(reach), np.intp)
    position[source] = np.arange(len(source))
    # Columns r₁x, r₂x, ... act under L2 as the one column ‖r‖x.
    norm = np.sqrt(np.bincount(leader, ratio**2, len(reach)))
    scale = (norm * rescale)[source]

    entries = len(source) if survey.counts is None else survey.counts[source].sum() / survey.n_rows
    return Columns(
        source=source,
        offset=offset[source],
        scale=scale,
        target=position[leader],
        share=kept * rescale * ratio / norm[leader],
        has_intercept=has_intercept,
        reach=np.append(reach[source] * scale, np.ones(int(has_intercept))),
        span=survey.highest[source] * scale - survey.lowest[source] * scale,
        penalty_scale=rescale[source],
        entries_per_row=entries + has_intercept,
        is_sparse=survey.counts is not None,
    )


def _proportional(fingerprints: Array, columns: Array) -> tuple[Array, Array]:
    """For each column, a leader among those proportional to it, and its ratio to that leader."""
    size, first, second = fingerprints[columns].T
    with np.errstate(divide="ignore", invalid="ignore"):
        first, second = first / size, second / size
        order = np.argsort(first)
        starts = np.ones(len(columns), bool)
        starts[1:] = ~(np.abs(np.diff(first[order])) + np.abs(np.diff(second[order])) < 4e-15)
        leader = np.empty(len(columns), np.intp)
        leader[order] = order[starts][np.cumsum(starts) - 1]
        ratio = np.where(leader == np.arange(len(columns)), 1.0, size / size[leader])
    return columns[leader], ratio
