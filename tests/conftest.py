"""Fixtures that several test files share."""

import numpy as np
import pytest
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression


@pytest.fixture(scope="session")
def make_data():
    """Draw `X, y` from a softmax model whose classes overlap."""

    def make(n_rows=200, n_features=5, n_classes=3, seed=0):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(n_rows, n_features))
        coef = rng.normal(size=(n_features, n_classes)) / np.sqrt(n_features)
        y = (X @ coef + rng.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
        y[:n_classes] = np.arange(n_classes)
        return X, y

    return make


@pytest.fixture
def data(make_data):
    """200 rows, 5 features and the classes 0, 1 and 2."""
    return make_data()


@pytest.fixture(scope="session")
def objective():
    """The objective of a fitted model, from its definition and in float64."""

    def value(model, X, y, sample_weight=1.0, *, C=1.0, l1_ratio=0.0, penalty_factor=1.0):
        logits = X @ model.coef_.T + model.intercept_
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        own = logits[np.arange(len(y)), np.searchsorted(model.classes_, y)]
        loss = np.sum(sample_weight * (logsumexp(logits, axis=1) - own))
        penalty = l1_ratio * np.abs(model.coef_) + (1 - l1_ratio) * model.coef_**2 / 2
        return loss + np.sum(penalty_factor * penalty) / C

    return value


@pytest.fixture(scope="session")
def tight_sklearn():
    """Make a `LogisticRegression` that runs to a tight tolerance."""

    def make(l1_ratio=0.0, C=1.0, **parameters):
        parameters.setdefault("alpha", 1 / C)
        if not l1_ratio:
            return LogisticRegression(solver="newton-cg", tol=1e-9, max_iter=1000, **parameters)
        return LogisticRegression(
            solver="saga",
            l1_ratio=l1_ratio,
            tol=1e-10,
            max_iter=100_000,
            random_state=0,
            **parameters,
        )

    return make
