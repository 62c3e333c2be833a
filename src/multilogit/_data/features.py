"""Checking a user's `X`."""

from datetime import date, time, timedelta
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from multilogit._typing import Array, Matrix

_TEXT = (
    "raw strings, and the model needs numbers. Put a vectorizer or an encoder before it, such as "
    "CountVectorizer or OneHotEncoder."
)
_DATES = "dates or durations. Convert them to numbers, such as days since a fixed date."
_OTHER = "values that are missing or are not numbers. Convert them, or drop them."
_DATE_TYPES = (date, time, timedelta, np.datetime64, np.timedelta64)
_MOST_NAMES = 10


def check_features(X: Any) -> Matrix:
    """`X` as a dense or CSR matrix of numbers, copied only if it must be.

    NaN and infinity are left for the first pass over the values to find.
    """
    is_plain = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    if is_plain and X.ndim == 2 and X.dtype.kind in "fiu" and min(X.shape):
        return X
    if isinstance(X, np.ma.MaskedArray) and np.ma.is_masked(X):
        raise ValueError("Input X contains masked values. Drop those rows, or fill them in.")
    if hasattr(type(X), "columns") and hasattr(type(X), "dtypes"):
        _check_columns(X)
    try:
        checked = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        if checked.dtype.kind in "mM":
            raise ValueError(f"X holds {_DATES}")
        return checked.astype(np.float64) if checked.dtype.kind == "O" else checked
    except ValueError as error:
        if _holds_text(X):
            raise ValueError(f"X holds {_TEXT}") from error
        raise


def _check_columns(frame: Any) -> None:
    """Name the columns of a pandas or polars frame that are not numbers."""
    faults: dict[str, list[Any]] = {}
    for position, dtype in enumerate(frame.dtypes):
        if getattr(dtype, "kind", "O") in "biufc" or getattr(dtype, "is_numeric", bool)():
            continue
        column = frame.iloc[:, position] if hasattr(frame, "iloc") else frame[:, position]
        if fault := _fault(np.asarray(column)):
            faults.setdefault(fault, []).append(frame.columns[position])
    if faults:
        raise ValueError(" ".join(_described(*each) for each in faults.items()))


def _fault(column: Array) -> str | None:
    """What the column holds, unless it converts to numbers."""
    if column.dtype.kind in "mM":
        return _DATES
    if column.ndim != 1 or column.dtype.kind == "V":
        return _OTHER
    kinds = set(map(type, column)) if column.dtype.kind == "O" else {column.dtype.type}
    if any(issubclass(kind, _DATE_TYPES) for kind in kinds):
        return _DATES
    try:
        column.astype(np.float64)
    except TypeError, ValueError:
        return _TEXT if any(issubclass(kind, str | bytes) for kind in kinds) else _OTHER
    return None


def _described(fault: str, names: list[Any]) -> str:
    listed = ", ".join(map(repr, names[:_MOST_NAMES]))
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return f"In the column{'s' * (len(names) > 1)} {listed}{rest}, X holds {fault}"


def _holds_text(X: Any) -> bool:
    first_rows = np.atleast_1d(np.asarray(X, dtype=object))[:100]
    return any(isinstance(value, str | bytes) for value in first_rows.flat)
