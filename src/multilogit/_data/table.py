"""A user's features, labels and weights, checked and ready to be cut into shards."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from multilogit._data.features import check_features
from multilogit._data.labels import Census, Encoding, distinct
from multilogit._data.lazy import refuse_lazy
from multilogit._data.moments import Moments, column_sums, moments
from multilogit._data.rows import LocalRows, Rows, total
from multilogit._data.shard import even_slices, row_view
from multilogit._data.targets import Targets, check_offset, check_offset_classes, check_weights
from multilogit._data.threads import Threads, core_count
from multilogit._tuning import BLOCK_ENTRIES, LISTED_COLUMNS
from multilogit._typing import Array, Matrix


class Table(ABC):
    """Training data, wherever it is."""

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    def close(self) -> None:  # noqa: B027 (most tables hold nothing)
        """Release whatever the table holds outside this process."""

    @abstractmethod
    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(part, *arguments)` over the `LocalTable`s that make this one up."""

    def means(self, total_weight: float, threads: Threads) -> Array:
        """The weighted mean of each column."""
        return self.sum(LocalTable.column_sums, total_weight)

    @abstractmethod
    def narrowed(self, columns: Array) -> Table:
        """With only these sorted `columns`, which include all the `stored_columns`."""

    @abstractmethod
    def rows(self, encoding: Encoding, threads: Threads) -> Rows: ...


@dataclass
class LocalTable(Table):
    """A dense or CSR matrix in this process. Row i has the label `labels[targets.labels[i]]`."""

    X: Matrix
    labels: Array
    targets: Targets
    # Found by the first fit that can use it, and shared with the folds made from this table.
    row_space: Any = None

    @classmethod
    def checked(cls, X: Any, y: Any, sample_weight: Any, offset: Any = None) -> LocalTable:
        refuse_lazy(X, y, sample_weight, offset)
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
        return cls(X, labels, Targets(index, weights, check_offset(offset, len(index), labels)))

    @property
    def n_features(self) -> int:
        return self.X.shape[1]

    @property
    def is_dense(self) -> bool:
        return not sparse.issparse(self.X)

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self, *arguments)

    def stored_columns(self) -> list[Array]:
        """Those that have entries, in a list so that adding them up joins them."""
        if self.is_dense:
            return [np.arange(self.n_features)]
        if not self._can_list_columns:
            return [np.unique(self.X.indices)]
        is_stored = np.zeros(self.n_features, bool)
        is_stored[self.X.indices] = True
        return [is_stored.nonzero()[0]]

    @property
    def _can_list_columns(self) -> bool:
        """Whether an array over the columns, which beats sorting, is small beside the entries."""
        return self.n_features <= LISTED_COLUMNS * self.X.nnz

    def narrowed(self, columns: Array) -> LocalTable:
        if len(columns) == self.n_features:
            return self
        X = self.X
        if self._can_list_columns:
            ranks = np.empty(self.n_features, X.indices.dtype)
            ranks[columns] = np.arange(len(columns))
            indices = ranks.take(X.indices)
        else:
            indices = np.searchsorted(columns, X.indices).astype(X.indices.dtype)
        return replace(
            self, X=sparse.csr_array((X.data, indices, X.indptr), (X.shape[0], len(columns)))
        )

    def means(self, total_weight: float, threads: Threads) -> Array:
        count = min(core_count(), self.X.size // BLOCK_ENTRIES, self.X.size // self.n_features)
        shares = even_slices(self.X.shape[0], max(count, 1))
        return total(threads.map(partial(self.column_sums, total_weight), shares))

    def column_sums(self, total_weight: float, rows: slice | None = None) -> Array:
        """These rows' part of the weighted means."""
        rows = rows or slice(0, self.X.shape[0])
        weights = self.targets[rows].weights_or_ones
        return column_sums(row_view(self.X, rows), weights / total_weight)

    def census(self) -> Census:
        index, weights, size = self.targets.labels, self.targets.weights, len(self.labels)
        has_offsets = self.targets.offsets is not None
        if weights is None:
            counts = np.bincount(index, minlength=size)
            return Census(self.labels, counts.astype(float), counts, 1.0, has_offsets)
        weighted = weights > 0
        return Census(
            self.labels,
            np.bincount(index, weights, size),
            np.bincount(index[weighted], minlength=size),
            weights.min(where=weighted, initial=np.inf),
            has_offsets,
        )

    def moments(self) -> Moments | None:
        return moments(self.X, self.targets.weights_or_ones)

    def encoded(self, encoding: Encoding) -> Targets:
        """The targets in terms of the classes that the fit has, with their final weights."""
        given, position = self.targets, np.searchsorted(encoding.labels, self.labels)
        codes, weights, offsets = encoding.codes[position].take(given.labels), given.weights, None
        if (encoding.factors != 1).any():
            weights = encoding.factors[position][given.labels] * given.weights_or_ones
        if given.offsets is not None:
            check_offset_classes(given.offsets, len(encoding.is_present))
            offsets = _from_own_class(given.offsets[:, encoding.is_present], codes, weights)
        return Targets(codes, weights, offsets, given.clusters)

    def rows(self, encoding: Encoding, threads: Threads) -> Rows:
        return LocalRows.split(self.X, self.encoded(encoding), encoding.n_classes, threads)


def _from_own_class(offsets: Array, codes: Array, weights: Array | None) -> Array:
    """Less the offset of each row's own class, so that what they share costs no digits."""
    own = offsets[np.arange(len(codes)), codes]
    if weights is not None:
        own[weights == 0] = 0
    if own.min() == -np.inf:
        raise ValueError(f"offset masks the own label of row {own.argmin()}, which can't happen.")
    return offsets - own[:, None]
