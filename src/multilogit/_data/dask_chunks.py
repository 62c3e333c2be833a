"""Dask collections as lists of row chunks: aligning them, summing over them, predicting on them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from multilogit._data.labels import as_array
from multilogit._data.lazy import is_lazy
from multilogit._data.rows import total
from multilogit._extras import import_extra
from multilogit._typing import Array

dask = import_extra("dask", "dask")
dask_array = import_extra("dask.array", "dask")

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


def row_chunks(values: Any) -> tuple[list[Any], list[float]]:
    """Delayed chunks of whole rows, and their lengths, which are NaN where unknown."""
    if not isinstance(values, dask_array.Array):
        chunks = values.to_delayed()
        return chunks, [np.nan] * len(chunks)
    if values.ndim == 2 and values.numblocks[1] > 1:
        values = values.rechunk({1: -1})
    return list(values.to_delayed().ravel()), list(values.chunks[0])


def aligned(X: Any, y: Any, sample_weight: Any) -> tuple[list[tuple[Any, Any, Any]], int]:
    """Each non-empty chunk of `X` with its rows of `y` and `sample_weight`, and the row count."""
    of_X, of_y, of_weights = _in_one_order([X, y, sample_weight])
    chunks, lengths = _measured(*of_X)
    if not sum(lengths):
        raise ValueError("X has 0 samples, and at least 1 is required.")
    columns = [
        _cut_like(lengths, y, of_y, "y"),
        _cut_like(lengths, sample_weight, of_weights, "sample_weight"),
    ]
    rows = zip(lengths, chunks, *columns, strict=True)
    return [(X, y, weights) for length, X, y, weights in rows if length], sum(lengths)


def _in_one_order(columns: list[Any]) -> list[Any]:
    """`row_chunks` of each lazy column, and None for the others.

    A shuffle on disk orders rows by chance. If each column had its own, rows would get the wrong
    labels, so they must share one.
    """
    given = [values for values in columns if values is not None and not np.isscalar(values)]
    chunked = [row_chunks(values) if is_lazy(values) else None for values in columns]
    shuffles = [_disk_shuffles(each[0]) for each in chunked if each]
    if not any(shuffles) or shuffles.count(shuffles[0]) == len(given):
        return chunked
    X = given[0]
    if not all(hasattr(v, "map_partitions") and v.npartitions == X.npartitions for v in given):
        raise ValueError(
            "X or y comes from a Dask shuffle, merge or sort, whose row order is left to chance, "
            "so they can't be matched. Take both straight from one DataFrame, or persist it first."
        )
    options = {"enforce_metadata": False, "align_dataframes": False, "transform_divisions": False}
    bundles = X.map_partitions(_bundle, *given[1:], meta=(None, object), **options).to_delayed()
    parts = (([each[n] for each in bundles], [np.nan] * len(bundles)) for n in range(len(given)))
    return [each and next(parts) for each in chunked]


def _disk_shuffles(chunks: list[Any]) -> set[Any]:
    return {key for key in chunks[0].dask if dask.utils.key_split(key) == "zpartd"}


def _bundle(*chunks: Any) -> tuple[Any, ...]:
    return chunks


def _measured(chunks: list[Any], lengths: list[float]) -> tuple[list[Any], list[int]]:
    if np.isnan(lengths).any():
        lengths = dask.compute(*map(dask.delayed(_length), chunks))
    return chunks, list(map(int, lengths))


def _length(chunk: Any) -> int:
    return chunk.shape[0]


def _cut_like(lengths: list[int], values: Any, chunked: Any, name: str) -> list[Any]:
    if values is None or np.isscalar(values):
        return [values] * len(lengths)
    chunks, own_lengths = _measured(*chunked) if chunked else ([], [len(values)])
    if sum(own_lengths) != sum(lengths):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(lengths)} and "
            f"{sum(own_lengths)}."
        )
    if not chunked:
        return np.split(as_array(values, name), np.cumsum(lengths)[:-1])
    if own_lengths == lengths:
        return chunks
    starts, edges = np.cumsum([0, *own_lengths]), np.cumsum([0, *lengths])
    firsts = np.searchsorted(starts, edges[:-1], side="right") - 1
    ends = np.searchsorted(starts, edges[1:])
    return [
        dask.delayed(_rows_of)(chunks[first:end], int(edge - starts[first]), length)
        for first, end, edge, length in zip(firsts, ends, edges[:-1], lengths, strict=True)
    ]


def _rows_of(chunks: list[Any], start: int, length: int) -> Array:
    return np.concatenate([np.asarray(chunk) for chunk in chunks if len(chunk)])[start:][:length]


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


def map_rows(function: Callable[[Any], Array], X: Any, like: Array) -> Any:
    """A lazy array of `function` on each chunk of `X`. Results are shaped as `like`'s rows."""
    shared = once([function, like[:0]])
    results = [
        dask_array.from_delayed(
            dask.delayed(_apply)(shared, chunk), (length, *like.shape[1:]), meta=like[:0]
        )
        for chunk, length in zip(*row_chunks(X), strict=True)
    ]
    return dask_array.concatenate(results)


def _apply(shared: list[Any], chunk: Any) -> Array:
    function, empty = shared
    return function(chunk) if chunk.shape[0] else empty


def sum_rows(function: Callable[[Any, Any, Any], Any], X: Any, y: Any, sample_weight: Any) -> Any:
    """Add up `function(X, y, sample_weight)` over the chunks."""
    shared = once([function])
    return tree_sum([dask.delayed(shared[0])(*chunk) for chunk in aligned(X, y, sample_weight)[0]])
