"""Seeded families of awkward problems, and the penalties and options to fit them with."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse


@dataclass
class Case:
    """`X` is dense, and passed as sparse if `is_sparse`; only a very large one is kept sparse."""

    X: np.ndarray | sparse.csr_array
    y: np.ndarray
    weights: np.ndarray
    parameters: dict
    is_sparse: bool
    offset: np.ndarray | None = None

    @property
    def features(self):
        return sparse.csr_array(self.X) if self.is_sparse else self.X

    def fit(self, model):
        extra = {} if self.offset is None else {"offset": self.offset}
        return model.fit(self.features, self.y, self.weights, **extra)


def random_case(seed, most_rows=2000, most_columns=40, l1_ratio=0.0, least_rows=12):
    """Shapes, scales, offsets, sparsity, collinearity, outliers, weights and imbalance."""
    rng = np.random.default_rng(seed)

    def chance(probability):
        return rng.random() < probability

    n = int(np.exp(rng.uniform(np.log(least_rows), np.log(most_rows))))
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


def tall(seed):
    """Enough rows that curvature is estimated from a sample of them."""
    return random_case(seed, 30_000, 25, least_rows=3000)


def single_precision(seed):
    case = random_case(seed, 8000, 25)
    return replace(case, X=case.X.astype(np.float32))


def one_hot(seed):
    """Categories with rare levels, whole or without their first, beside a few raw columns."""
    rng = np.random.default_rng(seed)
    n, n_classes = int(_log_uniform(rng, 500, 20_000)), rng.choice([2, 2, 3, 4])
    levels = _log_uniform(rng, 3, 50, rng.integers(1, 4)).astype(int)
    X, y, codes = _categories(rng, n, levels, n_classes, rng.integers(3), rng.uniform(0.5, 2.2))
    if rng.random() < 0.7:  # With every class in every level, no single level separates.
        for column in codes:
            for level in np.unique(column):
                rows = np.flatnonzero(column == level)[:n_classes]
                y[rows] = np.arange(len(rows))
    weights = rng.lognormal(size=n) if rng.random() < 0.2 else np.ones(n)
    return Case(X.toarray(), y, weights, {"C": _log_uniform(rng, 1e-2, 1e4)}, rng.random() < 0.6)


def many_levels(seed):
    """50,000 rows, 3,000 levels and raw numeric columns, under a weak penalty."""
    rng = np.random.default_rng(seed)
    levels = [[3000], [2950, 50], [2700, 250, 40, 10]][rng.integers(3)]
    shape = rng.choice([2, 3, 5]), rng.integers(1, 6), rng.uniform(0.3, 1.2)
    X, y, _ = _categories(rng, 50_000, levels, *shape)
    return Case(X, y, np.ones(len(y)), {"C": _log_uniform(rng, 10, 100)}, True)


def huge_cell(seed):
    """An ordinary table in which one cell holds a code for a missing value."""
    rng = np.random.default_rng(seed)
    n, d = int(_log_uniform(rng, 100, 15_000)), rng.integers(1, 15)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) * rng.choice([0, 2])
    is_sparse = rng.random() < 0.3
    if is_sparse:
        X *= rng.random((n, d)) < 0.3
    y = _labels(rng, X @ rng.normal(size=(d, rng.choice([2, 3, 5]))) / np.sqrt(d))
    X[rng.integers(n), rng.integers(d)] = rng.choice([-1, 1]) * (10 ** rng.integers(4, 11) - 1)
    return Case(X, y, np.ones(n), {"C": _log_uniform(rng, 1e-2, 1e3)}, is_sparse)


FAMILIES = {
    "small": random_case,
    "tall": tall,
    "float32": single_precision,
    "one-hot": one_hot,
    "huge-cell": huge_cell,
    "many-levels": many_levels,
}
PENALTIES = ("ridge", "none", "lasso", "elastic-net", "grouped")
OPTIONS = ("bounds", "offset", "factors", "standardize")


def varied_case(seed, family, penalty="ridge", options=()):
    """The family's case for this seed, under one of `PENALTIES` and with some of `OPTIONS`."""
    case = FAMILIES[family](seed)
    rng = np.random.default_rng([seed, 1])
    (n, d), n_classes = case.X.shape, case.y.max() + 1
    case.parameters |= {
        "ridge": {},
        "none": {"C": np.inf},
        "lasso": {"l1_ratio": 1.0},
        "elastic-net": {"l1_ratio": rng.choice([0.1, 0.5, 0.9])},
        "grouped": {"l1_ratio": rng.choice([0.5, 1.0]), "grouped": True},
    }[penalty]
    if "factors" in options:
        case.parameters["penalty_factor"] = rng.lognormal(size=d) * (rng.random(d) < 0.85)
    if "standardize" in options:
        case.parameters["standardize"] = True
    if "bounds" in options:
        case.parameters["bounds"] = _bounds(rng, case.X, 1 if n_classes == 2 else n_classes)
    if "offset" in options:
        offset = rng.normal(size=(n, n_classes)) * rng.choice([0.3, 3])
        is_masked = rng.random(offset.shape) < rng.choice([0, 0.05, 0.4])
        offset[is_masked & (case.y[:, None] != np.arange(n_classes))] = -np.inf
        is_log_odds = n_classes == 2 and not is_masked.any()
        case.offset = offset[:, 1] if is_log_odds else offset
    return case


def _bounds(rng, X, n_outputs):
    """Signs alone, or a mixture of free, one-sided, boxed, pinned and kept away from zero."""
    if rng.random() < 0.3:
        return 0.0, np.inf
    kinds = [(-np.inf, np.inf), (0, np.inf), (-np.inf, 0), (-0.3, 0.5), (0, 0), (0.1, 2)]
    chosen = np.array(kinds)[rng.integers(len(kinds), size=(n_outputs, X.shape[1]))]
    largest = abs(sparse.csr_array(X, dtype=float)).max(axis=0).toarray()
    unit = 3 / np.where(largest > 0, largest, 1)
    return chosen[..., 0] * unit, chosen[..., 1] * unit


def _categories(rng, n, levels, n_classes, n_numeric, skew):
    shares = [np.arange(1.0, count + 1) ** -skew for count in levels]
    codes = [rng.choice(len(share), n, p=share / share.sum()) for share in shares]
    first = rng.integers(2)
    parts = zip(levels, codes, strict=True)
    dummies = sparse.hstack([sparse.eye_array(k, format="csr")[c][:, first:] for k, c in parts])
    numeric = rng.normal(size=(n, n_numeric))
    effects = rng.normal(size=(dummies.shape[1] + n_numeric, n_classes)) * rng.uniform(0.2, 1.2)
    y = _labels(rng, sparse.hstack([dummies, numeric]) @ effects)
    # Skewed like an income, or far from zero like a year.
    raw = np.where(rng.random(n_numeric) < 0.5, np.exp(numeric), numeric + rng.choice([3, 200]))
    raw *= _log_uniform(rng, 0.1, 1e5, n_numeric)
    return sparse.csr_array(sparse.hstack([dummies, raw])), y, codes


def _labels(rng, logits):
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    y[: logits.shape[1]] = np.arange(logits.shape[1])
    return y


def _log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
