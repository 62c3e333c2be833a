"""The tail: the coefficients that are scaled by the Hessian's diagonal alone.

The intercepts follow each of its steps, as if the columns were centred for each class.
"""

from dataclasses import dataclass

import numpy as np

import multilogit._tuning as tuning
from multilogit._data.rows import total
from multilogit._data.sums import totals
from multilogit._objective.faces import Face
from multilogit._objective.problem import Problem
from multilogit._solver.local import LocalModel
from multilogit._typing import Array

# A variance found by subtraction is rounding error below this many units in the last place.
_CANCELLATION = 100

type Tail = Diagonal | LoudAndQuiet


@dataclass(frozen=True)
class Diagonal:
    """A variable for every coefficient, which it moves by `scale`; that is 0 outside the tail.

    It moves its output's intercept by `-shift`. Where a face can cut or stretch the step, the
    intercepts must follow what is left of it, and `means` are given instead.
    """

    scale: Array
    shift: Array | None = None
    means: Array | None = None

    @property
    def size(self) -> int:
        return self.scale.size

    def step(self, variables: Array, chunk: slice) -> tuple[Array, Array | float]:
        """A chunk's step, and how far the intercepts must follow at once."""
        own = variables.reshape(self.scale.shape)[chunk]
        following = 0.0 if self.shift is None else totals(own * self.shift[chunk])
        return own * self.scale[chunk], following

    def fill_gradient(self, slope: Array, chunk: slice, out: Array) -> float:
        """Fill in a chunk's own variables, and return its part of any shared one's gradient."""
        own = np.multiply(slope[chunk], self.scale[chunk], out=out.reshape(slope.shape)[chunk])
        if self.shift is not None:
            own -= self.shift[chunk] * slope[-1]
        return 0.0


@dataclass(frozen=True)
class LoudAndQuiet:
    """`W.flat[positions]` moves by `scale * v`, and the intercept of `outputs` by `-shift * v`.

    All the other coefficients share one last variable, which moves them along `rest`.
    """

    positions: Array
    scale: Array
    outputs: Array
    shift: Array
    rest: Array
    means = None

    @property
    def size(self) -> int:
        return len(self.scale) + 1

    def _part(self, chunk: slice) -> slice:
        width = self.rest.shape[1]
        return slice(*self.positions.searchsorted((chunk.start * width, chunk.stop * width)))

    def step(self, variables: Array, chunk: slice) -> tuple[Array, Array | float]:
        part, step = self._part(chunk), self.rest[chunk] * variables[-1]
        own, width = variables[part], step.shape[1]
        step.reshape(-1)[self.positions[part] - chunk.start * width] = own * self.scale[part]
        following = np.bincount(self.outputs[part], own * self.shift[part], width)
        return step, following.astype(float, copy=False)  # of no entries, it is integers

    def fill_gradient(self, slope: Array, chunk: slice, out: Array) -> float:
        part = self._part(chunk)
        own = slope.take(self.positions[part]) * self.scale[part]
        np.subtract(own, slope[-1].take(self.outputs[part]) * self.shift[part], out=out[part])
        return float(np.vdot(slope[chunk], self.rest[chunk]))


def build_tail(local: LocalModel, face: Face, moving: Array, damping: float) -> Tail:
    """The tail for the `moving` coefficients. `damping` scales the data's part of the diagonal."""
    problem, (squares, sums), floor = local.problem, local.moments, local.floor
    inverse_totals = np.zeros_like(sums[-1])
    if problem.columns.has_intercept:
        inverse_totals = 1 / (sums[-1] + floor[-1])

    def scales(squares: Array, sums: Array, means: Array, floor: Array) -> Array:
        noise = squares * (_CANCELLATION * np.finfo(local.dtype).eps)
        return 1 / np.sqrt(np.maximum(squares - means * sums, noise) * damping + floor)

    if face.walls is None and moving.size * moving.shape[1] > tuning.QUIET_WORK:
        rest, loud = _quiet_step(local, moving, inverse_totals)
        positions = loud.reshape(-1).nonzero()[0]
        outputs = positions % loud.shape[1]
        squares, sums, floor = (each.take(positions) for each in (squares, sums, floor))
        means = sums * inverse_totals.take(outputs)
        scale = scales(squares, sums, means, floor)
        return LoudAndQuiet(positions, scale, outputs, means * scale, rest)
    if face.walls is not None:
        floor = np.maximum(floor, penalty_curvature(problem)[:, None], dtype=local.dtype)
        floor += face.bends()
    means = sums * inverse_totals * moving
    scale = scales(squares, sums, means, floor) * moving
    if not problem.columns.has_intercept:
        return Diagonal(scale)
    return (
        Diagonal(scale, shift=means * scale) if face.walls is None else Diagonal(scale, means=means)
    )


def _quiet_step(local: LocalModel, moving: Array, inverse_totals: Array) -> tuple[Array, Array]:
    """One direction for all the quiet coefficients, and the others that are `moving`.

    On text, most words say nothing about most classes, and feel only the penalty. One Newton step
    for all of those is nearly exact, and leaves far fewer variables.
    """
    problem, (squares, sums), diagonal = local.problem, local.moments, local.diagonal
    l2 = problem.penalty.spread("l2", local.dtype)
    reach = problem.columns.reach[:, None].astype(local.dtype)
    limit = min(tuning.QUIET, tuning.QUIET_ROW / problem.columns.entries_per_row)
    step, loud = np.empty_like(squares), np.empty_like(moving)

    def fill(chunk: slice) -> tuple[float, Array]:
        slope = local.slope[chunk]
        if local.is_null:  # all classes are equally curved, but most coefficients only have to fall
            quiet = slope > 0
        else:
            quiet = np.abs(slope) * reach[chunk] + squares[chunk] < l2[chunk] * limit
        quiet &= moving[chunk]
        np.greater(moving[chunk], quiet, out=loud[chunk])
        own = np.multiply(slope / diagonal[chunk], quiet, out=step[chunk])
        return float(np.vdot(own, slope)), totals(own * sums[chunk])

    squared_length, pull = total(problem.chunks.map(fill))
    step[-1] -= pull * inverse_totals
    step /= max(squared_length, float(np.finfo(local.dtype).tiny)) ** 0.5
    return step, loud


def penalty_curvature(problem: Problem) -> Array:
    """By column. L1 has none of its own, but a coefficient rests where the data pulls as hard as
    the penalty, and such a pull comes with at least about this much."""
    return problem.penalty.l2[:, 0] + problem.penalty.l1[:, 0] * problem.columns.reach / 4
