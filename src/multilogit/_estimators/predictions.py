"""From rows to what each prediction method returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from multilogit._data.apply import apply_model, is_bare
from multilogit._data.features import check_features
from multilogit._data.labels import positions
from multilogit._data.lazy import is_lazy, refuse_lazy
from multilogit._data.targets import check_offset, check_offset_classes, check_weights
from multilogit._data.truth import check_truth, refuse_masked_truth
from multilogit._estimators.parameters import is_offset
from multilogit._model import best_classes, offsets_by_class, to_classes, to_scores
from multilogit._typing import Array, Matrix
from multilogit.special import log_softmax, softmax
lazy from multilogit._data.dask_chunks import header, map_rows, sum_rows

# Called with the outputs of some rows, the model's classes and the type of float to return.
type Finish = Callable[..., Array]


def predict(model: Any, X: Any, finish: Finish, offset: Any) -> Any:
    """`finish` of the fitted `model`'s outputs for `X`; lazy if `X` is."""
    _check_ready(model, offset)
    if is_lazy(X):
        validate_data(model, header(X), reset=False, skip_check_array=True)
        is_single = all(d == np.float32 for d in (X.dtypes if hasattr(X, "columns") else [X.dtype]))
        function = _Predictor.of(model, finish, is_single)
        return map_rows(function, X, function.finish(model.intercept_[None]), *_if_given(offset))
    refuse_lazy(offset)
    features = check_features(X)
    # On one row, scikit-learn's check costs more than the prediction.
    if not is_bare(X) or X.shape[1] != model.n_features_in_ or hasattr(model, "feature_names_in_"):
        validate_data(model, X, reset=False, skip_check_array=True)
    return _Predictor.of(model, finish, features.dtype == np.float32)(features, offset)


def accuracy(model: Any, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
    _check_ready(model, offset)
    if is_lazy(X):
        function = partial(_weight_right, model)
        right, weight = sum_rows(function, X, y, sample_weight, *_if_given(offset))
    else:
        refuse_lazy(y, sample_weight)
        right, weight = _weight_right(model, X, y, sample_weight, offset)
    if not weight:
        raise ValueError("sample_weight is all zero.")
    return float(right / weight)


def scores(outputs: Array, classes: Array, dtype: type) -> Array:
    return to_scores(outputs).astype(dtype, copy=False)


def labels(outputs: Array, classes: Array, dtype: type) -> Array:
    return classes.take(best_classes(outputs))


def probabilities(outputs: Array, classes: Array, dtype: type) -> Array:
    values: Array = softmax(_logits(outputs)).astype(dtype, copy=False)
    if dtype == np.float32:  # rounding up to 1 would turn a real doubt of 1e-8 into certainty
        np.minimum(values, 1 - np.finfo(np.float32).epsneg, out=values)
    return values


def log_probabilities(outputs: Array, classes: Array, dtype: type) -> Array:
    values = log_softmax(_logits(outputs))
    if dtype == np.float32:  # only a masked class may have -inf
        np.maximum(values, np.finfo(np.float32).min, out=values, where=values > -np.inf)
    return values.astype(dtype, copy=False)


def _logits(outputs: Array) -> Array:
    # A mask can make an output +inf, which `softmax` refuses, so it needs an offset's form.
    if outputs.max() == np.inf:
        return offsets_by_class(to_scores(outputs))
    return to_classes(outputs, axis=1)


def _check_ready(model: Any, offset: Any) -> None:
    if not hasattr(model, "coef_"):
        check_is_fitted(model)
    if offset is None and getattr(model, "uses_offset_", False):
        raise ValueError(
            "This model was fitted with an offset, so it needs one for these rows: pass offset=, "
            "or offset=0 for none. scikit-learn's named scorers can't pass it: use "
            "scoring=multilogit.metrics.neg_log_loss_scorer or the model's own score. Searches and "
            "Pipeline.score pass it on only with sklearn.set_config(enable_metadata_routing=True)."
        )


def _if_given(offset: Any) -> list[Any]:
    return [offset] if is_offset(offset) else []


@dataclass
class _Predictor:
    """Just what a chunk needs, so that a later fit can't change a lazy prediction."""

    coef: Matrix
    intercept: Array
    classes: Array
    finish: Callable[[Array], Array]

    @classmethod
    def of(cls, model: Any, finish: Finish, is_single: bool) -> Self:
        dtype = np.float32 if is_single else np.float64
        finish = partial(finish, classes=model.classes_, dtype=dtype)
        return cls(model.coef_, model.intercept_, model.classes_, finish)

    def __call__(self, X: Any, offset: Any = None) -> Array:
        features = check_features(X)
        offsets = check_offset(offset, features.shape[0], self.classes)
        check_offset_classes(offsets, len(self.classes))
        return apply_model(features, self.coef, self.intercept, self.finish, offsets)


def _weight_right(
    model: Any, X: Any, y: Any, sample_weight: Any, offset: Any = 0
) -> tuple[float, float]:
    predicted = predict(model, X, _class_indices, offset)
    seen, index = check_truth(y, len(predicted), "y")
    if isinstance(seen[0], str | bytes) != isinstance(model.classes_[0], str | bytes):
        raise ValueError(
            f"Mix of label input types (string and number): y has {seen.tolist()[0]!r}, and the "
            f"model has {model.classes_.tolist()[0]!r}."
        )
    truth = positions(seen, model.classes_)[index]
    weights = check_weights(sample_weight, len(truth))
    refuse_masked_truth(offset, truth, weights)
    if weights is None:
        return int(np.count_nonzero(predicted == truth)), len(truth)
    return weights[predicted == truth].sum(), weights.sum()


def _class_indices(outputs: Array, classes: Array, dtype: type) -> Array:
    return best_classes(outputs)
