"""Random problems, and a naive Newton solver for them that shares no code with the package."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import lsq_linear


@dataclass
class Case:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    parameters: dict
    is_sparse: bool

    @property
    def features(self):
        return sparse.csr_array(self.X) if self.is_sparse else self.X


def random_case(seed, most_rows=2000, most_columns=40, l1_ratio=0.0):
    """Shapes, scales, offsets, sparsity, collinearity, outliers, weights and imbalance."""
    rng = np.random.default_rng(seed)

    def chance(probability):
        return rng.random() < probability

    n = int(np.exp(rng.uniform(np.log(12), np.log(most_rows))))
    d = int(np.exp(rng.uniform(0, np.log(most_columns))))
    n_classes = rng.choice([2, 2, 3, 4, 6, 9])
    X = rng.standard_t(rng.choice([1.5, 3, 100]), size=(n, d))
    if chance(0.4):
        X += rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) * 10 ** rng.uniform(0, 2.5)
    is_sparse = chance(0.35)
    if is_sparse or chance(0.15):
        X *= rng.random((n, d)) < 10 ** rng.uniform(-2, 0.2, size=d)
    if d > 4 and chance(0.3):
        X[:, -4:] = np.eye(4)[rng.choice(4, n, p=[0.6, 0.3, 0.09, 0.01])]
    whitened = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0] * np.sqrt(n / d)
    signal = np.tanh(whitened) @ rng.normal(size=(whitened.shape[1], n_classes))
    logits = signal * 10 ** rng.uniform(-1, 1.5) + rng.normal(size=n_classes) * rng.choice([0, 2])
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[:n_classes] = np.arange(n_classes)

    if d > 1 and chance(0.15):
        X[:, 1] = X[:, 0] * rng.normal() + X[:, 1] * rng.choice([0, 1e-4])
    if chance(0.1):
        X[rng.integers(n), rng.integers(d)] = 10 ** rng.uniform(3, 7)
    fit_intercept = chance(0.85)
    if chance(0.4):
        X += 10 ** rng.uniform(0, 6 if fit_intercept else 2, size=d) * (rng.random(d) < 0.4)
    if chance(0.6):
        X *= 10 ** rng.uniform(-4, 4, size=d if chance(0.7) else 1)
    weights = np.ones(n)
    if chance(0.4):
        weights = rng.lognormal(sigma=rng.choice([0.5, 3]), size=n) * 10 ** rng.uniform(-3, 3)
        weights[n_classes:] *= rng.random(n - n_classes) < 0.9
    parameters = {
        "C": 10 ** rng.uniform(-6, 8),
        "fit_intercept": fit_intercept,
        "l1_ratio": l1_ratio,
    }
    return Case(X, y, weights, parameters, is_sparse)


def distance_from_optimum(model, case):
    """(F − F*) / F*, with F* from proximal Newton steps on standardized columns."""
    X, weights, y = (values[case.weights > 0] for values in (case.X, case.weights, case.y))
    centre = np.median(X, axis=0) * model.fit_intercept
    scale = np.abs(X - centre).max(axis=0)
    scale[scale == 0] = 1
    Z = (X - centre) / scale
    W = model.coef_ * scale
    strength = 1 / (model.C * scale)
    l1, l2 = model.l1_ratio * strength, (1 - model.l1_ratio) * strength / scale
    if model.fit_intercept:
        intercept = model.intercept_ + model.coef_.astype(np.longdouble) @ centre
        Z, W = np.c_[Z, np.ones(len(Z))], np.c_[W, intercept.astype(float)]
        l1, l2 = np.r_[l1, 0], np.r_[l2, 0]
    n_outputs = len(W)
    is_true = y[:, None] == model.classes_

    def odds(W):
        """Each class's probability over the true class's, and 0 for the true class."""
        logits = Z @ W.T
        logits = np.c_[np.zeros(len(Z)), logits] if n_outputs == 1 else logits
        margins = (logits - logits[is_true][:, None]).astype(np.longdouble)
        return np.exp(np.minimum(margins, 11_000)) * ~is_true

    def objective(W):
        return float(weights @ np.log1p(odds(W).sum(axis=1)) + (l2 * W**2 / 2 + l1 * abs(W)).sum())

    def newton_step(W):
        others = odds(W)
        total = others.sum(axis=1, keepdims=True)
        p = ((others + is_true) / (1 + total)).astype(float)
        residuals = ((others - is_true * total) / (1 + total)).astype(float)
        gradient = ((weights[:, None] * residuals).T @ Z)[-n_outputs:] + l2 * W
        blocks = np.zeros((p.shape[1], Z.shape[1]) * 2)
        for k, m in zip(*np.triu_indices(p.shape[1], 1), strict=True):
            pair = (Z.T * (weights * p[:, k] * p[:, m])) @ Z
            blocks[k, :, k] += pair
            blocks[m, :, m] += pair
            blocks[k, :, m] = blocks[m, :, k] = -pair
        hessian = blocks[-n_outputs:, :, -n_outputs:].reshape(W.size, W.size)
        hessian = hessian + np.diag(np.tile(l2, n_outputs))
        unit = 1 / np.sqrt(hessian.diagonal() + 1e-200)
        values, vectors = np.linalg.eigh(hessian * unit * unit[:, None])
        root = unit[:, None] * vectors / np.sqrt(np.maximum(values, 1e-12 if l1.any() else 1e-15))
        gradient, limit = gradient.ravel(), np.tile(l1, n_outputs)
        if l1.any():  # the dual of a lasso step is least squares in a box
            A = (root * limit[:, None])[limit > 0].T
            target = np.linalg.solve(root, W.ravel()) - root.T @ gradient
            dual = lsq_linear(A, target, bounds=(-1, 1), method="bvls").x
            gradient[limit > 0] += dual * limit[limit > 0]
        return -(root @ (root.T @ gradient)).reshape(W.shape)

    start = best = objective(W)
    for _ in range(60):
        step = newton_step(W)
        trials = (W + step * 0.5**halvings for halvings in range(40))
        better = next((trial for trial in trials if objective(trial) < best), None)
        if better is None:
            break
        W, gain, best = better, best - objective(better), objective(better)
        if gain < 1e-14 * best:
            break
    return start / best - 1
