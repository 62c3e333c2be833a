"""One round of SciPy's L-BFGS-B, in fixed coordinates."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from multilogit._objective.problem import Point
from multilogit._solver.coordinates import Coordinates
from multilogit._solver.costs import optimizer_share
from multilogit._solver.local import LocalModel
from multilogit._typing import Array


@dataclass
class _Iterate:
    point: Point
    variables: Array
    gradient: Array
    # The fall in F since the last accepted iterate.
    gain: float


class Round:
    """Minimizes from `local.point`. `point`, `gain` and `decrement` follow accepted iterates."""

    def __init__(self, local: LocalModel, coordinates: Coordinates) -> None:
        self._local, self._problem, self._coordinates = local, local.problem, coordinates
        start = local.point
        self._accepted = _Iterate(start, np.zeros(coordinates.size), self._gradient(start), 0.0)
        self.decrement = self.first_decrement = self._decrement()
        self.gain = 0.0
        self.n_iterations = 0
        # The best length that the first step could have had, in Newton steps.
        self.best_first_step = 1.0

    @property
    def point(self) -> Point:
        return self._accepted.point

    def run(
        self, length: int, first_step: float, should_stop: Callable[[float, float], bool]
    ) -> None:
        """Iterate `length` times, or until `should_stop(previous decrement, gain)`."""
        norm = float(np.sqrt(2 * self.decrement))
        if norm == 0:
            return
        # SciPy's first step has length 1. In these units that is `first_step` Newton steps.
        unit = norm * first_step
        walls = self._coordinates.walls
        trial: _Iterate | None = None
        best_trial = self._accepted

        def objective(scaled: Array) -> float:
            nonlocal trial, best_trial
            if trial is None:  # the start, which is known already
                trial = self._accepted
            else:
                variables = scaled * unit
                coefficients = self._coordinates.coefficients(variables)
                if walls is not None:
                    at_zero = (scaled[walls.variables] - walls.zeros / unit) * walls.signs <= 0
                    coefficients.put(walls.positions[at_zero], 0)
                trial = self._evaluate(variables, coefficients)
                if best_trial is self._accepted or trial.gain > best_trial.gain:
                    best_trial = trial
            return -(self.gain + trial.gain) / (unit * norm)

        def gradient(scaled: Array) -> Array:
            # L-BFGS-B asks for it straight after the value, which spares `jac=True`'s copies.
            assert trial is not None
            return trial.gradient / norm

        def accept(intermediate_result: OptimizeResult) -> None:
            # A line search ends on the point that it accepts.
            nonlocal best_trial
            assert trial is not None
            if not self.n_iterations:
                descent = -float(self._accepted.gradient @ trial.variables)
                bend = descent + float(trial.gradient @ trial.variables)
                self.best_first_step = descent**2 / max(bend, descent / 10, 1e-300) / norm**2
            best_trial = trial
            if advance(trial):
                raise StopIteration

        def advance(iterate: _Iterate) -> bool:
            previous_decrement, self._accepted = self.decrement, iterate
            self.gain += iterate.gain
            self.decrement = self._decrement()
            self.n_iterations += 1
            return should_stop(previous_decrement, iterate.gain)

        size = self._coordinates.size
        share = optimizer_share(self._problem, size)
        memory = 3 if size > 2**21 else 5 if share > 1.4 else 7 if share > 0.2 else 20
        minimize(
            objective,
            self._accepted.variables,
            jac=gradient,
            method="L-BFGS-B",
            bounds=self._bounds(unit),
            callback=accept,
            options={
                "maxiter": length,
                "maxcor": min(memory, length),
                "ftol": 0,
                "gtol": 0,
                "maxls": 30,
            },
        )
        if not self.n_iterations:
            self.best_first_step = first_step / 1000
        # A far outlier puts a corner in F, where a line search can fail yet find a lower point.
        if best_trial is not self._accepted and best_trial.gain > 0:
            advance(best_trial)

    def _bounds(self, unit: float) -> Bounds | None:
        walls = self._coordinates.walls
        if walls is None or not len(walls.variables):
            return None
        lower, upper = np.full((2, self._coordinates.size), [[-np.inf], [np.inf]])
        lower[walls.variables] = np.where(walls.signs > 0, walls.zeros / unit, -np.inf)
        upper[walls.variables] = np.where(walls.signs < 0, walls.zeros / unit, np.inf)
        return Bounds(lower, upper)

    def _evaluate(self, variables: Array, coefficients: Array) -> _Iterate:
        last, point = self._accepted, self._problem.evaluate(coefficients)
        gradient = self._gradient(point)
        gain = last.point.value - point.value
        noise = 16 * np.finfo(coefficients.dtype).eps * last.point.value
        noise += 4 * self._local.rounding_excess**0.5
        if abs(gain) < 30 * noise:
            # Rounding hides the gain in the values. Gradients keep their digits twice as long,
            # and the trapezoid rule recovers it from them.
            if self._problem.has_l1:  # the rule is for the smooth part alone
                before = last.point.coefficients
                integrated = (
                    float(np.vdot(last.point.gradient + point.gradient, before - coefficients)) / 2
                )
                integrated += float(
                    (self._problem.l1[:, 0] @ (np.abs(before) - np.abs(coefficients))).sum()
                )
            else:
                integrated = float((last.gradient + gradient) @ (last.variables - variables)) / 2
            gain = integrated if abs(integrated - gain) <= noise else gain
        return _Iterate(point, variables, gradient, gain)

    def _gradient(self, point: Point) -> Array:
        slope, walls = point.gradient, self._coordinates.walls
        if walls is not None:
            # At a wall, the L1 term has the slope of the side that the coefficient stays on.
            positions = np.append(point.nonzero, walls.positions)
            signs = np.append(np.sign(point.coefficients.take(point.nonzero)), walls.signs)
            pull = signs * self._problem.l1_at(positions)
            slope = slope.copy()
            slope.put(positions, slope.take(positions) + pull)
        return self._coordinates.gradient(slope)

    def _decrement(self) -> float:
        gradient, walls = self._accepted.gradient, self._coordinates.walls
        if walls is not None:
            gradient = gradient.copy()
            at_zero = self.point.coefficients.take(walls.positions) == 0
            gradient[walls.variables[at_zero & (gradient[walls.variables] * walls.signs > 0)]] = 0
        return float(gradient @ gradient) / 2
