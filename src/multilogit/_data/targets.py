"""All that comes with each row besides its features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from multilogit._data.labels import as_array, as_keys
from multilogit._model import offsets_by_class
from multilogit._typing import Array


@dataclass(frozen=True)
class Targets:
    """Each field has an entry for each row, or is None. A new input by row is a new field."""

    labels: Array  # indices of classes
    weights: Array | None = None
    offsets: Array | None = None  # rows × classes, added to the logits
    clusters: Array | None = None  # integers, for clustered standard errors

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array | slice) -> Self:
        return self.map(lambda field: field[rows])

    def map(self, function: Callable[[Any], Any]) -> Self:
        """Apply `function` to each field that is present."""
        fields: list[Any] = [None if f is None else function(f) for f in vars(self).values()]
        return type(self)(*fields)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if f[0] is None else np.concatenate(f) for f in fields))  # type: ignore[arg-type]

    def rounded(self, dtype: DTypeLike) -> Self:
        """In this precision, where no weight may vanish."""
        weights, offsets = self.weights, self.offsets
        if weights is not None:
            weights = np.maximum(weights, np.finfo(dtype).tiny).astype(dtype)
        if offsets is not None:
            with np.errstate(over="ignore"):
                offsets = offsets.astype(dtype)
        return replace(self, weights=weights, offsets=offsets)

    @property
    def weights_or_ones(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights


def check_weights(sample_weight: Any, n_rows: int) -> Array | None:
    """`sample_weight` as float64, one for each row."""
    if sample_weight is None:
        return None
    weights = as_array(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {n_rows} rows.")
    if not np.isfinite(weights).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight must not be negative, but it holds {weights.min():g}.")
    return weights


def check_offset(offset: Any, n_rows: int, labels: Array | None = None) -> Array | None:
    """`offset` as float64 rows × classes, or None where it is None or the number 0."""
    if offset is None:
        return None
    if sparse.issparse(offset):
        raise ValueError("offset must be dense. Call its toarray().")
    given = as_array(offset, "offset")
    if given.ndim == 0 and given == 0:
        return None
    if given.dtype == bool:
        raise ValueError("offset holds booleans. For a mask, use np.where(allowed, 0, -np.inf).")
    given = given.astype(np.float64, copy=False)
    if labels is not None and hasattr(offset, "columns"):
        _check_column_order(as_keys(offset.columns), as_keys(labels))
    if given.ndim not in (1, 2) or len(given) != n_rows:
        raise ValueError(
            f"offset has shape {given.shape}. It must be {n_rows} rows × the classes, or with two "
            "classes one log-odds for each row, or 0 for none."
        )
    offsets = offsets_by_class(given[:, 0] if given.shape[1:] == (1,) else given)
    if not (offsets < np.inf).all():
        raise ValueError("offset contains NaN or +inf. Only -inf, to mask a class, is allowed.")
    if not (is_open := (offsets > -np.inf).any(axis=1)).all():
        raise ValueError(f"offset masks every class of row {is_open.argmin()}.")
    return offsets


def _check_column_order(names: list[Any], labels: list[Any]) -> None:
    known = set(labels)
    if known <= set(names) and [name for name in names if name in known] != labels:
        raise ValueError(
            "offset's columns are named for the classes, but not in the sorted order of classes_. "
            "Put them in that order."
        )


def check_offset_classes(offsets: Array | None, n_classes: int) -> None:
    if offsets is not None and offsets.shape[1] != n_classes:
        raise ValueError(
            f"offset is for {offsets.shape[1]} classes, but the model has {n_classes}. Give a row "
            "for each row of X, with a column for each class in the order of classes_."
        )
