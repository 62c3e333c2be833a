"""Wide tables, restated exactly on fewer columns. Coefficients are features × outputs here."""

from dataclasses import dataclass

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._data.threads import Threads, core_count
from multilogit._typing import Array

# Squared lengths outside this and its inverse could overflow or vanish in what follows.
_EXTREME = 1e100
# Against the Gram matrix's largest eigenvalue, those above the first part are clear of rounding,
# and those below the second are nothing else.
_CLEAR = 1e-9
_BLURRED = 1e-14

type Reduction = UsedColumns | RowSpace


@dataclass
class UsedColumns:
    """Sparse data without its empty columns, so that hashed features cost what is used."""

    columns: Array
    n_features: int

    def to_user(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        whole = np.zeros((self.n_features, coef.shape[1]))
        whole[self.columns] = coef
        return whole, intercept

    def from_user(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        return coef[self.columns], intercept


@dataclass
class RowSpace:
    """Dense data on as many columns as it has rows.

    Under a uniform ridge the optimum lies in the span of the rows, and rotating the columns changes
    neither logits nor penalty. `X − centre` is `features @ V.T`, for orthonormal
    `V = (X − centre).T @ mixing`.
    """

    X: Array
    centre: Array
    features: Array
    mixing: Array

    def to_user(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        """Restate a model of `features` for the columns of `X`."""
        by_row = self.mixing @ coef
        coef = np.vstack(
            [_centred(self.X, self.centre, part).T @ by_row for part in _chunks(self.X)]
        )
        return coef, intercept - self.centre @ coef

    def from_user(self, coef: Array, intercept: Array) -> tuple[Array, Array]:
        logits = total(_centred(self.X, self.centre, part) @ coef[part] for part in _chunks(self.X))
        return self.mixing.T @ logits, intercept + self.centre @ coef


def find_row_space(
    X: Array, has_intercept: bool, ridge: float, threads: Threads
) -> RowSpace | None:
    """The restatement, if it pays and rounding leaves it exact. `ridge` is for weights of 1."""
    n_rows, n_columns = X.shape
    if n_rows > tuning.ROW_SPACE_ROWS or n_columns < max(2 * n_rows, tuning.ROW_SPACE_COLUMNS):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        centre = X.mean(axis=0, dtype=np.float64) if has_intercept else np.zeros(n_columns)
    chunks = _chunks(X)

    @np.errstate(over="ignore", invalid="ignore")
    def gram_of(share: slice) -> Array:
        return total(Z @ Z.T for Z in (_centred(X, centre, part) for part in chunks[share]))

    gram = total(threads.map(gram_of, even_slices(len(chunks), min(core_count(), len(chunks)))))
    if not 1 / _EXTREME < np.trace(gram) < _EXTREME:  # also NaN, which is reported later
        return None
    values, vectors = np.linalg.eigh(gram)
    # A direction that the Gram matrix blurs must be one that the penalty silences anyway.
    is_clear = values[int(has_intercept)] > _CLEAR * values[-1]
    if not (is_clear or _CLEAR * values[-1] < ridge):
        return None
    kept = values > _BLURRED * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return RowSpace(X, centre, vectors * lengths, vectors / lengths)


def _chunks(X: Array) -> list[slice]:
    return even_slices(X.shape[1], min(X.shape[1], -(-X.size // (2 * tuning.CHUNK_ENTRIES))))


def _centred(X: Array, centre: Array, columns: slice) -> Array:
    return np.subtract(X[:, columns], centre[columns], dtype=np.float64)
