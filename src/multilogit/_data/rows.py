"""All the rows of a fit, as shards that can be summed over."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import batched
from typing import Any

import numpy as np
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.block import Block
from multilogit._data.columns import Columns
from multilogit._data.shard import Shard, even_slices, row_view
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads, core_count
from multilogit._typing import Array, Matrix


class Rows(ABC):
    """Shards of rows, wherever they are."""

    # Whether the rows may be sampled, or read in a second set of working columns.
    can_copy = False

    @abstractmethod
    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(shard, *arguments)` over the shards with `add`, in a fixed order."""

    @abstractmethod
    def in_columns(self, columns: Columns) -> Rows:
        """The same rows, ready to be read as blocks of these working columns."""

    def sample(self, chances: Callable[[Block], Array], n_classes: int) -> Rows:
        """A reweighted random sample of dense rows, if `can_copy`."""
        raise NotImplementedError


def add(left: Any, right: Any) -> Any:
    """Add numbers, arrays, or tuples of them, in place in `left`. None is nothing."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        return tuple(map(add, left, right, strict=True))
    left += right
    return left


def total(parts: Any) -> Any:
    """Add up `parts` one at a time, so that only two are alive at once."""
    result = None
    for part in parts:
        result = add(result, part)
        del part
    return result


class LocalRows(Rows):
    """Rows in this process's memory, or mapped into it, shared out among threads."""

    can_copy = True

    def __init__(self, shards: list[Shard], threads: Threads, kept_itemsize: int) -> None:
        self._shards, self._threads, self._kept_itemsize = shards, threads, kept_itemsize

    @classmethod
    def split(cls, X: Matrix, targets: Targets, n_classes: int, threads: Threads) -> LocalRows:
        """Share out a dense or CSR matrix. The shares ignore thread limits, and so do results."""
        n_rows = X.shape[0]
        entries = 8 * X.nnz if sparse.issparse(X) else X.size
        work = entries * (n_classes + 8) + 64 * n_rows * n_classes
        least = tuning.SHARD_WORK
        if sparse.issparse(X):
            least += tuning.SHARD_COEFFICIENT_WORK * X.shape[1] * n_classes
        shares = even_slices(n_rows, min(core_count(), n_rows, max(work // least, 1)))

        def cut(number: int) -> Shard:
            rows = shares[number]
            return Shard.cut(number, row_view(X, rows), targets[rows], n_classes, threads)

        return cls(threads.map(cut, range(len(shares))), threads, _kept_itemsize(X))

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        parts = self._threads.map(lambda shard: function(shard, *arguments), self._shards)
        while len(parts) > tuning.SERIAL_SUMS:
            parts = self._threads.map(total, list(batched(parts, 2, strict=False)))
        return total(parts)

    def sample(self, chances: Callable[[Block], Array], n_classes: int) -> Rows:
        matrices, targets = zip(*self.sum(Shard.sample, chances), strict=True)
        X = np.concatenate(matrices)
        return LocalRows.split(X, Targets.concatenate(targets), n_classes, self._threads)

    def in_columns(self, columns: Columns) -> LocalRows:
        shards = [shard.in_columns(columns, self._kept_itemsize) for shard in self._shards]
        return LocalRows(shards, self._threads, self._kept_itemsize)


def _kept_itemsize(X: Matrix) -> int:
    """The widest precision in which a working copy of `X` may be kept."""
    if sparse.issparse(X) or 8 * X.size <= tuning.SMALL_COPY_BYTES:
        return 8
    owner = X
    while isinstance(owner, np.ndarray) and not isinstance(owner, np.memmap):
        owner = owner.base
    is_mapped = isinstance(owner, np.memmap)
    return 0 if is_mapped or 4 * X.size > tuning.LARGEST_COPY_BYTES else 4
