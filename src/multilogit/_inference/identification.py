"""Whether the rows determine every coefficient, and which columns are at fault if not."""

from collections.abc import Iterable, Sequence

import numpy as np

from multilogit._data.rows import total
from multilogit._data.shard import Shard
from multilogit._inference.pieces import block_pieces
from multilogit._model import to_classes
from multilogit._objective.problem import Problem
from multilogit._typing import Array

# An eigenvalue of a correlation matrix below this leaves its inverse under four digits.
SINGULAR = 1e-11
# Columns imply a constant if they come this near to one, as a root mean square. Whole percentages
# of 300 parts do.
_CONSTANT_ERROR = 0.05
# A column takes part in a constant if its part is above rounding error, and if it is this many
# standard errors from zero, which an unrelated column's never is.
_LEAST_PART = 1e-4
_LEAST_T = 5
_MOST_LISTED = 20


class CollinearError(ValueError):
    """Some columns' coefficients can't be told apart."""


def spectrum(matrix: Array) -> tuple[Array, Array, Array]:
    """The scale that gives `matrix` a unit diagonal, and its eigenvalues and vectors then."""
    scale = 1 / np.sqrt(np.maximum(matrix.diagonal(), 1e-290))
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale, values, vectors


def listed(names: Iterable[str]) -> str:
    names = list(names)
    return ", ".join(map(repr, names[:_MOST_LISTED])) + " and more" * (len(names) > _MOST_LISTED)


class Design:
    """The working columns of a problem. Making one proves that they are independent."""

    def __init__(self, problem: Problem, names: Sequence[str]) -> None:
        self._problem, self._names = problem, np.array(names, dtype=object)
        gram, self._sums = problem.rows.sum(_gram_and_sums)
        self._scale, self._values, self._vectors = spectrum(gram)
        columns = problem.columns
        involved = np.linalg.norm(self._vectors[:, self._values < SINGULAR], axis=1) > 1e-4
        is_kept = columns.share != 0
        is_merged = np.bincount(columns.target, is_kept)[columns.target] > 1
        if (culprits := ~is_kept | is_merged | involved[columns.target]).any():
            raise CollinearError(
                "These columns are constant, or collinear with each other or the intercept: "
                f"{listed(self._names[culprits])}. Their coefficients can't be told apart: drop "
                "one of each dependent set, such as one level of a one-hot encoding."
            )

    def constant(self) -> Array | None:
        """The combination of working columns that is 1 on every row, or nearly, if any."""
        n_rows = self._problem.n_rows
        overlaps = self._scale * self._sums / np.sqrt(n_rows)
        parts = self._vectors @ (overlaps @ self._vectors / self._values)
        if (error := max(1 - overlaps @ parts, 0)) > _CONSTANT_ERROR**2:
            return None
        deviations = np.sqrt(error / n_rows * (self._vectors**2 @ (1 / self._values)))
        needed = np.abs(parts) >= np.maximum(_LEAST_T * deviations, _LEAST_PART)
        vectors, fewer = self._vectors[needed], np.zeros_like(parts)
        fewer[needed] = np.linalg.solve(vectors * self._values @ vectors.T, overlaps[needed])
        # Columns that stand in for each other can each be spared, but not all at once.
        if 1 - overlaps @ fewer <= 2 * error + _LEAST_PART**2:
            parts = fewer
        return parts * self._scale * np.sqrt(n_rows)

    def moves_a_row(self, step: Array) -> bool:
        """Whether `step` changes some row's odds by a good part of themselves."""
        return bool(self._problem.rows.sum(_count_moved_rows, np.ascontiguousarray(step)))

    def separation_error(self, coefficients: Array, drift: Array) -> ValueError:
        """It names the largest `coefficients` of those that `drift`, which the rows don't fix."""
        target = self._problem.columns.target
        sizes, moves = (
            (np.ptp(to_classes(each, axis=1), axis=1) * self._problem.columns.reach)[target]
            for each in (coefficients, drift)
        )
        sizes[moves < moves.max() / 1000] = 0
        return ValueError(
            "The classes are separated or quasi-separated by these columns: "
            f"{listed(self._names[sizes >= sizes.max() / 5])}. They tell a class from another "
            "without error, so a coefficient has no finite estimate. Drop or merge the columns or "
            "rare classes concerned. One extreme value, such as a code for missing, can do it too."
        )


def _gram_and_sums(shard: Shard) -> tuple[Array, Array] | None:
    pieces = (X for block in shard.blocks(np.float64) for _, X in block_pieces(block))
    return total((X.T @ X, X.sum(axis=0)) for X in pieces)


def _count_moved_rows(shard: Shard, step: Array) -> int:
    ranges = (np.ptp(to_classes(block.logits(step)), axis=0) for block in shard.blocks(step.dtype))
    return sum(int(np.count_nonzero(moved > 0.5)) for moved in ranges)
