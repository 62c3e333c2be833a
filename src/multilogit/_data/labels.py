"""Labels and weights: checking them, counting them, and turning them into class indices."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from multilogit._typing import Array

# Fewer strings than this are sorted sooner than they are hashed.
_FEWEST_HASHED = 200
# Knuth's prime near 2³² / φ, whose powers spread letters over all the bits.
_HASH_BASE = 2654435761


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
    if hasattr(type(y), "factorize") and y.ndim == 1 and not isinstance(y.dtype, np.dtype):
        # pandas numbers its strings and categories without making an object of each row.
        index, seen = y.factorize()
        if (index < 0).any():
            raise _missing(name)
        return _renumbered(np.asarray(seen), index, name)
    y = as_array(y, name)
    if y.ndim != 1:
        y = column_or_1d(y, warn=True)
    if y.dtype.kind in "OT":
        labels, index = _distinct_objects(y.tolist(), name)
        return labels.astype(y.dtype, copy=False), index
    if y.dtype.kind == "U" and len(y) >= _FEWEST_HASHED and (found := _by_hash(y)):
        return _renumbered(*found, name)
    labels, index = _distinct_values(y)
    if y.dtype.kind in "fmM" and np.isnan(labels).any():
        raise _missing(name)
    if y.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError(f"Input {name} contains infinity, which is not a label.")
    if y.dtype.kind == "c" or (y.dtype.kind == "f" and (labels != labels.round()).any()):
        raise ValueError(
            f"Unknown label type: continuous. {name} must hold class labels; for a number, use "
            "a regressor or bin it first."
        )
    return labels, index


def _distinct_values(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind in "iu" and len(y) and y.min() >= 0 and y.max() < len(y):
        is_seen = np.bincount(y.astype(np.intp, copy=False)) > 0
        labels = np.flatnonzero(is_seen).astype(y.dtype)
        return labels, (is_seen.cumsum() - 1).astype(np.min_scalar_type(len(labels))).take(y)
    labels = np.unique(y)
    return labels, np.searchsorted(labels, y).astype(np.min_scalar_type(len(labels)))


def _by_hash(y: Array) -> tuple[Array, Array] | None:
    """The distinct strings in any order, and each row's index; None if two hashes collide."""
    letters = np.ascontiguousarray(y).view(np.uint32).reshape(len(y), -1)
    powers = np.full(letters.shape[1], _HASH_BASE, np.uint32).cumprod(dtype=np.uint32)
    hashes, index = _distinct_values(np.einsum("ij,j->i", letters, powers))
    examples = np.empty(len(hashes), np.intp)
    examples[index] = np.arange(len(y))
    # With every row distinct there is nothing to gain.
    is_exact = len(hashes) < len(y) and np.array_equal(letters[examples].take(index, 0), letters)
    return (y[examples], index) if is_exact else None


def _renumbered(seen: Array, index: Array, name: str) -> tuple[Array, Array]:
    labels, ranks = distinct(seen, name)
    return labels, ranks.take(index)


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
    index = {label: position for position, label in enumerate(as_keys(among))}
    return np.array([index.get(label, -1) for label in as_keys(labels)], dtype=np.intp)


def as_keys(labels: Iterable[Any]) -> list[Any]:
    """Labels as scalars that are equal where the labels are, whatever their type or unit."""
    if isinstance(labels, np.ndarray) and labels.dtype.kind not in "OmM":
        return labels.tolist()
    return list(map(_as_key, labels))


def _as_key(label: Any) -> Any:
    if not isinstance(label, date | timedelta):
        return label
    if hasattr(label, "to_numpy"):  # pandas' own, which have nanoseconds
        return label.to_numpy()
    return np.datetime64(label) if isinstance(label, date) else np.timedelta64(label)
