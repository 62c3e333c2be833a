"""Split a bare estimator or a Pipeline into its preprocessing and its final estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import FeatureUnion, Pipeline
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.frozen import FrozenEstimator


def final_estimator(model: Any) -> Any:
    """Return the last step of `model`, however deeply nested; a bare estimator is its own."""
    return _steps(model)[-1]


def transformed(model: Any, X: Any) -> Any:
    """Return `X` as the final estimator of the fitted `model` sees it."""
    for step in _steps(model)[:-1]:
        X = step.transform(X)
    return X


def reads_text(model: Any) -> bool:
    """Whether `model` passes its whole input through a text vectorizer."""
    return any(hasattr(step, "build_analyzer") for step in _steps(model))


def feature_names(model: Any) -> NDArray[np.object_]:
    """Name the columns that the final estimator sees: as the preprocessing does, or x0, x1..."""
    *preprocessing, estimator = _steps(model)
    names = _names_after(preprocessing, None)
    return np.asarray(_names_in(estimator) if names is None else names, dtype=object)


def _steps(model: Any) -> list[Any]:
    if isinstance(model, FrozenEstimator):
        return _steps(model.estimator)
    if not isinstance(model, Pipeline):
        return [model]
    active = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [leaf for step in active for leaf in _steps(step)]


def _names_in(estimator: Any) -> Any:
    names = getattr(estimator, "feature_names_in_", None)
    return _numbered(estimator.n_features_in_) if names is None else names


def _numbered(count: int) -> list[str]:
    return [f"x{column}" for column in range(count)]


def _names_after(steps: list[Any], names: Any) -> Any:
    """The names of the columns that `steps` make, or None.

    Step by step and branch by branch, so that a nameless step (text cleaning, say) can hide
    neither a later vocabulary nor the columns beside it.
    """
    for step in steps:
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:
            if isinstance(step, ColumnTransformer):
                names = _names_by_columns(step, _names_in(step) if names is None else names)
            else:
                names = _names_of_union(step, names) if isinstance(step, FeatureUnion) else None
    return names


def _names_by_columns(transformer: ColumnTransformer, incoming: Any) -> list[str]:
    incoming, result = np.asarray(incoming, dtype=object), []
    for branch, step, columns in transformer.transformers_:
        place = transformer.output_indices_[branch]
        if not (width := place.stop - place.start):
            continue
        given = _selected(incoming, columns)
        names = _names_after(_steps(step), given)
        if names is None and width == len(given) == 1:
            names = given
        if names is None:  # a bare x0 would pass for the first column of the input
            result += [f"{branch}__{name}" for name in _numbered(width)]
        else:
            result += _prefixed(transformer, branch, names)
    return result


def _selected(names: NDArray[np.object_], columns: Any) -> NDArray[np.object_]:
    """The names that a ColumnTransformer picks, by label, position or mask."""
    if not isinstance(columns, slice):
        columns = np.atleast_1d(columns)
        return columns.astype(object) if isinstance(columns[0], str) else names[columns]
    start, stop = columns.start, columns.stop
    if isinstance(start, str):
        start = list(names).index(start)
    if isinstance(stop, str):
        stop = list(names).index(stop) + 1
    return names[start : stop : columns.step]


def _names_of_union(union: FeatureUnion, incoming: Any) -> list[str] | None:
    result = []
    for branch, step in union.transformer_list:
        if step != "drop":
            # A union doesn't record its branches' widths, so each must have names.
            if (names := _names_after(_steps(step), incoming)) is None:
                return None
            result += _prefixed(union, branch, names)
    return result


def _prefixed(owner: Any, branch: str, names: Any) -> list[str]:
    style = owner.verbose_feature_names_out
    if callable(style):
        return [style(branch, name) for name in names]
    if not isinstance(style, str):
        style = "{transformer_name}__{feature_name}" if style else "{feature_name}"
    return [style.format(transformer_name=branch, feature_name=name) for name in names]
