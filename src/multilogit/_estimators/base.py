"""What both estimators share: a fitted linear model and its predictions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data
lazy from sklearn.linear_model import LogisticRegression

from multilogit._data.apply import is_bare
from multilogit._estimators import predictions
from multilogit._estimators.outcomes import warn_if_unfinished
from multilogit._estimators.parameters import check_parameters
from multilogit._model import LinearModel
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._solver import Solution
from multilogit._typing import Array

FORMAT_VERSION = 2
_SPECIFIED = [field.name for field in fields(Specification)]
_WANTS_OFFSET = {"offset": True}


class SoftmaxModel(CallbackSupportMixin, AutoRequestMixin, ClassifierMixin, BaseEstimator):
    """A classifier whose logits are `X @ coef_.T + intercept_`, plus any `offset`.

    An offset is rows × classes, or with two classes one log-odds for each row. `-inf` masks a
    class. A model that was fitted with one needs one to predict, and takes 0 for none.
    """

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

    # Under metadata routing an offset arrives unasked, since leaving it out is never right.
    __metadata_request__fit: ClassVar = _WANTS_OFFSET
    __metadata_request__score = _WANTS_OFFSET
    __metadata_request__predict = __metadata_request__decision_function = _WANTS_OFFSET
    __metadata_request__predict_proba = __metadata_request__predict_log_proba = _WANTS_OFFSET

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """The logits, `offset` included, of shape (n_samples, n_classes).

        For two classes, the log-odds of `classes_[1]`, of shape (n_samples,).
        """
        return self._apply(X, predictions.scores, offset)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """The most probable label of each row, of shape (n_samples,)."""
        return self._apply(X, predictions.labels, offset)

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Probabilities, of shape (n_samples, n_classes), in the order of `classes_`."""
        return self._apply(X, predictions.probabilities, offset)

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """Log-probabilities, which are finite unless `offset` masks the class."""
        return self._apply(X, predictions.log_probabilities, offset)

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The weighted share of rows whose label is predicted right."""
        return predictions.accuracy(self, X, y, sample_weight, offset)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves memory if most of it is zero."""
        check_is_fitted(self)
        is_matrix = get_config()["sparse_interface"] == "spmatrix"
        self.coef_ = (sparse.csr_matrix if is_matrix else sparse.csr_array)(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again."""
        check_is_fitted(self)
        # By feature in memory, as a fit leaves it, so that sparse rows need no copy of it.
        self.coef_ = np.asfortranarray(LinearModel.of(self).coef)
        return self

    @property
    def penalty(self) -> str:
        """The kind of penalty. `SelectFromModel` keeps all the features in use only for "l1"."""
        ratio = np.asarray(self._l1_ratio)
        return "l1" if (ratio == 1).all() else "elasticnet" if ratio.any() else "l2"

    @property
    def _l1_ratio(self) -> Any:
        return getattr(self, "l1_ratio_", self.l1_ratio)

    def to_sklearn(self) -> LogisticRegression:
        """A fitted `LogisticRegression` that makes the same predictions, for export."""
        check_is_fitted(self)
        if getattr(self, "uses_offset_", False):
            raise ValueError(
                "This model was fitted with an offset, which LogisticRegression can't take, so "
                "its predictions would differ."
            )
        parameters = {"l1_ratio": self._l1_ratio} | self._sklearn_parameters()
        parameters["alpha"] = 1 / parameters.pop("C")
        model = LogisticRegression(fit_intercept=self.fit_intercept, **parameters)
        model.coef_, model.n_features_in_ = LinearModel.of(self).coef.copy(), self.n_features_in_
        for name in ("classes_", "intercept_", "n_iter_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(model, name, getattr(self, name).copy())
        return model

    def _sklearn_parameters(self) -> dict[str, Any]:
        """`C`, and whichever other parameters of `LogisticRegression` describe the fit."""
        raise NotImplementedError

    def _apply(self, X: Any, finish: predictions.Finish, offset: Any = None) -> Array:
        return predictions.predict(self, X, finish, offset)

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

    def _record_columns(self, X: Any) -> None:
        """Set `n_features_in_` and `feature_names_in_`, from an `X` that has been checked."""
        if is_bare(X):  # scikit-learn's search for names would be a large part of a small fit
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            validate_data(self, X, skip_check_array=True)

    def _specification(self, **overrides: Any) -> Specification:
        """The parameters as the fit needs them. Call it once the columns' names are recorded."""
        asked = {name: vars(self)[name] for name in _SPECIFIED if name in vars(self)} | overrides
        asked["penalty_factor"] = self._in_column_order(asked["penalty_factor"], "penalty_factor")
        if isinstance(asked.get("bounds"), tuple | list):
            asked["bounds"] = tuple(
                self._in_column_order(side, "bounds") for side in asked["bounds"]
            )
        return Specification(**asked)

    def _in_column_order(self, values: Any, parameter: str) -> Any:
        """A Series or a frame whose last axis has the columns' names is put in their order."""
        if not hasattr(values, "reindex"):
            return values
        names = list(getattr(self, "feature_names_in_", []))
        given = [label for label in values.axes[-1] if isinstance(label, str)]
        if set(given).isdisjoint(names):
            return values
        if missing := set(names).difference(given):
            raise ValueError(
                f"{parameter} is indexed by the names of columns, but lacks {min(missing)!r}."
            )
        return values.reindex(names, axis=values.ndim - 1)

    @staticmethod
    def _state(restatement: Restatement, model: LinearModel, uses_offset: bool) -> dict[str, Any]:
        """The attributes that predictions need, for a model of the present classes."""
        model = restatement.classes.with_absent(model)
        return {
            "classes_": restatement.classes.labels,
            "coef_": model.coef,
            "intercept_": model.intercept,
            "baseline_": restatement.baseline,
            "_measurements": restatement.measurements,
            "uses_offset_": uses_offset,
        }

    def _keep(
        self,
        restatement: Restatement,
        solution: Solution,
        model: LinearModel,
        uses_offset: bool = False,
    ) -> None:
        """Store `model`, which is of the present classes and comes from `solution`."""
        self.__dict__.update(self._state(restatement, model, uses_offset))
        classes = restatement.classes
        self.priors_ = self._fitted_priors = np.bincount(
            classes.present, classes.weights / classes.n_rows, len(classes.labels)
        )
        self.n_iter_ = np.array([solution.n_iterations], dtype=np.int32)
        self.suboptimality_ = float(solution.suboptimality)
        warn_if_unfinished(
            solution, self.tol, restatement, getattr(self, "feature_names_in_", None)
        )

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
