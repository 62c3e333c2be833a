"""One thread's or one worker's share of the rows."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import add

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

import multilogit._tuning as tuning
from multilogit._data.block import Block
from multilogit._data.columns import Columns
from multilogit._data.survey import Survey, survey
from multilogit._data.targets import Targets
from multilogit._data.threads import Threads
from multilogit._model import count_outputs, is_redundant
from multilogit._typing import Array, Matrix


@dataclass
class Shard:
    """Consecutive raw rows, which are read as blocks of working columns.

    Rows of weight zero are skipped, so they are exactly as if absent.
    """

    number: int
    pieces: list[tuple[Matrix, Targets]]
    n_classes: int
    threads: Threads | None = None
    columns: Columns | None = None
    # The widest precision, in bytes, in which loaded blocks are kept between passes.
    kept_itemsize: int = 0
    _kept: dict[int, Block] = field(default_factory=dict)

    @classmethod
    def cut(
        cls,
        number: int,
        X: Matrix,
        targets: Targets,
        n_classes: int,
        threads: Threads | None = None,
    ) -> Shard:
        """Cut a dense or CSR matrix into pieces of one block each."""
        pieces = []
        for rows in even_slices(X.shape[0], -(-X.shape[0] // _block_rows(X, n_classes))):
            piece = row_view(X, rows)
            if sparse.issparse(piece):
                # By column, the products run through the coefficients once, in order.
                piece = sparse.csc_array(piece.tocsc(), dtype=np.float64)
                piece.sum_duplicates()
            if targets.weights is None or targets.weights[rows].any():
                pieces.append((piece, targets[rows]))
        return cls(number, pieces, n_classes, threads)

    def survey(self) -> Survey | None:
        surveys = (
            survey(self._raw(index)[0], find_centre=index == 0) for index in range(len(self.pieces))
        )
        return reduce(add, surveys) if self.pieces else None

    def in_columns(self, columns: Columns, kept_itemsize: int) -> Shard:
        return replace(self, columns=columns, kept_itemsize=kept_itemsize, _kept={})

    def blocks(self, dtype: DTypeLike) -> Iterator[Block]:
        """Each block in turn, in the given precision."""
        assert self.columns is not None
        for index in range(len(self.pieces)):
            self._check_cancelled()
            block = self._kept.get(index)
            if block is None or block.matrix.dtype != dtype:
                self._kept.pop(index, None)
                X, targets = self._raw(index)
                matrix = self.columns.load(X, dtype)
                block = Block(matrix, targets.rounded(dtype), (self.number, index))
                if np.dtype(dtype).itemsize <= self.kept_itemsize:
                    if sparse.issparse(X) and is_redundant(count_outputs(self.n_classes)):
                        block.transposed = block.matrix.tocsr().T
                    n_logits = self.n_classes * sum(len(each) for _, each in self.pieces)
                    block.remembers = n_logits <= tuning.REMEMBERED_LOGITS
                    self._kept[index] = block
            yield block

    def sample(self, chances: Callable[[Block], Array]) -> list[tuple[Array, Targets]]:
        """Dense raw rows drawn by their `chances`, with their labels and compensating weights."""
        samples = []
        for index, block in enumerate(self.blocks(np.float32)):
            X, targets = self._raw(index)
            chance = np.minimum(chances(block), 1)
            rows = np.flatnonzero(block.draws < chance)
            weights = targets.weights_or_ones[rows] / chance[rows]
            samples.append((X[rows], replace(targets[rows], weights=weights)))
        return samples

    def _raw(self, index: int) -> tuple[Matrix, Targets]:
        self._check_cancelled()
        X, targets = self.pieces[index]
        if targets.weights is None or targets.weights.all():
            return X, targets
        rows = np.flatnonzero(targets.weights)
        return X[rows], targets[rows]

    def _check_cancelled(self) -> None:
        if self.threads is not None and self.threads.cancelled:
            raise CancelledError


def even_slices(length: int, count: int) -> list[slice]:
    """Cut `range(length)` into `count` slices of nearly equal size."""
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def row_view(X: Matrix, rows: slice) -> Matrix:
    """Consecutive rows of a dense or CSR matrix. SciPy's own slicing is much slower."""
    if not sparse.issparse(X):
        return X[rows]
    ends = X.indptr[rows.start : rows.stop + 1]
    entries, shape = slice(ends[0], ends[-1]), (len(ends) - 1, X.shape[1])
    return sparse.csr_array((X.data[entries], X.indices[entries], ends - ends[0]), shape=shape)


def _block_rows(X: Matrix, n_classes: int) -> int:
    cached = tuning.BLOCK_LOGITS // n_classes
    if sparse.issparse(X):
        return max(2 * cached, min(X.shape[1], tuning.MOST_BLOCK_LOGITS // n_classes), 1)
    return max(min(cached, tuning.BLOCK_ENTRIES // X.shape[1]), tuning.LEAST_BLOCK_ROWS)
