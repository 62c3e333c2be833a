"""The change of variables, W = W₀ + T v, in which SciPy works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multilogit._data.shard import even_slices
from multilogit._data.threads import core_count
from multilogit._typing import Array

_FEW_CLASSES = 32
_THREAD_ENTRIES = 2**21


@dataclass
class Head:
    """Coefficients that matrices mix: `W.flat[positions[g]]` moves by `factors[g] @ v`."""

    positions: Array  # groups × size
    factors: Array  # groups × size × size
    map: Callable[..., list[Any]]

    def times(self, vectors: Array, *, transposed: bool = False) -> Array:
        """Each group's factor times its vector."""
        factors, vectors = self.factors.mT if transposed else self.factors, vectors[..., None]
        count = min(len(factors), core_count(), 1 + factors.size // _THREAD_ENTRIES)
        if count == 1:
            return (factors @ vectors)[..., 0]
        parts = self.map(
            lambda part: factors[part] @ vectors[part], even_slices(len(factors), count)
        )
        return np.concatenate(parts)[..., 0]


@dataclass
class Tail:
    """Coefficients with a variable each: `W.flat[positions]` moves by `scale * v`.

    The intercept of class `outputs` moves by `-shift * v`, as if the column were centred. All
    other coefficients share one last variable, which moves them along `rest`.
    """

    positions: Array
    scale: Array
    outputs: Array
    shift: Array
    rest: Array | None


@dataclass
class Walls:
    """Under L1, the variables whose coefficients may reach zero but not cross it."""

    variables: Array
    positions: Array
    # The value of each variable that puts its coefficient at zero, and the side it stays on.
    zeros: Array
    signs: Array


@dataclass
class Coordinates:
    """T Tᵀ approximates the inverse Hessian at `origin`. The head's variables come first."""

    origin: Array
    head: Head
    tail: Tail | None
    walls: Walls | None
    # The columns whose steps sum to zero over the classes, as their optimum does.
    centred: Array

    @property
    def size(self) -> int:
        tail = self.tail
        return self.head.positions.size + (len(tail.scale) + (tail.rest is not None) if tail else 0)

    def coefficients(self, variables: Array) -> Array:
        """W₀ + T v."""
        head, tail = self.head, self.tail
        variables = variables.astype(self.origin.dtype, copy=False)
        if tail is None or tail.rest is None:
            step = np.zeros(self.origin.shape, self.origin.dtype)
        else:
            step = tail.rest * variables[-1]
        entries, n_head = step.reshape(-1), head.positions.size
        if tail is not None:
            own = variables[n_head : n_head + len(tail.scale)]
            entries[tail.positions] = own * tail.scale
            step[-1] -= np.bincount(tail.outputs, own * tail.shift, len(step[-1]))
        entries[head.positions] += head.times(variables[:n_head].reshape(head.positions.shape))
        step = centre(step, self.centred)
        step += self.origin
        return step

    def gradient(self, slope: Array) -> Array:
        """Tᵀ g. Centring leaves `slope` as it is, since it sums to zero wherever W does."""
        head, tail, entries = self.head, self.tail, slope.reshape(-1)
        parts = [head.times(entries[head.positions], transposed=True).reshape(-1)]
        if tail is not None:
            parts.append(
                entries[tail.positions] * tail.scale - slope[-1][tail.outputs] * tail.shift
            )
            if tail.rest is not None:
                parts.append(entries[None] @ tail.rest.reshape(-1))
        return np.concatenate(parts, dtype=np.float64)


def centre(values: Array, columns: Array) -> Array:
    """Take the mean over classes out of the rows of `values` that `columns` marks."""
    n_outputs = values.shape[1]
    if n_outputs == 1:
        return values
    if not columns.all():
        rows = np.flatnonzero(columns)
        values[rows] -= values[rows].mean(axis=1, keepdims=True)
    elif n_outputs < _FEW_CLASSES:  # broadcasting over short rows is slower than a product
        values = values @ (np.eye(n_outputs, dtype=values.dtype) - 1 / n_outputs)
    else:
        values -= values @ np.full((n_outputs, 1), 1 / n_outputs, values.dtype)
    return values
