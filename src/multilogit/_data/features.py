"""Checking a user's `X`."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from multilogit._typing import Matrix


def check_features(X: Any) -> Matrix:
    """`X` as a dense or CSR matrix of numbers, copied only if it must be.

    NaN and infinity are left for the first pass over the values to find.
    """
    is_plain = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    if is_plain and X.ndim == 2 and X.dtype.kind in "fiu" and min(X.shape):
        return X
    if np.ma.is_masked(X):
        raise ValueError("Input X contains masked values. Drop those rows, or fill them in.")
    try:
        checked = check_array(X, accept_sparse="csr", ensure_all_finite=False, input_name="X")
        return checked.astype(np.float64) if checked.dtype.kind == "O" else checked
    except np.exceptions.DTypePromotionError as error:
        raise ValueError("X has columns that are not numbers. Convert dates to numbers.") from error
    except ValueError as error:
        if _holds_text(X):
            raise ValueError(
                "X holds raw strings, and the model needs numbers. Put a vectorizer or an "
                "encoder before it, such as CountVectorizer or OneHotEncoder."
            ) from error
        raise


def _holds_text(X: Any) -> bool:
    first_rows = np.atleast_1d(np.asarray(X, dtype=object))[:100]
    return any(isinstance(value, str | bytes) for value in first_rows.flat)
