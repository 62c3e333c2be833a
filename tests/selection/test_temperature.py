import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    StratifiedKFold,
    cross_val_predict,
)

from multilogit import SoftmaxRegressionCV

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (2 * X + rng.gumbel(size=(300, 3))).argmax(1)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_temperature_is_that_of_the_held_out_logits(n_classes):
    labels, peer = y % n_classes, LogisticRegression(alpha=100, tol=1e-10)
    logits = cross_val_predict(peer, X, labels, method="decision_function")
    logits = np.c_[np.zeros(300), logits] if n_classes == 2 else logits
    best = minimize_scalar(
        lambda t: log_loss(labels, softmax(logits / t, axis=1)), bounds=(0.01, 9)
    )
    model = SoftmaxRegressionCV(Cs=[0.01], cv=StratifiedKFold(5)).fit(X, labels)
    assert model.temperature_ == pytest.approx(best.x, rel=0.02)
    assert -model.cv_results_["mean_test_score"][0] == pytest.approx(best.fun, rel=1e-3)


def test_folds_without_an_error_keep_a_finite_temperature():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, 64))

    def sample(each):
        labels = np.repeat(np.arange(20), each)
        rows = centres[labels] + 0.5 * rng.normal(size=(len(labels), 64))
        return rows / np.linalg.norm(rows, axis=1, keepdims=True), labels

    model, (features, labels) = SoftmaxRegressionCV().fit(*sample(8)), sample(50)
    assert model.score(features, labels) == 1
    assert 0.97 < model.predict_proba(features).max(axis=1).mean() < 0.9999


@pytest.mark.parametrize("shares", [[0.7, 0.2, 0.1], [1 / 3] * 3])
def test_noise_gives_the_class_frequencies(shares):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 600, p=shares)
    model = SoftmaxRegressionCV().fit(rng.normal(size=(600, 50)), labels)
    frequencies = np.bincount(labels) / 600
    loss = -(model.predict_log_proba(rng.normal(size=(500, 50))) @ frequencies).mean()
    # An untuned fit is more than 8% above the entropy.
    assert loss < 1.01 * -(frequencies @ np.log(frequencies))


def test_one_freak_row_does_not_set_the_temperature():
    freak = np.r_[X, [[1e4, 0, 0]]]
    cv = [(np.arange(150), np.arange(150, 301)), (np.arange(150, 300), np.arange(150))]
    search = SoftmaxRegressionCV(Cs=[1], cv=cv, standardize=False).fit(freak, np.r_[y, 1])
    assert search.temperature_ < 2


def test_confidence_is_nudged_toward_accuracy():
    """Labels that are swapped at random make errors that no temperature explains."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(8000, 1))
    labels = (features[:, 0] > 0) ^ (rng.random(8000) < 0.05)
    logits = cross_val_predict(LogisticRegression(), features, labels, method="decision_function")

    def loss_and_gap(temperature):
        p = softmax(np.c_[0 * logits, logits] / temperature, axis=1)
        return log_loss(labels, p), np.mean(p.argmax(axis=1) == labels) - p.max(axis=1).mean()

    least = minimize_scalar(lambda t: loss_and_gap(t)[0], bounds=(0.1, 9)).x
    found = SoftmaxRegressionCV(Cs=[1], cv=StratifiedKFold(5)).fit(features, labels).temperature_
    (least_loss, wide_gap), (loss, gap) = loss_and_gap(least), loss_and_gap(found)
    assert 0 < gap < 0.85 * wide_gap
    assert loss < 1.02 * least_loss


@pytest.mark.parametrize("weights", [np.full(100, 1e-3), np.full(100, 1e3), 900.0 + np.arange(100)])
def test_large_weights_keep_the_guards(weights):
    features, labels = (each[:100] for each in load_iris(return_X_y=True))
    plain, weighted = (
        SoftmaxRegressionCV().fit(features, labels, w).predict_proba(features).min(axis=1).mean()
        for w in (None, weights)
    )
    assert weighted == pytest.approx(plain, rel=0.1)
