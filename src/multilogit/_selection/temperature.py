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
_MOST_CAPPINGS = 4
# The first cap takes a typical row's logits to span this many nats, which is on the bold side.
_BOLD_SPAN = 10
# A cap that is within this of the temperature's own, in logarithms, needs no refit.
_SETTLED = 0.1


def fit_temperature(folds: list[HeldOut], guess: float) -> float:
    """The temperature of least log loss, nudged if confidence then clearly misses accuracy.

    Wild errors are capped at the temperature, and it is approached from below: left uncapped, one
    freak row could raise it so far that no row looks wild.
    """
    spans = np.concatenate([np.ptp(fold.logits, axis=0) for fold in folds])
    if not spans.any():
        return 1.0
    level, temperature = float(np.median(spans[spans > 0])) / _BOLD_SPAN, guess
    capped = [fold.capped(level) for fold in folds]
    for _ in range(_MOST_CAPPINGS):
        temperature = _least_loss(capped, temperature)
        previous, capped = capped, [fold.capped(temperature) for fold in folds]
        is_same = all(map(operator.is_, capped, previous, strict=True))
        if is_same or abs(np.log(temperature / level)) < _SETTLED:
            break
        level = temperature
    return _nudged(capped, temperature)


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

    near = float(np.log(guess))
    step = float(np.copysign(0.7, slope(near)))
    while abs(near + step) < _LOG_LIMIT:
        if slope(near) * slope(near + step) <= 0:
            precision = 1e-12 if folds[0].logits.dtype == np.float64 else 1e-3
            return float(np.exp(brentq(slope, near, near + step, xtol=precision)))
        near += step
        step *= 1.5
    return float(np.exp(np.copysign(_LOG_LIMIT, step)))
