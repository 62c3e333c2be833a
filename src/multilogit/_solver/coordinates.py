"""The change of variables, W = W₀ + T v, in which SciPy works."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._data.threads import core_count
from multilogit._objective.problem import Problem
from multilogit._typing import Array

_FEW_CLASSES = 32
_THREAD_ENTRIES = 2**21


@dataclass
class Head:
    """Coefficients that matrices mix: `W.flat[positions[g]]` moves by `factors[g] @ v`."""

    positions: Array  # groups × size
    factors: Array  # groups × size × size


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
    """T Tᵀ approximates the inverse Hessian at `origin`. The head's variables come first.

    In the problem's centred columns, steps sum to zero over the classes as the optimum does.
    """

    origin: Array
    head: Head
    tail: Tail | None
    walls: Walls | None
    problem: Problem

    @property
    def size(self) -> int:
        tail = self.tail
        return self.head.positions.size + (len(tail.scale) + (tail.rest is not None) if tail else 0)

    def coefficients(self, variables: Array) -> Array:
        """W₀ + T v."""
        head, n_outputs = self.head, self.origin.shape[1]
        variables = variables.astype(self.origin.dtype, copy=False)
        step = self._times(
            head.factors, variables[: head.positions.size].reshape(head.positions.shape)
        )
        step = step.reshape(n_outputs, -1).T
        if len(step) == len(self.origin):
            return self.origin + centre(step, self.problem.is_centred)
        result = self.origin.copy() if self.tail is None else np.empty_like(self.origin)
        if self.tail is not None:
            move = partial(self._move_tail, self.tail, variables[head.positions.size :], result)
            step[-1:] -= total(self.problem.in_chunks(move))
        columns = head.positions.reshape(-1)[: len(step)] // n_outputs
        result[columns] += centre(step, self.problem.is_centred[columns])
        return result

    def _move_tail(self, tail: Tail, variables: Array, result: Array, chunk: slice) -> Array:
        """Fill a chunk of `result`, and return how far the intercepts must follow."""
        origin = self.origin[chunk]
        step = np.zeros_like(origin) if tail.rest is None else tail.rest[chunk] * variables[-1]
        part, first = self._part(tail, chunk), chunk.start * origin.shape[1]
        positions = tail.positions[part] - first if first else tail.positions[part]
        step.reshape(-1)[positions] = variables[part] * tail.scale[part]
        np.add(origin, centre(step, self.problem.is_centred[chunk]), out=result[chunk])
        return np.bincount(tail.outputs[part], variables[part] * tail.shift[part], origin.shape[1])

    def gradient(self, slope: Array) -> Array:
        """Tᵀ g. Centring leaves `slope` as it is, since it sums to zero wherever W does."""
        head, tail, entries = self.head, self.tail, slope.reshape(-1)
        result = np.empty(self.size)
        of_head, of_tail = result[: head.positions.size], result[head.positions.size :]
        of_head[:] = self._times(head.factors.mT, entries[head.positions]).reshape(-1)
        if tail is None:
            return result

        def fill(chunk: slice) -> float:
            part = self._part(tail, chunk)
            own = entries.take(tail.positions[part]) * tail.scale[part]
            own -= slope[-1].take(tail.outputs[part]) * tail.shift[part]
            of_tail[part] = own
            return 0.0 if tail.rest is None else float(np.vdot(slope[chunk], tail.rest[chunk]))

        of_tail[len(tail.scale) :] = sum(self.problem.in_chunks(fill))
        return result

    def _times(self, factors: Array, vectors: Array) -> Array:
        """Each group's factor times its vector."""
        vectors = vectors[..., None]
        count = min(len(factors), core_count(), 1 + factors.size // _THREAD_ENTRIES)
        if count == 1:
            return (factors @ vectors)[..., 0]
        parts = self.problem.map(
            lambda part: factors[part] @ vectors[part], even_slices(len(factors), count)
        )
        return np.concatenate(parts)[..., 0]

    def _part(self, tail: Tail, chunk: slice) -> slice:
        """The tail's variables for a chunk of the columns."""
        n_outputs = self.origin.shape[1]
        return slice(
            *tail.positions.searchsorted((chunk.start * n_outputs, chunk.stop * n_outputs))
        )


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
