"""Dask collections as lists of row chunks: summing over them, and predicting on them."""

from collections.abc import Callable
from copy import deepcopy
from itertools import compress
from typing import Any

import numpy as np

from multilogit._data.dask_pairing import dask, dask_array, paired
from multilogit._data.rows import total
from multilogit._extras import import_extra
from multilogit._typing import Array

_BRANCHES = 8


def header(X: Any) -> Any:
    """No rows of `X`, in memory, for scikit-learn to read the columns from."""
    if hasattr(X, "columns"):
        return import_extra("pandas", "dask").DataFrame(columns=X.columns)
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array, with a row for each sample, but it is {X.ndim}D.")
    if np.isnan(X.shape[1]):
        raise ValueError("The number of columns in X is unknown. Call X.compute_chunk_sizes().")
    return np.empty((0, X.shape[1]))


def aligned(X: Any, **per_row: Any) -> tuple[list[Any], int]:
    """Each non-empty chunk of `X` in a delayed tuple with its rows of `per_row`; and the count."""
    chunks, lengths = paired(X, per_row, measure=True)
    if not sum(lengths):
        raise ValueError("X has 0 samples, and at least 1 is required.")
    return list(compress(chunks, lengths)), sum(lengths)


def tree_sum(parts: list[Any]) -> Any:
    """Add up delayed `parts` on the workers, in a fixed order, and fetch the result."""
    while len(parts) > 1:
        groups = (parts[start : start + _BRANCHES] for start in range(0, len(parts), _BRANCHES))
        parts = [dask.delayed(_total)(group) for group in groups]
    return parts[0].compute(optimize_graph=False)


def _total(parts: list[Any]) -> Any:
    # `total` adds in place, and a task that is run again must find its inputs unchanged.
    first, *others = [part for part in parts if part is not None] or [None]
    return total([deepcopy(first), *others])


def once(value: Any) -> Any:
    """`value` as one node of the graph, so that it is sent once however many tasks read it."""
    return dask.delayed(value, traverse=False)


def map_rows(function: Callable[..., Array], X: Any, like: Array, *per_row: Any) -> Any:
    """A lazy array of `function(X[, offset])` on each chunk. Its rows are shaped as `like`'s."""
    shared = once([function, like[:0]])
    chunks, lengths = paired(X, dict(zip(["offset"][: len(per_row)], per_row, strict=True)), False)
    results = [
        dask_array.from_delayed(
            dask.delayed(_apply)(shared, chunk), (length, *like.shape[1:]), meta=like[:0]
        )
        for chunk, length in zip(chunks, lengths, strict=True)
    ]
    return dask_array.concatenate(results)


def sum_rows(function: Callable[..., Any], X: Any, *per_row: Any) -> Any:
    """Add up `function(X, y, sample_weight[, offset])` over the chunks."""
    shared, names = once([function, None]), ["y", "sample_weight", "offset"][: len(per_row)]
    chunks, _ = aligned(X, **dict(zip(names, per_row, strict=True)))
    return tree_sum([dask.delayed(_apply)(shared, chunk) for chunk in chunks])


def _apply(shared: list[Any], chunk: tuple[Any, ...]) -> Any:
    function, empty = shared
    return function(*chunk) if chunk[0].shape[0] else empty
