"""The estimator that chooses `C` and a temperature for itself."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads, allowed_threads
from multilogit._estimators.base import SoftmaxModel
from multilogit._estimators.plain import SoftmaxRegression
from multilogit._estimators.progress import progress_bar
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._selection.folds import Fold, split
from multilogit._selection.landmarks import first_C, waking_C
from multilogit._selection.path import Candidate, choose, walk
from multilogit._selection.temperature import effective_size, fit_temperature
from multilogit._solver import solve
from multilogit._typing import Array

_USUAL_PATH_LENGTH = 5


class SoftmaxRegressionCV(SoftmaxModel):
    """Multiclass logistic regression with calibrated probabilities, and nothing to tune.

    It picks `C` by the held-out log loss that remains after temperature scaling, refits on all
    the rows, and divides `coef_` and `intercept_` by the temperature.

    Parameters
    ----------
    Cs : array-like or int, default=None
        The values of `C` to try. None finds a path from the data. A count means that many
        values from 1e-4 to 1e4, as in scikit-learn.
    cv : int, splitter or iterable of splits, default=None
        None means five stratified folds, which keep groups whole if `fit` is given `groups`.
    scoring : str or callable, default=None
        A scikit-learn scorer to pick `C` by, in place of the log loss. It is given `X` as an
        array or a sparse matrix.
    calibrate : bool, default=True
        Whether to apply a temperature. Without, the model is `SoftmaxRegression(C=C_)`.
    n_jobs : int, default=None
        How many folds to fit at once, on threads. None lets the cores decide.
    l1_ratio, penalty_factor, fit_intercept, classes, tol, max_iter
        As in `SoftmaxRegression`. `tol` is that of the final fit.
    verbose : bool, default=False
        Whether to show one progress bar for the whole search.

    Attributes
    ----------
    C_ : float
        The chosen `C`.
    temperature_ : float
        What the logits were divided by; 1 if `calibrate` is false.
    cv_results_ : dict of ndarray
        For each `C` tried, ascending: `C`, `temperature`, `mean_test_score`, `std_test_score`
        and `split<i>_test_score`. It loads into a DataFrame.
    classes_, coef_, intercept_, n_iter_, suboptimality_, n_features_in_, feature_names_in_
        As in `SoftmaxRegression`, for the final fit.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> SoftmaxRegressionCV().fit(X, y).predict_proba(X[:2]).shape
    (2, 3)
    """

    # Saved models name the public path, so that private files are free to move.
    __module__ = "multilogit"

    def __init__(
        self,
        *,
        Cs: Any = None,
        cv: Any = None,
        scoring: Any = None,
        calibrate: bool = True,
        n_jobs: int | None = None,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        classes: Any = None,
        tol: float = 1e-6,
        max_iter: int = 10_000,
        verbose: bool = False,
    ) -> None:
        self.Cs = Cs
        self.cv = cv
        self.scoring = scoring
        self.calibrate = calibrate
        self.n_jobs = n_jobs
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.classes = classes
        self.tol = tol
        self.max_iter = max_iter
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose `C` and the temperature, and fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
            Class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the fits, the scores and the temperature.
        groups : array-like of shape (n_samples,), default=None
            Group labels for the splitter.
        """
        n_threads = allowed_threads()
        with (
            self._fitting(y),
            Threads() as threads,
            progress_bar(self.verbose, "Searching") as show,
        ):
            table = LocalTable.checked(X, y, sample_weight)
            validate_data(self, X, skip_check_array=True)
            training = self._training(table, threads, self.classes)
            training.check_absent_classes()
            with ExitStack() as stack:
                splits = split(self.cv, table, groups)
                n_jobs = min(n_threads, len(splits), effective_n_jobs(self.n_jobs or -1))
                folds = []
                for fold_table, test in splits:
                    fold_threads = stack.enter_context(Threads(n_threads // n_jobs))
                    fold_training = self._training(fold_table, fold_threads, table.labels)
                    folds.append(Fold(fold_training, table, test, self.tol, self.max_iter))
                jobs = stack.enter_context(
                    Threads(n_jobs, children=[f.training.threads for f in folds])
                )
                candidates = self._search(training, table, folds, jobs, show)
                if any(fold.ran_out for fold in folds):
                    message = "Some folds did not converge, so C may be off. Raise max_iter."
                    warnings.warn(message, ConvergenceWarning, stacklevel=2)
                del folds, fold_training  # their working copies are not needed for the refit

            best = choose(candidates, near_ties=self.calibrate and self._uses_log_loss)
            self.C_ = float(best.C)
            self.temperature_ = best.temperature if self.calibrate else 1.0
            self.cv_results_ = _results(candidates)
            solution = solve(training.problem(self.C_), None, tol=self.tol, max_iter=self.max_iter)
            model = training.to_model(solution.coefficients) / self.temperature_
            self._keep(training, solution, model)
            show(1.0, f"chose C={self.C_:.3g}")
        return self

    @property
    def _uses_log_loss(self) -> bool:
        return str(self.scoring) in ("None", "neg_log_loss", "neg_log_loss_scorer")

    def _training(self, table: LocalTable, threads: Threads, classes: Any) -> Restatement:
        specification = Specification(
            l1_ratio=self.l1_ratio,
            penalty_factor=self._penalty_factor(),
            fit_intercept=self.fit_intercept,
            classes=classes,
        )
        return Restatement(table, threads, specification)

    def _search(
        self,
        training: Restatement,
        table: LocalTable,
        folds: list[Fold],
        jobs: Threads,
        show: Callable[[float, str], None],
    ) -> list[Candidate]:
        path = np.logspace(-4, 4, int(self.Cs)) if isinstance(self.Cs, Integral) else self.Cs
        tried: list[Candidate] = []

        def evaluate(C: float) -> Candidate:
            length = max(_USUAL_PATH_LENGTH, len(tried) + 1) if path is None else len(path)
            show(len(tried) / (length + 1), f"trying C={C:.3g}")
            tried.append(
                self._evaluate(C, table, folds, jobs, tried[-1].temperature if tried else 1.0)
            )
            return tried[-1]

        if path is not None:
            return [evaluate(float(C)) for C in np.unique(path)]
        problem = training.problem(1.0)
        # Scores such as accuracy are rough, so one miss proves little.
        return walk(evaluate, first_C(problem), waking_C(problem), 1 if self._uses_log_loss else 2)

    def _evaluate(
        self, C: float, table: LocalTable, folds: list[Fold], jobs: Threads, guess: float
    ) -> Candidate:
        def fit(fold: Fold) -> tuple[Any, Any]:
            model = fold.fit(C)
            return None if self._uses_log_loss else model, fold.held_out(*model)

        models, held_out = map(list, zip(*jobs.map(fit, folds), strict=True))
        temperature = fit_temperature(held_out, guess)
        applied = temperature if self.calibrate else 1.0
        if self._uses_log_loss:
            weights = np.array([fold.weights.sum() for fold in held_out])
            scores = (
                -np.array([fold.capped(applied).loss(applied)[0] for fold in held_out]) / weights
            )
            score = float(np.average(scores, weights=weights))
            tie = 0.003 * abs(score) + 1 / effective_size(held_out)
            return Candidate(C, temperature, scores, score, tie)
        scores = np.array(
            [
                self._score(table, fold.test, coef / applied, intercept / applied)
                for fold, (coef, intercept) in zip(folds, models, strict=True)
            ]
        )
        if not np.isfinite(scores).all():
            raise ValueError(f"scoring={self.scoring!r} is not finite on some fold at C={C:.3g}.")
        return Candidate(C, temperature, scores, scores.mean(), 1e-4 * abs(scores.mean()))

    def _score(self, table: LocalTable, test: Array, coef: Array, intercept: Array) -> float:
        from sklearn.metrics import check_scoring  # on use, to keep start-up short

        model = SoftmaxRegression()
        model.classes_, model.coef_, model.intercept_ = table.labels, coef, intercept
        model.n_features_in_ = table.n_features
        weights = (
            {} if table.targets.weights is None else {"sample_weight": table.targets.weights[test]}
        )
        scorer = check_scoring(model, self.scoring)
        y = table.labels[table.targets.labels[test]]
        try:
            return scorer(model, table.X[test], y, **weights)
        except ValueError as error:
            if not (lacking := np.setdiff1d(table.labels, y).tolist()):
                raise
            raise ValueError(
                f"scoring={self.scoring!r} failed on a fold that holds out no row of the class "
                f"{lacking[0]!r}. Use fewer folds, or the default scoring, which allows that."
            ) from error

    def _sklearn_parameters(self) -> dict[str, Any]:
        return {"C": self.C_}


def _results(candidates: list[Candidate]) -> dict[str, Array]:
    scores = np.array([candidate.scores for candidate in candidates])
    return {
        "C": np.array([candidate.C for candidate in candidates]),
        "temperature": np.array([candidate.temperature for candidate in candidates]),
        "mean_test_score": np.array([candidate.score for candidate in candidates]),
        "std_test_score": scores.std(axis=1),
        **{f"split{number}_test_score": column for number, column in enumerate(scores.T)},
    }
