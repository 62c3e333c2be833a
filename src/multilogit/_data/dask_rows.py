"""Training data that stays on Dask's workers. Each chunk becomes one shard."""

import warnings
from collections.abc import Callable
from typing import Any

from multilogit._data.columns import Columns
from multilogit._data.dask_chunks import aligned, dask, header, once, tree_sum
from multilogit._data.labels import Encoding
from multilogit._data.rows import Rows
from multilogit._data.shard import Shard
from multilogit._data.table import LocalTable, Table
from multilogit._data.threads import Threads
from multilogit._extras import import_extra
from multilogit._typing import Array

distributed = import_extra("distributed", "dask")
sizeof = import_extra("dask.sizeof", "dask").sizeof

# Without a cluster, more entries than this are read again on each pass and not kept in memory.
_MOST_LOCAL_ENTRIES = 2**28


class DaskTable(Table):
    """Owns all that a fit leaves on the workers, until `close`."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> None:
        self._n_features = header(X).shape[1]
        self._futures: list[Any] = []
        chunks, n_rows = aligned(X, y=y, sample_weight=sample_weight, offset=offset)
        self.keeps_chunks = _has_client() or n_rows * self._n_features <= _MOST_LOCAL_ENTRIES
        self._tables = self.keep([dask.delayed(_checked)(chunk) for chunk in chunks])

    @property
    def n_features(self) -> int:
        return self._n_features

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _sum(self._tables, function, arguments)

    def narrowed(self, columns: Array) -> Table:
        shared, self._n_features = once(columns), len(columns)
        narrow = dask.delayed(LocalTable.narrowed)
        self._tables = self.keep([narrow(table, shared) for table in self._tables])
        return self

    def rows(self, encoding: Encoding, threads: Threads) -> Rows:
        shared = once(encoding)
        shards = [dask.delayed(_cut)(table, shared, n) for n, table in enumerate(self._tables)]
        return DaskRows(self, self.keep(shards))

    def keep(self, chunks: list[Any]) -> list[Any]:
        """Hold `chunks` on the workers, in place of those that they are made from.

        Dask remembers how each was made, and makes it again if its worker dies.
        """
        if not self.keeps_chunks:
            return chunks
        chunks = list(dask.persist(*chunks, optimize_graph=False))
        self.close()
        self._futures = distributed.futures_of(chunks)
        return chunks

    def close(self) -> None:
        # Left to the garbage collector, they would live as long as any traceback.
        for future in self._futures:
            future.release()
        self._futures = []


class DaskRows(Rows):
    def __init__(self, table: DaskTable, shards: list[Any]) -> None:
        self._table, self._shards = table, shards

    def sum(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return _sum(self._shards, function, arguments)

    def in_columns(self, columns: Columns) -> Rows:
        shared, keeps = once(columns), self._table.keeps_chunks
        shards = [dask.delayed(_in_columns)(shard, shared, keeps) for shard in self._shards]
        return DaskRows(self._table, self._table.keep(shards))


def _sum(parts: list[Any], function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    call = once([function, arguments])
    with warnings.catch_warnings():
        # Dask's advice is to scatter the coefficients, but those would die with a worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        return tree_sum([dask.delayed(_call)(part, call) for part in parts])


def _has_client() -> bool:
    try:
        distributed.get_client()
    except ValueError:
        return False
    return True


def _checked(chunk: tuple[Any, ...]) -> LocalTable:
    # Defined here so that each worker imports this file, and with it the sizes below.
    return LocalTable.checked(*chunk)


def _cut(table: LocalTable, encoding: Encoding, number: int) -> Shard:
    return Shard.cut(number, table.X, table.encoded(encoding), encoding.n_classes)


def _in_columns(shard: Shard, columns: Columns, keeps: bool) -> Shard:
    return shard.in_columns(columns, 4 * keeps)


def _call(part: Any, call: list[Any]) -> Any:
    function, arguments = call
    return function(part, *arguments)


# Knowing their sizes, the scheduler brings the coefficients to the rows and not the reverse.
sizeof.register(LocalTable, lambda table: sizeof(table.X))
sizeof.register(Shard, lambda shard: sum(sizeof(X) for X, _ in shard.pieces))
