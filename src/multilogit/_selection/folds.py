"""The folds: splitting the rows, and fitting one fold along the path."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from multilogit._data.apply import apply_model
from multilogit._data.shard import even_slices
from multilogit._data.table import LocalTable
from multilogit._model import to_classes
from multilogit._restate.restatement import Restatement
from multilogit._selection.temperature import HeldOut
from multilogit._solver import Outcome, solve
from multilogit._solver.solve import is_small
from multilogit._typing import Array

# Folds are fitted to this part of what they gain over the null model, which ranks them safely.
_FOLD_TOL = 5e-3
_MOST_HELD_OUT_LOGITS = 2**26
_COPIED_ENTRIES = 2**24


def split(cv: Any, table: LocalTable, groups: Any) -> list[tuple[LocalTable, Array]]:
    """Each usable fold's training table and held-out rows.

    A training table has all the rows, with weight 0 on the others, so `X` is never copied.
    Held-out rows of a class that their fold never saw say nothing about `C`, and are left out.
    """
    index, n_labels = table.targets.labels, len(table.labels)
    weights = np.ones(len(index)) if table.targets.weights is None else table.targets.weights
    folds, n_held_out = [], 0
    for train, test in _splits(cv, table, groups):
        train, test = np.arange(len(index))[train], np.arange(len(index))[test]
        test = test[weights[test] > 0]
        n_held_out += len(test)
        fold_weights = weights * np.bincount(train, minlength=len(index))
        is_seen = np.bincount(index, fold_weights, n_labels) > 0
        test = test[is_seen[index[test]]]
        if is_seen.sum() > 1 and len(test):
            folds.append(
                (replace(table, targets=replace(table.targets, weights=fold_weights)), test)
            )

    if not n_held_out:
        raise ValueError(
            "cv holds out no rows that have weight. If it is a generator, it is spent."
        )
    n_usable = sum(len(test) for _, test in folds)
    message = (
        f"The training folds lack classes: {n_held_out - n_usable} of {n_held_out} held-out rows "
        "can't be scored. If the rows are sorted by class, shuffle them or use a stratified cv; "
        "if most classes have one row, use SoftmaxRegression."
    )
    if n_usable <= n_held_out / 4:
        raise ValueError(message)
    n_alone = np.count_nonzero(table.census().counts == 1)  # no split could score these
    if n_held_out - n_usable - n_alone > n_held_out / 10:
        warnings.warn(message, UserWarning, stacklevel=3)
    stride = -(-n_usable * n_labels // _MOST_HELD_OUT_LOGITS)
    return [(training, test[::stride]) for training, test in folds]


def _splits(cv: Any, table: LocalTable, groups: Any) -> list[tuple[Array, Array]]:
    # On use, to keep start-up short.
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv

    index = table.targets.labels.astype(np.intp)
    if cv is not None and not isinstance(cv, Integral):
        return list(check_cv(cv).split(table.X, table.labels[index], groups))
    count = min(5 if cv is None else int(cv), np.bincount(index).max())
    if np.bincount(index).max() == 1:
        raise ValueError("Every class has 1 sample, so there is nothing to cross-validate on.")
    if groups is None:
        splitter = StratifiedKFold(count)
    else:
        splitter = StratifiedGroupKFold(min(count, len(np.unique(groups))))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # handled by the caller
        warnings.filterwarnings("ignore", "The number of unique classes")
        return list(splitter.split(index, index, groups))


class Fold:
    """One fold's fits, each started from the nearest before it."""

    def __init__(
        self, training: Restatement, table: LocalTable, test: Array, tol: float, max_iter: int
    ) -> None:
        self.training, self._table, self.test = training, table, test
        self._tol, self._max_iter = tol, max_iter
        # Solutions at the two lowest and the two highest values of C so far.
        self._ends: dict[float, Array] = {}
        self.ran_out = False

    def fit(self, C: float) -> tuple[Array, Array]:
        """`coef_` and `intercept_` at `C`."""
        problem, start = self.training.problem(C), self._start(C)
        tol = self._tol if is_small(problem) else max(self._tol, _FOLD_TOL)
        while True:
            solution = solve(problem, start, tol=tol, max_iter=self._max_iter)
            start = solution.coefficients
            # Under a strong penalty F barely falls, and a temperature would magnify the error.
            needed = max(self._tol, _FOLD_TOL * (problem.null_value / solution.value - 1))
            if tol <= needed or solution.suboptimality <= needed:
                break
            tol = max(self._tol, needed / 2)
        self.ran_out |= solution.outcome is Outcome.OUT_OF_ITERATIONS
        self._ends[C] = start
        for inner in sorted(self._ends)[2:-2]:
            del self._ends[inner]
        model = self.training.classes.with_absent(self.training.to_model(start))
        return model.coef, model.intercept

    def _start(self, C: float) -> Array | None:
        if not self._ends or np.inf in (C, *self._ends):
            return None
        distances = sorted((abs(np.log(C / known)), known) for known in self._ends)
        nearest = self._ends[distances[0][1]]
        if len(distances) == 1 or self.training.specification.l1_ratio > 0:
            return nearest
        # Coefficients are close to linear in log C.
        ahead = min(distances[0][0] / max(distances[1][0] - distances[0][0], 1e-9), 1.0)
        return nearest + (nearest - self._ends[distances[1][1]]) * float(ahead)

    def held_out(self, coef: Array, intercept: Array) -> HeldOut:
        X, test, weights = self._table.X, self.test, self._table.targets.weights
        is_exact = len(test) * len(coef) < 10_000
        dtype = np.float64 if is_exact else np.float32

        def relative(logits: Array) -> Array:
            logits = to_classes(logits, axis=1)
            return (logits - logits.max(axis=1, keepdims=True)).astype(dtype)

        parts = even_slices(
            len(test), min(len(test), 1 + X.size * len(test) // X.shape[0] // _COPIED_ENTRIES)
        )
        logits = [apply_model(X[test[part]], coef, intercept, relative) for part in parts]
        return HeldOut(
            np.ascontiguousarray(np.vstack(logits).T),
            self._table.targets.labels[test],
            np.ones(len(test)) if weights is None else weights[test],
        )
