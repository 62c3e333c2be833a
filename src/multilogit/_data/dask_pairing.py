"""Pair each chunk of a Dask `X` with its own rows of the labels, weights and offsets.

Dask plans each collection's query apart and runs it afresh, and a shuffle need not order rows the
same way twice. So all the columns are planned as one graph, in which they must have been through
the very same shuffles, and one task takes a chunk's rows of every column from their outputs.
The same goes for a user's function of each partition, which may be random.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse

from multilogit._data.dask_lineage import Lineage, core, task_spec
from multilogit._data.labels import as_array
from multilogit._data.lazy import is_lazy
from multilogit._extras import import_extra

dask = import_extra("dask", "dask")
dask_array = import_extra("dask.array", "dask")
Delayed = import_extra("dask.delayed", "dask").Delayed
HighLevelGraph = import_extra("dask.highlevelgraph", "dask").HighLevelGraph

# Enough that labels in a new order are most unlikely to match them all.
_SAMPLED_ROWS = 64
_BY_CHANCE = (
    "X and {} can't be matched: they come from a Dask shuffle, merge or sort, whose row order is "
    "left to chance, and not from the same run of it. Take both straight from one Dask "
    "DataFrame, or persist that DataFrame first."
)


@dataclass
class _Column:
    """A lazy input: the keys of its chunks of whole rows, and their lengths, NaN if unknown."""

    keys: list[Any]
    lengths: list[Any]
    is_sorted_by_index: bool = False


def paired(X: Any, per_row: dict[str, Any], measure: bool) -> tuple[list[Any], list[Any]]:
    """For each chunk of `X`, a delayed tuple of it and its rows of `per_row`; and the lengths.

    A value of `per_row` is lazy, in memory, or a scalar or None for all rows. Unless `measure` is
    set or there are rows to pair, nothing is computed, and unknown lengths stay NaN.
    """
    given = {"X": X} | {name: v for name, v in per_row.items() if is_lazy(v) or _has_rows(v)}
    lazy = {name: _in_whole_rows(values) for name, values in given.items() if is_lazy(values)}
    # Optimizing keeps unused columns out of a shuffle, but can also split it into several.
    for optimize in (True, False):
        lineage, columns = _planned(lazy, optimize)
        shuffles = {name: lineage.shuffles(column.keys) for name, column in columns.items()}
        apart = [name for name in given if shuffles.get(name, frozenset()) != shuffles["X"]]
        calls = {name: lineage.calls(column.keys) for name, column in columns.items()}
        twice = lineage.run_twice(calls)
        if not apart and not twice:
            break
    joins = {name: lineage.joins(column.keys) for name, column in columns.items()}
    if not apart and (cut := [name for name in given if joins["X"] - joins.get(name, set())]):
        raise ValueError(_BY_CHANCE.format(cut[0]))
    # Known divisions promise a sorted index, which settles the order if it has no ties.
    by_index = [name for name in columns if apart and shuffles[name]]
    if not all(getattr(lazy[name], "known_divisions", False) for name in by_index):
        raise ValueError(_BY_CHANCE.format(apart[0]))
    if measure or len(given) > 1:
        _measure(lineage, columns, by_index)
    if not all(columns[name].is_sorted_by_index for name in by_index):
        raise ValueError(_BY_CHANCE.format(apart[0]))
    # An array's plan was made before we saw it, and may have its own copy of a shared step.
    doubtful = twice if any(isinstance(lazy[name], dask_array.Array) for name in twice) else set()
    if measure and not any(shuffles.values()):
        doubtful |= _held_apart(lineage, columns, len(given))
    _pin(lineage, {name: column for name, column in columns.items() if name in doubtful})

    lengths = columns["X"].lengths
    parts = [
        _cut_like(lengths, name, columns.get(name, values)) for name, values in per_row.items()
    ]
    layer = f"rows-{uuid4().hex}"
    tasks = [
        task_spec.Task((layer, n), _bundle, list(per_row), task_spec.TaskRef(key), *others)
        for n, (key, *others) in enumerate(zip(columns["X"].keys, *parts, strict=True))
    ]
    shared = _shared(calls.values())
    return _delayed(lineage, [lineage.fused(task, shared) for task in tasks]), lengths


def _shared(calls: Iterable[frozenset[Any]]) -> frozenset[Any]:
    """The steps that several columns have in common."""
    counts = Counter(step for own in calls for step in own)
    return frozenset(step for step, count in counts.items() if count > 1)


def _has_rows(values: Any) -> bool:
    return isinstance(values, Sequence) or bool(np.ndim(values))


def _in_whole_rows(values: Any) -> Any:
    if not hasattr(values, "to_delayed"):  # xarray's wrapper
        values = values.data
    is_split = isinstance(values, dask_array.Array) and any(n > 1 for n in values.numblocks[1:])
    return values.rechunk(dict.fromkeys(range(1, values.ndim), -1)) if is_split else values


def _planned(lazy: dict[str, Any], optimize: bool) -> tuple[Lineage, dict[str, _Column]]:
    arrays = {name: v for name, v in lazy.items() if isinstance(v, dask_array.Array)}
    frames = {name: v for name, v in lazy.items() if name not in arrays}
    columns = {
        name: _Column(list(core.flatten(array.__dask_keys__())), list(array.chunks[0]))
        for name, array in arrays.items()
    }
    graph = HighLevelGraph.merge(*(array.dask for array in arrays.values()))
    # An array that was a frame holds the frame's whole graph as a layer with nothing before it.
    roots = [layer for name, layer in graph.layers.items() if not graph.dependencies[name]]
    of_frames = {key for layer in roots for key in layer}
    of_arrays, tasks = [column.keys for column in columns.values()], {}
    if frames:
        query = dask.base.collections_to_expr(list(frames.values()))
        # Tuning joins files into larger partitions, by how many of their columns are read.
        with dask.config.set({"optimization.tune.active": False}):
            query = query.optimize() if optimize else query.lower_completely()
        tasks = query.__dask_graph__()
        for name, keys in zip(frames, query.__dask_keys__(), strict=True):
            columns[name] = _Column(keys, [np.nan] * len(keys))
    of_frames.update(tasks)
    lineage = Lineage({**graph, **tasks}, of_frames)
    # Optimizing would fuse the outputs of a shuffle, or of a shared step, into what follows.
    shared = _shared(lineage.calls(column.keys) for column in columns.values())
    if arrays and not shared and not any(map(lineage.shuffles, of_arrays)):
        lineage.tasks |= task_spec.convert_legacy_graph(dask_array.optimize(graph, of_arrays))
    return lineage, columns


def _delayed(lineage: Lineage, tasks: list[Any]) -> list[Any]:
    keys = [task.key for task in tasks]
    needed, _ = dask.optimization.cull(lineage.tasks | dict(zip(keys, tasks, strict=True)), keys)
    layer = keys[0][0]
    graph = HighLevelGraph.from_collections(layer, needed)
    return [Delayed(key, graph, layer=layer) for key in keys]


def _measure(lineage: Lineage, columns: dict[str, _Column], by_index: list[str]) -> None:
    """Fill in the unknown lengths, and whether the columns `by_index` are in strict order."""
    unknown = {name: c for name, c in columns.items() if np.isnan(c.lengths).any()}
    for name, results in _of_chunks(lineage, unknown, partial(_measured, by_index)).items():
        lengths, is_sorted = zip(*results, strict=True)
        columns[name].lengths, columns[name].is_sorted_by_index = list(lengths), all(is_sorted)


def _measured(by_index: list[str], name: str, chunk: Any) -> tuple[int, bool]:
    is_sorted = name in by_index and chunk.index.is_unique and chunk.index.is_monotonic_increasing
    return chunk.shape[0], is_sorted


def _held_apart(lineage: Lineage, columns: dict[str, _Column], n_given: int) -> set[str]:
    """Those persisted apart. They may come from a shuffle, which a lost worker runs again."""
    held = {name: lineage.held(column.keys) for name, column in columns.items()}
    if list(held.values()).count(held["X"]) == n_given:
        return set()
    return {name for name in columns if held[name]}


def _pin(lineage: Lineage, columns: dict[str, _Column]) -> None:
    """Have each chunk of these columns check that it comes out the same on every run."""
    for name, samples in _of_chunks(lineage, columns, _sample).items():
        chunks = map(task_spec.TaskRef, columns[name].keys)
        layer = f"unchanged-{uuid4().hex}"
        columns[name].keys = [(layer, n) for n in range(len(samples))]
        for key, sample, chunk in zip(columns[name].keys, samples, chunks, strict=True):
            lineage.tasks[key] = task_spec.Task(key, _unchanged, sample, name, chunk)


def _sample(name: str, chunk: Any) -> str:
    """A digest of a few rows, which shows whether they have moved."""
    rows = chunk.tocsr() if sparse.issparse(chunk) else getattr(chunk, "iloc", chunk)
    rows = rows[:: chunk.shape[0] // _SAMPLED_ROWS + 1]
    digest = blake2b()
    for part in map(np.asarray, sparse.find(rows) if sparse.issparse(rows) else [rows]):
        digest.update(repr(part.tolist()).encode() if part.dtype.hasobject else part.tobytes())
    return digest.hexdigest()


def _unchanged(sample: str, name: str, chunk: Any) -> Any:
    if _sample(name, chunk) != sample:
        raise ValueError(
            f"A chunk of {name} was made again, and came back with other rows or in another order. "
            "Pass the columns of one Dask DataFrame as they are, which keeps them together."
        )
    return chunk


def _of_chunks(
    lineage: Lineage, columns: dict[str, _Column], function: Callable[[str, Any], Any]
) -> dict[str, list[Any]]:
    """`function` of each column's name and each of its chunks, in one run for them all."""
    if not columns:
        return {}
    layer = f"look-{uuid4().hex}"
    tasks = [
        task_spec.Task((layer, name, n), function, name, task_spec.TaskRef(key))
        for name, column in columns.items()
        for n, key in enumerate(column.keys)
    ]
    results = iter(dask.compute(*_delayed(lineage, tasks), optimize_graph=False))
    return {name: [next(results) for _ in column.keys] for name, column in columns.items()}


def _cut_like(lengths: list[int], name: str, values: Any) -> list[Any]:
    """For each chunk of `X`, a node of the graph that gives its rows of `values`."""
    is_column = isinstance(values, _Column)
    if not is_column and not _has_rows(values):
        return [task_spec.DataNode(None, values)] * len(lengths)
    own_lengths = values.lengths if is_column else [len(values)]
    if sum(own_lengths) != sum(lengths):
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {sum(lengths)} and "
            f"{sum(own_lengths)}."
        )
    starts, edges = np.cumsum([0, *own_lengths]), np.cumsum([0, *lengths])
    if not is_column:
        pieces = np.split(as_array(values, name), edges[1:-1])
        return [task_spec.DataNode(None, piece) for piece in pieces]
    chunks = list(map(task_spec.TaskRef, values.keys))
    if own_lengths == lengths:
        return chunks
    firsts = np.searchsorted(starts, edges[:-1], side="right") - 1
    ends = np.searchsorted(starts, edges[1:])
    return [
        task_spec.Task(None, _rows_of, name, int(edge - starts[first]), length, *chunks[first:end])
        for first, end, edge, length in zip(firsts, ends, edges[:-1], lengths, strict=True)
    ]


def _rows_of(name: str, start: int, length: int, *chunks: Any) -> Any:
    pieces = [as_array(chunk, name) for chunk in chunks if len(chunk)]
    return np.concatenate(pieces)[start:][:length] if pieces else None


def _bundle(names: list[str], X: Any, *per_row: Any) -> tuple[Any, ...]:
    for name, values in zip(names, per_row, strict=True):
        # Columns that were persisted apart have no graph to read, but their indexes can tell.
        if hasattr(X, "iloc") and hasattr(values, "iloc") and _is_reordered(X.index, values.index):
            raise ValueError(_BY_CHANCE.format(name))
    return X, *per_row


def _is_reordered(index: Any, other: Any) -> bool:
    return not index.equals(other) and index.isin(other).all() and other.isin(index).all()
