"""A user's features, labels and weights, checked and ready to be cut into shards."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array

from multilogit._data.labels import Census, Encoding, check_weights, distinct
from multilogit._data.lazy import is_lazy, refuse_lazy
from multilogit._data.row_space import RowSpace
from multilogit._data.rows import LocalRows, Rows
from multilogit._data.threads import Threads
from multilogit._typing import Array, Matrix


class Table(ABC):
    """Training data, wherever it is."""

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    def close(self) -> None:  # noqa: B027 (most tables hold nothing)
        """Release whatever the table holds outside this process."""

    @abstractmethod
    def census(self) -> Census: ...

    @abstractmethod
    def rows(self, encoding: Encoding, threads: Threads) -> Rows: ...


@dataclass
class LocalTable(Table):
    """A dense or CSR matrix in this process. Row i has the label `labels[label_index[i]]`."""

    X: Matrix
    labels: Array
    label_index: Array
    weights: Array | None
    # Found by the first fit that can use it, and shared with the folds made from this table.
    row_space: RowSpace | None = None

    @classmethod
    def checked(cls, X: Any, y: Any, sample_weight: Any) -> "LocalTable":
        refuse_lazy(X, y, sample_weight)
        X = check_features(X)
        labels, index = distinct(y)
        if len(index) != X.shape[0]:
            raise ValueError(
                f"X and y have inconsistent numbers of samples: {X.shape[0]} and {len(index)}."
            )
        weights = check_weights(sample_weight, len(index))
        if weights is not None and not weights.all():  # the fit will never look at these rows
            with np.errstate(over="ignore", invalid="ignore"):
                assert_all_finite(X, input_name="X")
        return cls(X, labels, index, weights)

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    def census(self) -> Census:
        index, weights, size = self.label_index, self.weights, len(self.labels)
        if weights is None:
            counts = np.bincount(index, minlength=size)
            return Census(self.labels, counts.astype(float), counts, 1.0)
        weighted = weights > 0
        return Census(
            self.labels,
            np.bincount(index, weights, size),
            np.bincount(index[weighted], minlength=size),
            weights.min(where=weighted, initial=np.inf),
        )

    def encoded(self, encoding: Encoding) -> tuple[Array, Array | None]:
        """Each row's class index and final weight."""
        position = np.searchsorted(encoding.labels, self.labels)
        codes = encoding.codes[position][self.label_index]
        if self.weights is None and (encoding.factors == 1).all():
            return codes, None
        weights = encoding.factors[position][self.label_index]
        return codes, weights if self.weights is None else weights * self.weights

    def rows(self, encoding: Encoding, threads: Threads) -> Rows:
        return LocalRows.split(self.X, *self.encoded(encoding), encoding.n_classes, threads)


def open_table(X: Any, y: Any, sample_weight: Any) -> tuple[Table, Any]:
    """The table, and something in memory that has the columns of `X`."""
    if not is_lazy(X):
        return LocalTable.checked(X, y, sample_weight), X
    from multilogit._data.dask_rows import DaskTable, header

    return DaskTable(X, y, sample_weight), header(X)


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
