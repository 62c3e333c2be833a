"""What both estimators share: a fitted linear model and its predictions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from multilogit._data.apply import apply_model
from multilogit._data.features import check_features
from multilogit._data.lazy import is_lazy, refuse_lazy
from multilogit._data.targets import check_weights
from multilogit._estimators.outcomes import warn_if_unfinished
from multilogit._estimators.parameters import check_parameters
from multilogit._model import LinearModel, best_classes, to_classes, to_scores
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._solver import Solution
from multilogit._typing import Array
from multilogit.special import log_softmax, softmax

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

FORMAT_VERSION = 2
_SPECIFIED = [field.name for field in fields(Specification)]


class SoftmaxModel(ClassifierMixin, BaseEstimator):
    """A classifier whose logits are `X @ coef_.T + intercept_`."""

    fit_intercept: bool
    l1_ratio: Any
    penalty_factor: Any
    tol: float
    classes_: Array
    coef_: Array
    intercept_: Array
    n_features_in_: int
    # A model that was put together by hand, or saved in format 1, has neither.
    baseline_: Array | None
    uses_offset_: bool
    # The parameters that format 2 added, with the values that keep an older model as it was.
    _format_2_parameters: ClassVar[dict[str, Any]] = {}

    def decision_function(self, X: Any) -> Array:
        """The logits, of shape (n_samples, n_classes).

        For two classes, the log-odds of `classes_[1]`, of shape (n_samples,).
        """
        return self._apply(X, _scores)

    def predict(self, X: Any) -> Array:
        """The most probable label of each row, of shape (n_samples,)."""
        return self._apply(X, _labels)

    def predict_proba(self, X: Any) -> Array:
        """Probabilities, of shape (n_samples, n_classes), in the order of `classes_`."""
        return self._apply(X, _probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        """Log-probabilities, which stay finite where the probabilities round to zero."""
        return self._apply(X, _log_probabilities)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows whose label is predicted right."""
        if not is_lazy(X):
            refuse_lazy(y, sample_weight)
            return super().score(X, y, sample_weight)
        from multilogit._data.dask_chunks import sum_rows

        right, weight = sum_rows(partial(_weight_right, self), X, y, sample_weight)
        if not weight:
            raise ValueError("sample_weight is all zero.")
        return float(right / weight)

    def to_sklearn(self) -> LogisticRegression:
        """A fitted `LogisticRegression` that makes the same predictions, for export."""
        from sklearn.linear_model import LogisticRegression

        check_is_fitted(self)
        model, parameters = LogisticRegression(), self._sklearn_parameters()
        if "alpha" in model.get_params():  # which replaces C from scikit-learn 1.10
            parameters["alpha"] = 1 / parameters.pop("C")
        model.set_params(fit_intercept=self.fit_intercept, **parameters)
        if self.l1_ratio > 0:
            model.set_params(l1_ratio=self.l1_ratio, solver="saga")
            if model.get_params().get("penalty") == "l2":  # before scikit-learn 1.8
                model.set_params(penalty="elasticnet")
        for name in ("classes_", "coef_", "intercept_", "n_iter_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(model, name, getattr(self, name).copy())
        model.n_features_in_ = self.n_features_in_
        return model

    def _sklearn_parameters(self) -> dict[str, Any]:
        raise NotImplementedError

    def _apply(self, X: Any, finish: Callable[..., Array]) -> Array:
        if not hasattr(self, "coef_"):
            check_is_fitted(self)
        if is_lazy(X):
            return self._apply_lazily(X, finish)
        features = check_features(X)
        # On one row, scikit-learn's check costs more than the prediction.
        is_bare = isinstance(X, np.ndarray) or sparse.issparse(X)
        if not is_bare or X.shape[1] != self.n_features_in_ or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        dtype = np.float32 if features.dtype == np.float32 else np.float64
        finish = partial(finish, classes=self.classes_, dtype=dtype)
        return apply_model(features, self.coef_, self.intercept_, finish)

    def _apply_lazily(self, X: Any, finish: Callable[..., Array]) -> Any:
        from multilogit._data.dask_chunks import header, map_rows

        validate_data(self, header(X), reset=False, skip_check_array=True)
        dtypes = X.dtypes if hasattr(X, "columns") else [X.dtype]
        dtype = np.float32 if all(each == np.float32 for each in dtypes) else np.float64
        finish = partial(finish, classes=self.classes_, dtype=dtype)
        function = partial(_apply_to_chunk, self.coef_, self.intercept_, finish)
        return map_rows(function, X, like=finish(self.intercept_[None]))

    @contextmanager
    def _fitting(self, y: Any) -> Iterator[None]:
        """Check the parameters, and put back the previous state if the fit does not finish."""
        check_parameters(self)
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        previous = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = previous
            raise

    def _penalty_factor(self) -> Any:
        """In the order of the columns, if it is a Series that is indexed by their names."""
        return self._in_column_order(self.penalty_factor)

    def _specification(self, **overrides: Any) -> Specification:
        """The parameters as the fit needs them. Call it once the columns' names are recorded."""
        asked = {name: vars(self)[name] for name in _SPECIFIED if name in vars(self)} | overrides
        asked["penalty_factor"] = self._in_column_order(asked["penalty_factor"])
        if isinstance(asked.get("bounds"), tuple | list):
            asked["bounds"] = tuple(map(self._in_column_order, asked["bounds"]))
        return Specification(**asked)

    def _in_column_order(self, values: Any) -> Any:
        """A Series or a frame whose last axis has the columns' names is put in their order."""
        if not hasattr(values, "reindex"):
            return values
        names = list(getattr(self, "feature_names_in_", []))
        is_named = sorted(map(str, values.axes[-1])) == sorted(names)
        return values.reindex(names, axis=values.ndim - 1) if is_named else values

    def _keep(
        self,
        restatement: Restatement,
        solution: Solution,
        model: LinearModel,
        uses_offset: bool = False,
    ) -> None:
        """Store `model`, which is of the present classes and comes from `solution`."""
        self.classes_ = restatement.classes.labels
        model = restatement.classes.with_absent(model)
        self.coef_, self.intercept_ = model.coef, model.intercept
        self.baseline_, self.uses_offset_ = restatement.baseline, uses_offset
        classes = restatement.classes
        self.priors_ = self._fitted_priors = np.bincount(
            classes.present, classes.weights / classes.n_rows, len(classes.labels)
        )
        self.n_iter_ = np.array([solution.n_iterations], dtype=np.int32)
        self.suboptimality_ = float(solution.suboptimality)
        warn_if_unfinished(solution, self.tol)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError("This model was saved by a newer multilogit. Upgrade to open it.")
        if version == 1:
            state = self._format_2_parameters | state
            if "coef_" in state:
                state |= {"baseline_": None, "uses_offset_": False}
        super().__setstate__(state)


def _apply_to_chunk(coef: Array, intercept: Array, finish: Callable[..., Array], X: Any) -> Array:
    return apply_model(check_features(X), coef, intercept, finish)


def _weight_right(model: SoftmaxModel, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
    weights = check_weights(sample_weight, X.shape[0])
    weight = X.shape[0] if weights is None else weights.sum()
    return weight and weight * model.score(X, y, weights), weight


def _scores(logits: Array, classes: Array, dtype: type) -> Array:
    return to_scores(logits).astype(dtype, copy=False)


def _labels(logits: Array, classes: Array, dtype: type) -> Array:
    return classes.take(best_classes(logits))


def _probabilities(logits: Array, classes: Array, dtype: type) -> Array:
    values: Array = softmax(to_classes(logits, axis=1)).astype(dtype, copy=False)
    if dtype == np.float32:  # rounding up to 1 would turn a real doubt of 1e-8 into certainty
        np.minimum(values, 1 - np.finfo(np.float32).epsneg, out=values)
    return values


def _log_probabilities(logits: Array, classes: Array, dtype: type) -> Array:
    values = log_softmax(to_classes(logits, axis=1))
    return np.maximum(values, np.finfo(dtype).min, out=values).astype(dtype, copy=False)
