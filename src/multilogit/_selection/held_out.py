"""The logits of one fold's held-out rows, and how good they are at a temperature."""

from dataclasses import dataclass, replace

import numpy as np

from multilogit._data.targets import Targets
from multilogit._objective.cross_entropy import cross_entropy
from multilogit._typing import Array
from multilogit.special import log_softmax, softmax

# scikit-learn's log loss charges no row more than this.
_WORST_LOSS = -np.log(np.finfo(float).eps)
# Shrinking rows by less than this is not worth another pass.
_LEAST_EXCESS = 1.1


@dataclass(frozen=True)
class HeldOut:
    """Weights count observations. The temperature divides `logits`, and never `offsets`."""

    logits: Array  # classes × rows, less the true class's; 0 where an offset masks the class
    labels: Array
    weights: Array
    offsets: Array | None = None  # classes × rows

    def with_logits(self, logits: Array) -> HeldOut:
        """The same rows under another model, whose `logits` are classes × rows."""
        logits = logits - logits[self.labels, np.arange(len(self.labels))]
        if self.offsets is not None:
            logits[self.offsets == -np.inf] = 0
        return replace(self, logits=np.ascontiguousarray(logits, self.logits.dtype))

    def scaled(self, temperature: float) -> Array:
        logits = self.logits * self.logits.dtype.type(1 / temperature)
        if self.offsets is not None:
            logits += self.offsets
        return logits

    def loss(self, temperature: float) -> tuple[float, Array]:
        """The summed log loss, and its derivatives by the scaled logits."""
        return cross_entropy(Targets(self.labels, self.weights), self.scaled(temperature))

    def row_losses(self, temperature: float) -> Array:
        logs = log_softmax(self.scaled(temperature), axis=0)
        return -logs[self.labels, np.arange(len(self.labels))].astype(np.float64)

    def excess(self, temperature: float) -> Array | None:
        """The factor by which each row's error passes the worst loss, if any clearly does."""
        # A logit that only makes up for its offset is no error.
        errors = self.logits if self.offsets is None else self.logits + np.minimum(self.offsets, 0)
        excess = np.maximum(errors.max(axis=0) / float(temperature * _WORST_LOSS), 1)
        return excess if excess.max() > _LEAST_EXCESS else None

    def capped(self, temperature: float) -> HeldOut:
        """With the wildest errors shrunk, so that one freak row can't rule all the others."""
        excess = self.excess(temperature)
        return self if excess is None else replace(self, logits=self.logits / excess)

    def confidence_and_accuracy(self, temperature: float) -> Array:
        """The highest probability, and whether it is the true class's, each summed."""
        probabilities = softmax(self.scaled(temperature), axis=0)
        is_right = probabilities.argmax(axis=0) == self.labels
        return np.array([self.weights @ probabilities.max(axis=0), self.weights @ is_right])

    def total_margin(self) -> float:
        """By how much the true logits exceed their rows' means, summed."""
        return -float(self.weights @ self.logits.mean(axis=0))


def total_weight(folds: list[HeldOut]) -> float:
    """The number of separate observations that the folds hold out."""
    return float(sum(fold.weights.sum() for fold in folds))


def laplace_share(folds: list[HeldOut]) -> float:
    """One observation's part of the weight, to spread over all the classes as in Laplace's rule.

    Otherwise folds without an error would ask for infinite logits.
    """
    return 1 / (total_weight(folds) + 2)
