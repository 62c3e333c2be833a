"""A result's own copy of a model's preprocessing."""

import pickle
from copy import deepcopy
from io import BytesIO
from typing import Any, Self

from sklearn.utils.validation import validate_data

from multilogit._data.features import check_features
from multilogit._estimators.plain import SoftmaxRegression
from multilogit._pipelines import final_estimator, transformed

# Where scikit-learn's estimators keep some of their training rows.
_ROW_ATTRIBUTES = {"_fit_X", "X_fit_", "component_indices_", "support_vectors_"}
_UNCOPIABLE = (pickle.PicklingError, AttributeError, TypeError)


class Preprocessing:
    """A copy, so that refitting the model changes no result.

    Steps that keep training rows, or that can't be pickled, are left out when it is saved.
    """

    def __init__(self, model: Any, n_rows: int) -> None:
        estimator = final_estimator(model)
        # A search or a callback can hold rows, so the copy ends in one that only knows its columns.
        blank = SoftmaxRegression()
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(estimator, name):
                setattr(blank, name, deepcopy(getattr(estimator, name)))
        self._n_rows = n_rows
        try:
            self._model = deepcopy(model, {id(estimator): blank})
        except _UNCOPIABLE:
            self._model = None

    def __call__(self, X: Any) -> Any:
        if self._model is None:
            raise ValueError(
                "This result lacks the pipeline's preprocessing, because a step can't be pickled "
                "or keeps training rows, which are never saved. Call summary again."
            )
        X = transformed(self._model, X)
        features = check_features(X)
        validate_data(final_estimator(self._model), X, reset=False, skip_check_array=True)
        return features

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        try:
            _RowGuard(self._n_rows).dump(self._model)
        except _UNCOPIABLE:
            return vars(self) | {"_model": None}
        return vars(self)


class _RowGuard(pickle.Pickler):
    """Refuses whatever has an entry for each training row, or is known to keep some rows."""

    def __init__(self, n_rows: int) -> None:
        super().__init__(BytesIO())
        self._n_rows = n_rows

    def persistent_id(self, value: Any) -> None:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        is_by_row = isinstance(shape, tuple) and shape[:1] == (self._n_rows,)
        if is_by_row or not _ROW_ATTRIBUTES.isdisjoint(getattr(value, "__dict__", ())):
            raise pickle.PicklingError("It keeps training rows.")
