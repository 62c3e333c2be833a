"""The change of variables in which SciPy works: W is W₀ + T v, brought inside a face."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from multilogit._data.rows import total
from multilogit._data.shard import even_slices
from multilogit._data.sums import totals
from multilogit._data.threads import Threads
from multilogit._model import is_redundant
from multilogit._objective.faces import Face
from multilogit._objective.point import Point
from multilogit._objective.problem import Problem
from multilogit._solver.tail import Tail
from multilogit._tuning import BLOCK_ENTRIES, CENTRED_BY_MATRIX
from multilogit._typing import Array


@dataclass
class Head:
    """Coefficients that matrices mix. `slots` are their flat places in `W[columns]`."""

    columns: Array
    slots: Array
    factors: Array  # groups × size × size
    # Where groups differ in size, the flat places in groups × size that are not padding.
    filled: Array | None
    threads: Threads
    # One more variable takes some coefficients to their walls, which they reach at this length.
    landing: Array | None = None
    landing_length: float = 0.0
    # The variables that the precision did not resolve, and whether the step is Newton's own.
    blurred: Array = field(default_factory=lambda: np.empty(0, np.intp))
    is_faithful: bool = True
    # How many times flatter than the diagonal their flattest direction is.
    inflation: float = 1.0

    @property
    def size(self) -> int:
        return len(self.slots) + (self.landing is not None)

    @property
    def is_resolved(self) -> bool:
        return not len(self.blurred)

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
            return self._by_group(product, values.reshape(shape)).reshape(-1)
        padded = np.zeros(shape, values.dtype)
        padded.put(self.filled, values)
        return self._by_group(product, padded).take(self.filled)

    def _by_group(self, product: Callable[[Array, Array], Array], values: Array) -> Array:
        if (count := min(self.factors.size // BLOCK_ENTRIES, len(values))) < 2:
            return product(self.factors, values)
        parts = even_slices(len(values), count)
        return np.concatenate(
            self.threads.map(lambda at: product(self.factors[at], values[at]), parts)
        )


def _transposed_matvec(matrices: Array, vectors: Array) -> Array:
    return vectors[:, None] @ matrices


class Coordinates:
    """T Tᵀ approximates the inverse Hessian at `origin`. The head's variables come first.

    In the penalty's centred columns, steps sum to zero over the classes as the optimum does.
    """

    def __init__(
        self, problem: Problem, origin: Array, head: Head, tail: Tail | None, face: Face
    ) -> None:
        self._chunks, self._evaluate = problem.chunks, problem.evaluate
        self._origin, self._face, self.head, self.tail = origin, face, head, tail
        self.size = head.size + (tail.size if tail else 0)
        self._means = tail.means if tail else None
        self._is_all_head = len(head.columns) == len(origin)
        is_centred, width = problem.penalty.is_centred, origin.shape[1]
        self._centre_head = centring(is_centred[head.columns], width)
        if self._means is not None:
            self._centre_features = centring(is_centred[:-1], width)
        if tail:
            self._centre = {c.start: centring(is_centred[c], width) for c in self._chunks.slices}

    def evaluate(self, variables: Array) -> tuple[Point, Array]:
        """The point for these variables, and F's gradient by them."""
        coefficients, origin = self._coefficients(variables), self._origin
        pullback = self._face.project(coefficients)
        if (means := self._means) is not None:
            moves = self._chunks.map(lambda c: totals(means[c] * (coefficients[c] - origin[c])))
            move = total(moves)
            coefficients[-1] -= move - move.sum() / len(move) if is_redundant(len(move)) else move
        point = self._evaluate(coefficients)
        return point, self._gradient(pullback(self._followed(point)), variables)

    def gradient_at_origin(self, point: Point) -> Array:
        slope = self._face.gradient_at_origin(self._followed(point))
        return self._gradient(slope, np.zeros(self.head.size))

    def step(self, variables: Array) -> Array:
        """T v."""
        return self._coefficients(variables) - self._origin

    def _followed(self, point: Point) -> Point:
        """`point`, with the gradient that it has when the intercepts follow the tail."""
        if self._means is None:
            return point
        pull = self._centre_features(self._means * point.gradient[-1])
        return Point(point.coefficients, point.value, np.subtract(point.gradient, pull, out=pull))

    def _coefficients(self, variables: Array) -> Array:
        head, tail, origin = self.head, self.tail, self._origin
        step = head.step(variables[: head.size], (len(head.columns), origin.shape[1]))
        if self._is_all_head:
            return origin + self._centre_head(step)
        result = origin.copy() if tail is None else np.empty_like(origin)

        def move(chunk: slice) -> Array | float:
            assert tail is not None
            own, following = tail.step(variables[head.size :], chunk)
            np.add(origin[chunk], self._centre[chunk.start](own), out=result[chunk])
            return following

        if tail:
            step[-1:] -= total(self._chunks.map(move))
        result[head.columns] += self._centre_head(step)
        return result

    def _gradient(self, slope: Array, variables: Array) -> Array:
        """Tᵀ g. Centring leaves `slope` as it is, since it sums to zero wherever W does."""
        head, tail, result = self.head, self.tail, np.empty(self.size, slope.dtype)
        of_head = slope if self._is_all_head else slope[head.columns]
        head.fill_gradient(of_head, variables[: head.size], result[: head.size])
        if tail:
            result[-1] = 0
            shared = sum(
                self._chunks.map(lambda c: tail.fill_gradient(slope, c, result[head.size :]))
            )
            result[-1] += shared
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
    if n_outputs < CENTRED_BY_MATRIX:
        return values @ _centring_matrix(n_outputs, values.dtype)
    values -= values @ np.full((n_outputs, 1), 1 / n_outputs, values.dtype)
    return values


@cache
def _centring_matrix(size: int, dtype: np.dtype) -> Array:
    return np.eye(size, dtype=dtype) - 1 / size
