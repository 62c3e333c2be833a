"""One round of SciPy's L-BFGS-B, in fixed coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

import multilogit._tuning as tuning
from multilogit._objective.point import Point
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Preconditioner
from multilogit._solver.span import Identity, Span
from multilogit._typing import Array

# The rounding error of F, in units in its last place, and how many times that a gain must be
# before the values alone give it well enough for a line search.
_VALUE_ROUNDING = 16
_CLEAR_GAIN = 30
# Trials in one line search: enough to shorten a first step that is wrong by many decades.
_MOST_TRIALS = 30


@dataclass(frozen=True, slots=True)
class _Iterate:
    point: Point
    decrement: float
    # These two are in SciPy's own variables.
    gradient: Array
    variables: Array
    # The fall in F since the last accepted iterate.
    gain: float


class Round:
    """Minimizes from `local.point`. `point`, `gain` and `decrement` follow accepted iterates.

    The *decrement* is ‖Tᵀg‖² / 2. With a perfect preconditioner T it equals F − F*.
    """

    def __init__(self, local: LocalModel, preconditioner: Preconditioner) -> None:
        self._local, self._coordinates = local, preconditioner.coordinates
        self._first_gradient = gradient = preconditioner.gradient
        self.point = local.point
        self.decrement = self.first_decrement = _half_square(gradient)
        self.gain = 0.0
        self.n_iterations = self.wasted_trials = 0
        # The best length that the first step could have had, in Newton steps; None if it failed.
        self.best_first_step: float | None = None

    def run(
        self, length: int, first_step: float, should_stop: Callable[[float, float], bool]
    ) -> None:
        """Iterate `length` times, or until `should_stop(previous decrement, gain)`."""
        norm = (2 * self.decrement) ** 0.5
        if norm == 0:
            return
        # SciPy's first step has length 1. In these units that is `first_step` Newton steps.
        unit = norm * first_step
        self._span = self._make_span(length)
        reduced = self._span.reduce(self._first_gradient)
        self._accepted = _Iterate(self.point, self.decrement, reduced, np.zeros(len(reduced)), 0.0)
        trial = best_trial = self._accepted
        has_started = False

        def objective(scaled: Array) -> float:
            nonlocal trial, best_trial, has_started
            if has_started:  # the start is known already
                self.wasted_trials += self.n_iterations > 0 and trial is not self._accepted
                trial = self._evaluate(scaled * unit)
                if best_trial is self._accepted or trial.gain > best_trial.gain:
                    best_trial = trial
            has_started = True
            return -(self.gain + trial.gain) / (unit * norm)

        def gradient(scaled: Array) -> Array:
            # L-BFGS-B asks for it straight after the value, which spares `jac=True`'s copies.
            return trial.gradient / norm

        def accept(intermediate_result: OptimizeResult) -> None:
            # A line search ends on the point that it accepts.
            nonlocal best_trial
            if not self.n_iterations:
                self.best_first_step = self._best_length(trial) / norm
            best_trial = trial
            if advance(trial) or self._span.is_full:
                raise StopIteration

        def advance(iterate: _Iterate) -> bool:
            previous_decrement, self._accepted = self.decrement, iterate
            self.gain += iterate.gain
            self.point, self.decrement = iterate.point, iterate.decrement
            self.n_iterations += 1
            return should_stop(previous_decrement, iterate.gain)

        memory = min(tuning.MEMORY, length)
        options = {"maxiter": length, "maxcor": memory, "ftol": 0, "gtol": 0, "maxls": _MOST_TRIALS}
        start = self._accepted.variables
        minimize(
            objective, start, jac=gradient, method="L-BFGS-B", callback=accept, options=options
        )
        # A far outlier puts a corner in F, where a line search can fail yet find a lower point.
        if best_trial is not self._accepted and best_trial.gain > 0:
            advance(best_trial)

    def _make_span(self, length: int) -> Span | Identity:
        size, dtype = self._coordinates.size, self._local.dtype
        if size < tuning.FEW_VARIABLES:
            return Identity(dtype)
        most = max(tuning.SPAN_ENTRIES // size, tuning.LEAST_SPAN)
        return Span(size, min(length + tuning.SPARE_TRIALS, most), dtype)

    def _best_length(self, first: _Iterate) -> float:
        """Where the parabola through the first step's two slopes is lowest, up to 10 such steps."""
        descent = -float(self._accepted.gradient @ first.variables)
        bend = descent + float(first.gradient @ first.variables)
        return descent**2 / max(bend, descent / 10, 1e-300) / (2 * self.decrement) ** 0.5

    def _evaluate(self, variables: Array) -> _Iterate:
        point, whole = self._coordinates.evaluate(self._span.expand(variables))
        last, gradient = self._accepted, self._span.reduce(whole)
        gain = last.point.value - point.value
        noise = _VALUE_ROUNDING * np.finfo(self._local.dtype).eps * last.point.value
        noise += 4 * self._local.rounding_excess**0.5
        if abs(gain) < _CLEAR_GAIN * noise:
            # Rounding hides the gain in the values. Gradients keep their digits twice as long,
            # and the trapezoid rule recovers it from them.
            integrated = float((last.gradient + gradient) @ (last.variables - variables)) / 2
            gain = integrated if abs(integrated - gain) <= noise else gain
        return _Iterate(point, _half_square(whole), gradient, variables, gain)


def _half_square(vector: Array) -> float:
    return float(np.vdot(vector, vector)) / 2
