"""The change of variables in which SciPy works: W is W₀ + T v, brought inside a face."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from multilogit._data.rows import total
from multilogit._model import is_redundant
from multilogit._objective.faces import Face
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._tuning import FEW_COLUMNS
from multilogit._typing import Array


@dataclass
class Head:
    """Coefficients that matrices mix. `slots` are their flat places in `W[columns]`."""

    columns: Array
    slots: Array
    factors: Array  # groups × size × size
    # Where groups differ in size, the flat places in groups × size that are not padding.
    filled: Array | None
    # One more variable takes some coefficients to their walls, which they reach at this length.
    landing: Array | None = None
    landing_length: float = 0.0
    # Whether the precision resolved the factors, and whether they give Newton's own step.
    is_resolved: bool = True
    is_faithful: bool = True
    # How many times flatter than the diagonal their flattest direction is.
    inflation: float = 1.0

    @property
    def size(self) -> int:
        return len(self.slots) + (self.landing is not None)

    def step(self, variables: Array, shape: tuple[int, ...]) -> Array:
        step = np.zeros(shape[0] * shape[1], self.factors.dtype)
        step[self.slots] = self._times(np.matvec, variables[: len(self.slots)].astype(step.dtype))
        if self.landing is not None:
            step += self.landing * min(float(variables[-1]), self.landing_length)
        return step.reshape(shape)

    def fill_gradient(self, slope: Array, variables: Array, out: Array) -> None:
        out[: len(self.slots)] = self._times(_transposed_matvec, slope.take(self.slots))
        if self.landing is not None:
            out[-1] = np.vdot(self.landing, slope) * (variables[-1] < self.landing_length)

    def _times(self, product: Callable[[Array, Array], Array], values: Array) -> Array:
        shape = self.factors.shape[:2]
        if self.filled is None:
            return product(self.factors, values.reshape(shape)).reshape(-1)
        padded = np.zeros(shape, values.dtype)
        padded.put(self.filled, values)
        return product(self.factors, padded).take(self.filled)


def _transposed_matvec(matrices: Array, vectors: Array) -> Array:
    return vectors[:, None] @ matrices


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
    # A face can cut a step short or stretch it, so there the intercepts follow what it leaves:
    # each coefficient's move times its entry here, with no `shift`.
    means: Array | None = None

    @property
    def size(self) -> int:
        return len(self.scale) + (self.rest is not None)


class Coordinates:
    """T Tᵀ approximates the inverse Hessian at `origin`. The head's variables come first.

    In the penalty's centred columns, steps sum to zero over the classes as the optimum does.
    """

    def __init__(
        self, problem: Problem, origin: Array, head: Head, tail: Tail | None, face: Face
    ) -> None:
        self._problem, self._origin, self._face = problem, origin, face
        self.head, self.tail = head, tail
        self.size = head.size + (tail.size if tail else 0)
        self._is_centred = problem.penalty.is_centred
        self._is_all_head = len(head.columns) == len(origin)
        self._centre_head = centring(self._is_centred[head.columns], origin.shape[1])
        if tail is not None:
            self._centre_last = centring(self._is_centred[-1:], origin.shape[1])
            slices, width = problem.chunks.slices, origin.shape[1]
            ends = tail.positions.searchsorted([0, *(each.stop * width for each in slices)])
            self._parts = {each.start: slice(*ends[n : n + 2]) for n, each in enumerate(slices)}
            self._centre = {each.start: centring(self._is_centred[each], width) for each in slices}

    def evaluate(self, variables: Array) -> tuple[Point, Array]:
        """The point for these variables, and F's gradient by them."""
        coefficients = self._coefficients(variables)
        pullback = self._face.project(coefficients)
        if self.tail and self.tail.means is not None:
            moved = self.tail.means * (coefficients - self._origin)
            coefficients[-1:] -= self._centre_last(np.ones((1, len(moved)), moved.dtype) @ moved)
        point = self._problem.evaluate(coefficients)
        return point, self._gradient(pullback(self._followed(point)), variables)

    def gradient_at_origin(self, point: Point) -> Array:
        slope = self._face.gradient_at_origin(self._followed(point))
        return self._gradient(slope, np.zeros(self.head.size))

    def _followed(self, point: Point) -> Point:
        """`point`, with the gradient that it has when the intercepts follow the tail."""
        if self.tail is None or self.tail.means is None:
            return point
        gradient = point.gradient - self.tail.means * point.gradient[-1]
        return Point(point.coefficients, point.value, gradient)

    def step(self, variables: Array) -> Array:
        """T v."""
        return self._coefficients(variables) - self._origin

    def _coefficients(self, variables: Array) -> Array:
        head, origin = self.head, self._origin
        step = head.step(variables[: head.size], (len(head.columns), origin.shape[1]))
        if self._is_all_head:
            return origin + self._centre_head(step)
        if self.tail is None:
            result = origin.copy()
        else:
            result, own = np.empty_like(origin), variables[head.size :].astype(origin.dtype)
            step[-1:] -= total(
                self._problem.chunks.map(partial(self._move, self.tail, own, result))
            )
        result[head.columns] += self._centre_head(step)
        return result

    def _move(self, tail: Tail, variables: Array, result: Array, chunk: slice) -> Array:
        """Fill a chunk of `result`, and return how far the intercepts must follow."""
        origin, part = self._origin[chunk], self._parts[chunk.start]
        own, width = variables[part], origin.shape[1]
        step = np.zeros_like(origin) if tail.rest is None else tail.rest[chunk] * variables[-1]
        first = chunk.start * width
        positions = tail.positions[part] - first if first else tail.positions[part]
        step.reshape(-1)[positions] = own * tail.scale[part]
        np.add(origin, self._centre[chunk.start](step), out=result[chunk])
        if not is_redundant(width):
            return own @ tail.shift[part]
        return np.bincount(tail.outputs[part], own * tail.shift[part], width)

    def _gradient(self, slope: Array, variables: Array) -> Array:
        """Tᵀ g. Centring leaves `slope` as it is, since it sums to zero wherever W does."""
        head, tail, result = self.head, self.tail, np.empty(self.size)
        of_head = slope if self._is_all_head else slope[head.columns]
        head.fill_gradient(of_head, variables[: head.size], result[: head.size])
        if tail is None:
            return result
        entries, of_tail = slope.reshape(-1), result[head.size :]

        def fill(chunk: slice) -> float:
            part = self._parts[chunk.start]
            own = entries.take(tail.positions[part]) * tail.scale[part]
            np.subtract(own, slope[-1].take(tail.outputs[part]) * tail.shift[part], of_tail[part])
            return 0.0 if tail.rest is None else float(np.vdot(slope[chunk], tail.rest[chunk]))

        of_tail[len(tail.scale) :] = sum(self._problem.chunks.map(fill))
        return result


def centring(is_centred: Array, n_outputs: int) -> Callable[[Array], Array]:
    """A function that takes the mean over classes out of the marked rows, in place if it can."""
    rows = is_centred.nonzero()[0]

    def some(values: Array) -> Array:
        values[rows] = _centred(values[rows])
        return values

    if not (is_redundant(n_outputs) and len(rows)):
        return np.asarray
    return _centred if len(rows) == len(is_centred) else some


def _centred(values: Array) -> Array:
    n_outputs = values.shape[1]
    if n_outputs < FEW_COLUMNS:  # broadcasting over short rows is slower than a product
        return values @ _centring_matrix(n_outputs, values.dtype)
    values -= values @ np.full((n_outputs, 1), 1 / n_outputs, values.dtype)
    return values


@cache
def _centring_matrix(size: int, dtype: np.dtype) -> Array:
    return np.eye(size, dtype=dtype) - 1 / size
