"""Temperature scaling of held-out logits."""

import operator
from functools import cache

import numpy as np
from scipy.optimize import brentq

from multilogit._selection.held_out import HeldOut, laplace_share, total_weight

_LOG_LIMIT = np.log(1e6)
_VISIBLE_GAP = 0.02
_NUDGE = 1.02
_MOST_NUDGES = 20
_LOSS_SPENT = 0.01
# Capping lowers the temperature, which can expose more rows.
_MOST_CAPPINGS = 3


def fit_temperature(folds: list[HeldOut], guess: float) -> float:
    """The temperature of least log loss, nudged if confidence then clearly misses accuracy."""
    temperature = _least_loss(folds, guess)
    for _ in range(_MOST_CAPPINGS):
        capped = [fold.capped(temperature) for fold in folds]
        if all(map(operator.is_, capped, folds, strict=True)):
            break
        folds, temperature = capped, _least_loss(capped, temperature)
    return _nudged(folds, temperature)


def _nudged(folds: list[HeldOut], temperature: float) -> float:
    """Spend a little log loss on bringing mean confidence to accuracy.

    Where a linear model is the wrong shape, a few wild errors rule the log loss and leave most
    rows underconfident. The log loss is flat near its minimum, so little of it buys much.
    """
    weight = total_weight(folds)

    def measure(temperature: float) -> tuple[float, float]:
        sums = np.sum([fold.confidence_and_accuracy(temperature) for fold in folds], axis=0)
        return (sums[0] - sums[1]) / weight, sums[1] / weight

    def loss(temperature: float) -> float:
        return sum(fold.loss(temperature)[0] for fold in folds)

    gap, accuracy = measure(temperature)
    chance = 2 * np.sqrt(max(accuracy * (1 - accuracy), 0) / weight)
    if abs(gap) <= _VISIBLE_GAP + chance:
        return temperature
    direction, most = np.sign(gap), loss(temperature) * (1 + _LOSS_SPENT)
    for _ in range(_MOST_NUDGES):
        nudged = temperature * _NUDGE**direction
        if loss(nudged) > most or measure(nudged)[0] * direction < chance:
            break
        temperature = nudged
    return float(temperature)


def _least_loss(folds: list[HeldOut], guess: float) -> float:
    smoothing = laplace_share(folds) * sum(fold.total_margin() for fold in folds)

    @cache
    def slope(log_temperature: float) -> float:
        """The loss's derivative by 1 / temperature, which falls as the temperature rises."""
        temperature = np.exp(log_temperature)
        return smoothing + sum(
            float(np.vdot(fold.loss(temperature)[1], fold.logits)) for fold in folds
        )

    if not any(fold.logits.any() for fold in folds):
        return 1.0
    near = float(np.log(guess))
    step = float(np.copysign(0.7, slope(near)))
    while abs(near + step) < _LOG_LIMIT:
        if slope(near) * slope(near + step) <= 0:
            precision = 1e-12 if folds[0].logits.dtype == np.float64 else 1e-3
            return float(np.exp(brentq(slope, near, near + step, xtol=precision)))
        near += step
        step *= 1.5
    return float(np.exp(np.copysign(_LOG_LIMIT, step)))
