"""Split a bare estimator or a Pipeline into its preprocessing and its final estimator."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline


def final_estimator(model: Any) -> Any:
    """Return the last step of `model`, however deeply nested; a bare estimator is its own."""
    return _steps(model)[-1]


def transformed(model: Any, X: Any) -> Any:
    """Return `X` as the final estimator of the fitted `model` sees it."""
    for step in _steps(model)[:-1]:
        X = step.transform(X)
    return X


def feature_names(model: Any) -> NDArray[np.object_]:
    """Name the columns that the final estimator sees: as the preprocessing does, or x0, x1..."""
    *preprocessing, estimator = _steps(model)
    names = None
    # Step by step, so that a nameless step (text cleaning, say) can't hide a later vocabulary.
    for step in preprocessing:
        try:
            names = step.get_feature_names_out(names)
        except AttributeError:
            names = None
    if names is None:
        names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        names = [f"x{column}" for column in range(estimator.n_features_in_)]
    return np.asarray(names, dtype=object)


def _steps(model: Any) -> list[Any]:
    if not isinstance(model, Pipeline):
        return [model]
    active = (step for _, step in model.steps if step not in (None, "passthrough"))
    return [leaf for step in active for leaf in _steps(step)]
