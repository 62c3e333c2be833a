"""Dense data with more columns than rows, restated on as many columns as it has rows.

Under a uniform L2 penalty the optimum lies in the span of the rows, and rotating the columns
changes neither the logits nor the penalty.
"""

from dataclasses import dataclass

import numpy as np

from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._data.threads import Threads, core_count
from multilogit._typing import Array

# Past this, the rows' Gram matrix costs more than the iterations that it shortens.
_MOST_ROWS = 2_000
_CHUNK_ENTRIES = 2**19


@dataclass
class RowSpace:
    """`X − centre` is `features @ V.T`, for orthonormal `V = (X − centre).T @ mixing`."""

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


def find_row_space(X: Array, has_intercept: bool, C: float, threads: Threads) -> RowSpace | None:
    """The restatement, if it pays and rounding leaves it exact. `C` is for weights of 1."""
    n_rows, n_columns = X.shape
    if n_rows > _MOST_ROWS or n_columns < max(2 * n_rows, 100):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        centre = X.mean(axis=0, dtype=np.float64) if has_intercept else np.zeros(n_columns)
    chunks = _chunks(X)

    @np.errstate(over="ignore", invalid="ignore")
    def gram_of(share: slice) -> Array:
        return total(Z @ Z.T for Z in (_centred(X, centre, part) for part in chunks[share]))

    gram = total(threads.map(gram_of, even_slices(len(chunks), min(core_count(), len(chunks)))))
    if not 1e-100 < np.trace(gram) < 1e100:  # also NaN, which is reported later
        return None
    values, vectors = np.linalg.eigh(gram)
    # A direction that the Gram matrix blurs must be one that the penalty silences anyway.
    is_clear = values[int(has_intercept)] > 1e-9 * values[-1]
    if not (is_clear or values[-1] * C < 1e9):
        return None
    kept = values > 1e-14 * values[-1]
    lengths, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return RowSpace(X, centre, vectors * lengths, vectors / lengths)


def _chunks(X: Array) -> list[slice]:
    return even_slices(X.shape[1], min(X.shape[1], -(-X.size // _CHUNK_ENTRIES)))


def _centred(X: Array, centre: Array, columns: slice) -> Array:
    return np.subtract(X[:, columns], centre[columns], dtype=np.float64)
