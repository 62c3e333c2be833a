"""The whole search: a path of `C` for each specification, and the choice among them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from multilogit._data.entries import is_bag_of_words, weight_where
from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads
from multilogit._model import LinearModel
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._selection.blend import Blend
from multilogit._selection.folds import Fold, FoldFits, Validation
from multilogit._selection.held_out import HeldOut, total_weight
from multilogit._selection.landmarks import first_C, waking_C
from multilogit._selection.path import (
    Candidate,
    Evaluate,
    by_C,
    by_score,
    choose,
    refine,
    walk,
    within_one_error,
)
from multilogit._selection.temperature import fit_temperature
from multilogit._typing import Array

# Log losses within this part of each other, plus one nat in all, are as good as equal.
_LOSS_TIE = 3e-3
_SCORE_TIE = 1e-4
# Columns whose spreads are within this factor gain nothing from being standardized.
_SIMILAR_SPREADS = 2
# Wide data always has a few dead columns, so this share at each end is overlooked.
_ODD_COLUMNS = 0.02


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to search. Fields mean what the estimator's parameters of those names do."""

    l1_ratios: list[float]
    Cs: Array | None
    standardize: bool | str
    blend: bool | str
    calibrate: bool
    rule: str
    tol: float
    max_iter: int
    n_threads: int
    n_jobs: int
    # Scores a fold's model of all the classes. None stands for the log loss.
    score: Callable[[Fold, LinearModel], float] | None
    # Hears of each `C` and of a fold's model there. It returns True to end the search.
    report: Callable[[float, Callable[[], LinearModel]], bool]


@dataclass
class Path:
    specification: Specification
    tried: list[Candidate] = field(default_factory=list)

    @property
    def best(self) -> Candidate:
        return max(self.tried, key=by_score)


@dataclass
class Choice:
    """`paths` has one for each `l1_ratio`, all standardized as `specification` is."""

    paths: list[Path]
    specification: Specification
    candidate: Candidate
    blend: Blend | None = None

    def model(self, validation: Validation, fitted: LinearModel, temperature: float) -> LinearModel:
        """The final model, from the one that is `fitted` to all the rows."""
        return self.blend.model(validation, fitted) if self.blend else fitted / temperature

    def held_out_logits(self, temperature: float) -> list[Array]:
        """Each fold's logits under the final model's recipe."""
        if self.blend:
            return [fold.scaled(1.0) for fold in self.blend.held_out]
        return [fold.scaled(temperature) for fold in self.candidate.held_out]

    def results(self) -> dict[str, Array]:
        tried = [each for path in self.paths for each in sorted(path.tried, key=by_C)]
        ratios = [path.specification.l1_ratio for path in self.paths for _ in path.tried]
        scores = np.array([each.scores for each in tried])
        Cs = np.array([each.C for each in tried])
        return {
            "C": Cs,
            "alpha": 1 / Cs,
            "l1_ratio": np.array(ratios),
            "temperature": np.array([each.temperature for each in tried]),
            "n_features": np.array([each.n_features for each in tried]),
            "mean_test_score": np.array([each.score for each in tried]),
            "std_test_score": scores.std(axis=1),
            **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
        }


class Restater:
    """Prepares the whole table for a specification. It keeps only the last, which is large."""

    def __init__(self, table: LocalTable, threads: Threads) -> None:
        self._table, self._threads = table, threads
        self._last: dict[tuple[float, bool], Restatement] = {}

    def __call__(self, specification: Specification) -> Restatement:
        if (key := (specification.l1_ratio, specification.standardize)) not in self._last:
            self._last.clear()
            self._last[key] = Restatement(self._table, self._threads, specification)
            self._last[key].check_absent_classes()
        return self._last[key]


class _Stopped(Exception):
    """The plan's `report` has asked for no more candidates."""


class Search:
    def __init__(self, plan: Plan, validation: Validation, restate: Restater) -> None:
        self._plan, self._validation, self._restate = plan, validation, restate
        self._n_jobs = min(plan.n_jobs, plan.n_threads, len(validation.folds))
        self._is_stopped = self._ran_out = False

    def run(self, specification: Specification) -> Choice:
        can_blend = self._can_blend(specification)
        choice = self._choose(specification)
        if can_blend:
            choice.blend = self._blend(choice)
        if self._plan.standardize == "auto" and self._might_standardize():
            rival = self._choose(replace(specification, standardize=True))
            best, other = (max(p.best.score for p in c.paths) for c in (choice, rival))
            is_better = other > best + choice.candidate.tie
            if is_better and not (choice.blend and choice.blend.loss < rival.candidate.loss):
                choice = rival
        if self._ran_out:
            message = "Some folds did not converge, so C may be off. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return choice

    def _choose(self, specification: Specification) -> Choice:
        plan = self._plan
        paths = [
            self._trace(replace(specification, l1_ratio=ratio))
            for ratio in plan.l1_ratios
            if not self._is_stopped
        ]
        path = max(paths, key=lambda path: path.best.score)
        if plan.rule == "best":
            near_ties = plan.calibrate and plan.score is None
            return Choice(paths, path.specification, choose(path.tried, near_ties=near_ties))
        with self._evaluating(path) as evaluate:
            if plan.Cs is None and not self._is_stopped:
                with suppress(_Stopped):
                    refine(evaluate, path.tried)
            candidate = within_one_error(path.tried)
            if not candidate.held_out:
                with suppress(_Stopped):
                    evaluate(candidate.C)
                candidate.held_out = path.tried.pop().held_out
        return Choice(paths, path.specification, candidate)

    def _trace(self, specification: Specification) -> Path:
        path, Cs = Path(specification), self._plan.Cs
        if Cs is None:
            problem = self._restate(specification).problem(1.0)
            # Scores such as accuracy are rough, so one miss proves little.
            start = first_C(problem), waking_C(problem), 1 if self._plan.score is None else 2
        with self._evaluating(path) as evaluate, suppress(_Stopped):
            if Cs is None:
                walk(evaluate, path.tried, *start)
            else:
                for C in Cs:
                    evaluate(float(C))
        return path

    @contextmanager
    def _evaluating(self, path: Path) -> Iterator[Evaluate]:
        """Holds the folds' working copies, which is why paths are traced one at a time."""
        plan, folds = self._plan, self._validation.folds
        specification = replace(
            path.specification, classes=self._validation.classes.labels, class_weight=None
        )
        with ExitStack() as stack:
            pools = [stack.enter_context(Threads(plan.n_threads // self._n_jobs)) for _ in folds]
            jobs = stack.enter_context(Threads(self._n_jobs, children=pools))
            fits = jobs.map(
                lambda pair: FoldFits(*pair, specification, plan.tol, plan.max_iter),
                list(zip(folds, pools, strict=True)),
            )
            yield lambda C: self._evaluate(C, path, fits, jobs)
            self._ran_out |= any(each.ran_out for each in fits)

    def _evaluate(self, C: float, path: Path, fits: list[FoldFits], jobs: Threads) -> None:
        plan, tried = self._plan, path.tried

        def fit(each: FoldFits) -> tuple[HeldOut, int, LinearModel | None]:
            model = each.fit(C)
            n_features = int(np.count_nonzero(model.coef.any(axis=0)))
            is_needed = plan.score is not None or each is fits[0]
            return each.fold.held_out(model), n_features, model if is_needed else None

        held_out, n_features, models = map(list, zip(*jobs.map(fit, fits), strict=True))
        temperature = fit_temperature(held_out, tried[-1].temperature if tried else 1.0)
        applied = temperature if plan.calibrate else 1.0

        def whole(number: int) -> LinearModel:
            return fits[number].training.classes.with_absent(models[number] / applied)

        losses = np.array([fold.capped(applied).loss(applied)[0] for fold in held_out])
        loss = losses.sum() / total_weight(held_out)
        if plan.score is None:
            scores = -losses / [fold.weights.sum() for fold in held_out]
            score, tie = -loss, _loss_tie(loss, held_out)
        else:
            scores = np.array([plan.score(each.fold, whole(n)) for n, each in enumerate(fits)])
            score, tie = scores.mean(), _SCORE_TIE * abs(scores.mean())
        tried.append(
            Candidate(C, temperature, scores, score, tie, loss, np.mean(n_features), held_out)
        )
        least = path.best.score - path.best.tie
        for each in tried[:-1]:
            if each.score < least:
                each.held_out = []
        if plan.report(C, lambda: whole(0)):
            self._is_stopped = True
            raise _Stopped

    def _can_blend(self, specification: Specification) -> bool:
        plan, table = self._plan, self._validation.table
        if not plan.blend or (plan.blend == "auto" and specification.standardize):
            return False
        factor = specification.penalty_factor
        obstacles = {
            "calibrate=True": not plan.calibrate,
            "l1_ratio=0": min(plan.l1_ratios) > 0,
            "the same penalty on every feature": factor is not None
            and not np.min(factor) == np.max(factor) > 0,
            "bounds=None": specification.bounds is not None,
            "features that are never negative": weight_where(
                table.X, table.targets.weights_or_ones, lambda values: values < 0
            ).any(),
        }
        needs = [need for need, is_unmet in obstacles.items() if is_unmet]
        if needs and plan.blend != "auto":
            raise ValueError(f"blend=True needs {needs[0]}. With blend='auto' it is left out.")
        return not needs

    def _blend(self, choice: Choice) -> Blend | None:
        ridge, specification = choice.candidate, choice.specification
        if specification.l1_ratio > 0 or np.isinf(ridge.C) or not ridge.n_features:
            return None
        with Threads(self._n_jobs) as threads:
            blend = Blend.fit(
                self._validation,
                ridge.held_out,
                ridge.temperature,
                specification.fit_intercept,
                threads,
            )
        is_worthwhile = blend.is_beyond_chance and blend.gain > _loss_tie(
            blend.loss, ridge.held_out
        )
        return blend if is_worthwhile or self._plan.blend != "auto" else None

    def _might_standardize(self) -> bool:
        table = self._validation.table
        moments = table.moments()
        if self._is_stopped or moments is None or self._plan.blend not in ("auto", False):
            return False
        spreads = np.sort(moments.deviations[moments.scatter > 0])
        odd = int(_ODD_COLUMNS * len(spreads))
        return (
            len(spreads) > 1
            and spreads[-1 - odd] > _SIMILAR_SPREADS * spreads[odd]
            and not is_bag_of_words(table.X, table.targets.weights_or_ones)
        )


def _loss_tie(loss: float, held_out: list[HeldOut]) -> float:
    return _LOSS_TIE * loss + 1 / total_weight(held_out)
