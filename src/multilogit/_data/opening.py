"""Choosing the kind of table for a user's data."""

from typing import Any

from multilogit._data.lazy import is_lazy
from multilogit._data.table import LocalTable, Table
lazy from multilogit._data.dask_chunks import header
lazy from multilogit._data.dask_rows import DaskTable


def open_table(X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Table, Any]:
    """The table, and something in memory that has the columns of `X`."""
    if is_lazy(X):
        return DaskTable(X, y, sample_weight, offset), header(X)
    return LocalTable.checked(X, y, sample_weight, offset), X
