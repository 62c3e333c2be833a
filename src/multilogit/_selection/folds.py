"""The folds: fitting each along the path, and applying models to its held-out rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np

from multilogit._data.apply import apply_model
from multilogit._data.moments import Moments
from multilogit._data.shard import even_slices
from multilogit._data.table import LocalTable
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads
from multilogit._model import LinearModel, to_classes
from multilogit._restate.classes import Classes
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._selection.held_out import HeldOut
from multilogit._selection.observations import Observations
from multilogit._selection.splits import Split, make_splits
from multilogit._solver import Outcome, is_small, solve
from multilogit._typing import Array

# Folds are fitted to this part of what they gain over the null model, which ranks them safely.
_FOLD_TOL = 5e-3
# A `tol` below the default tightens that in proportion.
_FOLD_TOL_BY_TOL = 5e3
_COPIED_ENTRIES = 2**24
# Fewer logits than this cost nothing to keep in float64.
_FEW_LOGITS = 10_000


@dataclass
class _Reweighted(LocalTable):
    """Its columns keep the whole table's units, so that `C` means the same in every fold."""

    whole: Moments = field(kw_only=True)

    def moments(self) -> Moments:
        return self.whole

    def narrowed(self, columns: Array) -> LocalTable:
        whole = replace(
            self.whole, mean=self.whole.mean[columns], scatter=self.whole.scatter[columns]
        )
        return replace(cast(Self, super().narrowed(columns)), whole=whole)


@dataclass(frozen=True)
class Fold:
    """A split. Its held-out logits cover the classes that the final fit has."""

    table: LocalTable
    split: Split
    is_seen: Array  # for each of those classes, whether this fold trains on it
    blank: HeldOut

    def held_out(self, model: LinearModel, columns: Array | None = None) -> HeldOut:
        """`model` is of the classes seen, and of all the columns or else of `columns`."""
        X, test = self.table.X, self.split.test
        logits = np.zeros((len(self.is_seen), len(test)))
        n_parts = 1 + X.size * len(test) // X.shape[0] // _COPIED_ENTRIES
        for part in even_slices(len(test), min(len(test), n_parts)):
            rows = X[test[part]] if columns is None else X[test[part]][:, columns]
            outputs = apply_model(rows, model.coef, model.intercept, np.asarray)
            logits[self.is_seen, part] = to_classes(outputs.T)
        return self.blank.with_logits(logits)


@dataclass(frozen=True)
class Validation:
    """All the folds of a table, whose weights here include the class weights."""

    table: LocalTable
    classes: Classes
    labels: Array  # each row's index among the present classes
    folds: list[Fold]
    observations_per_weight: float

    @classmethod
    def of(cls, table: LocalTable, classes: Classes, cv: Any, groups: Any) -> Self:
        moments = table.moments()
        assert moments is not None  # `classes` have weight
        observations = Observations.of(table, moments)
        targets = table.encoded(classes.encoding)
        weights = targets.weights_or_ones * classes.mean_weight
        table = _Reweighted(
            table.X,
            table.labels,
            replace(table.targets, weights=weights),
            table.row_space,
            whole=moments,
        )
        splits, size = make_splits(cv, table, observations, groups)
        unit = sum(split.test_weights.sum() for split in splits) / size
        n_classes, folds = len(classes.present), []
        for split in splits:
            is_seen = np.bincount(targets.labels, split.weights, n_classes) > 0
            test, shape = targets[split.test], (n_classes, len(split.test))
            is_exact = np.prod(shape) < _FEW_LOGITS or test.offsets is not None
            offsets = None if test.offsets is None else np.ascontiguousarray(test.offsets.T)
            if not is_seen.all():
                offsets = np.zeros(shape, np.float32) if offsets is None else offsets
                offsets[~is_seen] = -np.inf
            blank = np.empty(0, np.float64 if is_exact else np.float32)
            held_out = HeldOut(blank, test.labels, split.test_weights / unit, offsets)
            training = replace(table, targets=replace(table.targets, weights=split.weights))
            folds.append(Fold(training, split, is_seen, held_out))
        density = observations.sizes.sum() / weights.sum()
        return cls(table, classes, targets.labels, folds, density)

    def summary(
        self, logits: list[Array], refit: LinearModel
    ) -> tuple[Array, Targets, float, Array]:
        """The folds' `logits`, their rows' targets and number, and the logits of `refit`.

        Logits are rows × all the classes.
        """
        present = self.classes.present

        def joined(parts: list[Array]) -> Array:
            shape = len(self.classes.labels), sum(part.shape[1] for part in parts)
            whole = np.full(shape, -np.inf, parts[0].dtype)
            whole[present] = np.hstack(parts)
            return whole.T

        targets = Targets.concatenate(
            [Targets(present[fold.blank.labels], fold.blank.weights) for fold in self.folds]
        )
        seeing_all = (replace(fold, is_seen=np.ones(len(present), bool)) for fold in self.folds)
        refitted = [fold.held_out(refit).scaled(1.0) for fold in seeing_all]
        return joined(logits), targets, targets.weights_or_ones.sum(), joined(refitted)


class FoldFits:
    """One fold's fits of one specification, each started from the nearest before it."""

    def __init__(
        self, fold: Fold, threads: Threads, specification: Specification, tol: float, max_iter: int
    ) -> None:
        self.fold, self.training = fold, Restatement(fold.table, threads, specification)
        self._tol, self._max_iter = tol, max_iter
        self._known: dict[float, Array] = {}
        self.ran_out = False

    def fit(self, C: float) -> LinearModel:
        """The model of the classes that the fold has."""
        problem, start = self.training.problem(C), self._start(C)
        loose = min(_FOLD_TOL, _FOLD_TOL_BY_TOL * self._tol)
        tol = self._tol if is_small(problem) else max(self._tol, loose)
        while True:
            solution = solve(problem, start, tol=tol, max_iter=self._max_iter)
            start = solution.coefficients
            # Under a strong penalty F barely falls, and a temperature would magnify the error.
            needed = max(self._tol, loose * (problem.null_value / solution.value - 1))
            if tol <= needed or solution.suboptimality <= needed:
                break
            tol = max(self._tol, needed / 2)
        self.ran_out |= solution.outcome is Outcome.OUT_OF_ITERATIONS
        # The next fit lies beside this one, or beyond an end of the path.
        for inner in sorted(self._known)[2:-2]:
            del self._known[inner]
        self._known[C] = start
        return self.training.to_model(start)

    def _start(self, C: float) -> Array | None:
        if not self._known or np.inf in (C, *self._known):
            return None
        nearest, *others = sorted(self._known, key=lambda known: abs(np.log(C / known)))
        specification, start = self.training.specification, self._known[nearest]
        if not others or specification.l1_ratio > 0 or specification.bounds is not None:
            return start
        # Coefficients are close to linear in log C.
        ahead = np.clip(np.log(C / nearest) / np.log(nearest / others[0]), -1, 1)
        return start + (start - self._known[others[0]]) * float(ahead)
