"""Labels and weights: checking them, counting them, and turning them into class indices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from multilogit._typing import Array


@dataclass
class Census:
    """The labels seen, sorted, with the total weight and the number of weighted rows of each."""

    labels: Array
    weights: Array
    counts: Array
    lightest: float
    has_offsets: bool

    def __add__(self, other: Census) -> Census:
        labels, index = distinct(np.concatenate([self.labels, other.labels]))
        return Census(
            labels,
            np.bincount(index, np.append(self.weights, other.weights)),
            np.bincount(index, np.append(self.counts, other.counts)),
            min(self.lightest, other.lightest),
            self.has_offsets,
        )


@dataclass
class Encoding:
    """For each of the sorted `labels`, its class index in the fit and a factor on its weights."""

    labels: Array
    codes: Array
    factors: Array
    # For each of the model's classes, whether the fit has it.
    is_present: Array

    @property
    def n_classes(self) -> int:
        return int(np.count_nonzero(self.is_present))


def as_array(values: Any, name: str) -> Array:
    """A column as a plain array, without turning missing values into ordinary ones."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"Input {name} contains masked values. Drop those rows.")
    if isinstance(values, list | tuple):
        is_text = {issubclass(kind, str) for kind in set(map(type, values))}
        if len(is_text) > 1:  # NumPy would turn NaN and numbers into strings
            return np.array(values, dtype=object)
    if hasattr(values, "iloc") and values.shape[1:] == (1,):  # a frame forgets nullable types
        return np.asarray(values.iloc[:, 0])[:, None]
    return np.asarray(values)


def distinct(y: Any, name: str = "y") -> tuple[Array, Array]:
    """The sorted distinct labels of `y`, and each row's index into them."""
    y = as_array(y, name)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind == "O":
        return _distinct_objects(y.tolist(), name)
    labels = np.unique(y)
    if y.dtype.kind in "fmM" and np.isnan(labels).any():
        raise _missing(name)
    if y.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"Input {name} contains infinity, which is not a label.")
    if y.dtype.kind == "c" or (y.dtype.kind == "f" and (labels != labels.round()).any()):
        raise ValueError(
            f"Unknown label type: continuous. {name} must hold class labels; for a number, use "
            "a regressor or bin it first."
        )
    return labels, np.searchsorted(labels, y).astype(np.min_scalar_type(len(labels)))


def _distinct_objects(values: list[Any], name: str) -> tuple[Array, Array]:
    seen = set(values)
    # NaN, NaT and pandas' NA are the values that do not equal themselves.
    if any(value is None or str(value == value) != "True" for value in seen):
        raise _missing(name)
    if not all(isinstance(value, str) for value in seen):
        kinds = ", ".join(sorted({type(value).__name__ for value in seen}))
        raise ValueError(
            f"Unknown label type: {name} is an array of objects ({kinds}). Make the labels all "
            "strings, or give them a numeric type."
        )
    index = {label: position for position, label in enumerate(sorted(seen))}
    codes = np.fromiter(map(index.__getitem__, values), np.min_scalar_type(len(seen)), len(values))
    return np.array(list(index), dtype=object), codes


def _missing(name: str) -> ValueError:
    return ValueError(f"Input {name} contains NaN or another missing label. Drop those rows.")


def positions(labels: Array, among: Array) -> Array:
    """Where each label stands in `among`, or -1."""
    if labels is among:
        return np.arange(len(labels))
    index = {label: position for position, label in enumerate(among.tolist())}
    return np.array([index.get(label, -1) for label in labels.tolist()], dtype=np.intp)
