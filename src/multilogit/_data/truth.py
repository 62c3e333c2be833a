"""The true labels and the weights that predictions are scored against."""

from typing import Any

import numpy as np

from multilogit._data.labels import as_array, distinct
from multilogit._data.targets import check_offset, check_weights
from multilogit._typing import Array


def check_truth(y: Any, n_rows: int, name: str = "y_true") -> tuple[Array, Array]:
    """The sorted distinct labels of `y`, and each row's index into them."""
    labels = as_array(y, name)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one label for each of the {n_rows} rows; got shape {labels.shape}."
        )
    return distinct(labels.ravel(), name)


def class_index(label: Any, classes: Array) -> int:
    """Where the one `label` that a user asks about stands in `classes`."""
    found = [index for index, each in enumerate(classes) if np.ndim(label) == 0 and each == label]
    if not found:
        raise ValueError(f"label={label!r} is not one of the classes, {classes}.")
    return found[0]


def check_score_weights(sample_weight: Any, n_rows: int) -> Array | None:
    weights = check_weights(sample_weight, n_rows)
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is all zero.")
    return weights


def refuse_masked_truth(offset: Any, truth: Array, weights: Array | None) -> None:
    """`truth` is each row's class index, or -1 for a label that the model doesn't know."""
    offsets = check_offset(offset, len(truth))
    if offsets is None:
        return
    is_masked = (offsets[np.arange(len(truth)), truth] == -np.inf) & (truth >= 0)
    if is_masked.any(where=weights is None or weights > 0):
        raise ValueError("offset masks a row's own label, which it thereby calls impossible.")
