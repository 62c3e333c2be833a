"""What an estimate says of probabilities, with standard errors by the delta method.

Arrays have the rows last, and hold one piece of them at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from multilogit._data.rows import total
from multilogit._inference.dummies import Dummies
from multilogit._inference.estimate import Estimate
from multilogit._inference.pieces import piece_slices
from multilogit._typing import Array, Matrix
from multilogit.special import softmax


@dataclass(frozen=True)
class Cases:
    """Rows to predict. Their weights sum to 1, and their offsets are rows × classes."""

    X: Matrix
    weights: Array
    offsets: Array | None

    def pieces(self, estimate: Estimate) -> Iterator[tuple[Array, Array, Array]]:
        """Terms, logits and weights."""
        n_classes, n_terms = estimate.coefficients.shape
        for rows in piece_slices(len(self.weights), n_classes * max(n_classes, n_terms)):
            terms = estimate.terms(self.X[rows])
            logits = estimate.coefficients @ terms
            if self.offsets is not None:
                logits += self.offsets[rows].T
            yield terms, logits, self.weights[rows]


def average_effects(
    estimate: Estimate, cases: Cases, slopes: Array, dummy_sets: list[Dummies]
) -> tuple[Array, Array, Array]:
    """The terms that have an effect, and the effects and their errors, classes × those terms."""
    parts = [_changes(estimate, cases, dummies) for dummies in dummy_sets]
    parts.append(_slopes(estimate, cases, slopes))
    terms, effects, variances = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    order = terms.argsort()
    return terms[order], effects[:, order], np.sqrt(variances[:, order])


def class_log_odds(estimate: Estimate, cases: Cases) -> tuple[Array, Array]:
    """Each class's log-odds against all the others, and its standard error; rows × classes."""
    n_classes, blocks = len(estimate.coefficients), estimate.covariance.swapaxes(1, 2)
    log_odds, variances = np.empty((2, len(cases.weights), n_classes))
    pairs = np.argwhere(np.tril(blocks.any(axis=(2, 3))))  # the reference class has no variance
    start = 0
    for terms, logits, _ in cases.pieces(estimate):
        rows = slice(start, start := start + terms.shape[1])
        of_logits = np.zeros((n_classes, *logits.shape))
        for one, other in pairs:
            of_pair = np.einsum("ji,ji->i", blocks[one, other] @ terms, terms)
            of_logits[one, other] = of_logits[other, one] = of_pair
        for own in range(n_classes):
            rivals = logits.copy()
            rivals[own] = -np.inf
            top = rivals.max(axis=0)
            # Where every rival is masked, the class is certain.
            gradient = np.exp(rivals - np.where(top > -np.inf, top, 0))
            together = np.maximum(gradient.sum(axis=0), 1)
            log_odds[rows, own] = logits[own] - top - np.log(together)
            gradient /= -together
            gradient[own] = 1
            variances[rows, own] = np.einsum("ki,kli,li->i", gradient, of_logits, gradient)
    return log_odds, np.sqrt(np.maximum(variances, 0))


def _probabilities(logits: Array) -> Array:
    return softmax(logits.T).T


def _products(left: Array, right: Array) -> Array:
    """Every row of `left` times every row of `right`."""
    return (left[:, None] * right).reshape(-1, left.shape[1])


def _jacobian(pairs: Array) -> Array:
    """From the means of pₖ·pₘ·x, those of pₖ·(δₖₘ − pₘ)·x, with no cancellation."""
    own = np.arange(len(pairs))
    jacobian = -pairs
    jacobian[own, own] = 0
    jacobian[own, own] = -jacobian.sum(axis=1)
    return jacobian


def _slopes(estimate: Estimate, cases: Cases, chosen: Array) -> tuple[Array, Array, Array]:
    """The slope of pₖ in term j is eₖⱼ = pₖ·(βₖⱼ − Σₗ pₗ·βₗⱼ).

    Its derivative by logit m is δₖₘ·eₖⱼ − pₘ·eₖⱼ − pₖ·eₘⱼ, so one product of matrices gives all.
    """
    n_classes, n_terms = estimate.coefficients.shape
    coefficients = estimate.coefficients[:, chosen]

    def of_piece(terms: Array, logits: Array, weights: Array) -> tuple[Array, Array]:
        p = _probabilities(logits)
        slopes = coefficients[:, :, None] - coefficients.T @ p
        slopes *= (weighted := p * weights)[:, None]
        return weighted @ p.T, slopes.reshape(-1, len(weights)) @ _products(p, terms).T

    pairs, moments = total(of_piece(*piece) for piece in cases.pieces(estimate))
    by_logit = _jacobian(pairs)
    moments = moments.reshape(n_classes, len(chosen), n_classes, n_terms)
    gradients = -moments - moments.swapaxes(0, 2)
    own = np.arange(n_classes)
    gradients[own, :, own] += moments.sum(axis=2)
    gradients[:, np.arange(len(chosen)), :, chosen] += by_logit
    return chosen, by_logit @ coefficients, estimate.variances(gradients)


def _changes(estimate: Estimate, cases: Cases, dummies: Dummies) -> tuple[Array, Array, Array]:
    """The mean probabilities with every row at one level, less those at the base level."""
    n_classes, n_terms = estimate.coefficients.shape
    own = estimate.coefficients[:, dummies.terms]
    # What each level adds to the dummies when all are off.
    levels = np.diag(dummies.steps)
    if not dummies.is_complete:
        levels = np.vstack([np.zeros(len(levels)), levels])

    def of_piece(terms: Array, logits: Array, weights: Array) -> tuple[Array, Array]:
        logits = logits + own @ (dummies.off[:, None] - terms[dummies.terms])
        means = np.empty((len(levels), n_classes))
        pairs = np.empty((n_classes, n_classes, len(levels), n_terms))
        for level, shift in enumerate(levels @ own.T):
            p = _probabilities(logits + shift[:, None])
            means[level] = p @ weights
            products = _products(p * weights, p)
            pairs[:, :, level] = (products @ terms.T).reshape(n_classes, n_classes, n_terms)
            values = dummies.off + levels[level]
            pairs[:, :, level, dummies.terms] = products.sum(1).reshape(n_classes, -1, 1) * values
        return means, pairs

    means, pairs = total(of_piece(*piece) for piece in cases.pieces(estimate))
    gradients = _jacobian(pairs).swapaxes(1, 2)
    variances = estimate.variances(gradients[:, 1:] - gradients[:, :1])
    return dummies.terms[dummies.is_complete :], (means[1:] - means[0]).T, variances
