"""The judges themselves, against other people's solvers and problems with known answers."""

from types import SimpleNamespace

import numpy as np
import pytest
import sweep
from random_problems import Case, varied_case
from reference import ReferenceFailed, distance_from_optimum
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax
from separation import has_finite_optimum
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression


def table(n_classes, **parameters):
    rng = np.random.default_rng(n_classes)
    X = (rng.normal(size=(120, 4)) + 1) * [0.5, 1, 2, 1]
    y = (X[:, :n_classes] + rng.gumbel(size=(120, n_classes))).argmax(axis=1)
    return Case(X, y, rng.random(120) + 0.5, parameters, False)


def plain_objective(case, coef, intercept, norms=None):
    settings = SimpleNamespace(**{"l1_ratio": 0, "penalty_factor": 1} | case.parameters)
    logits = case.X @ coef.T + intercept
    logits = np.c_[np.zeros(len(logits)), logits] if len(coef) == 1 else logits
    logits = logits + (0 if case.offset is None else case.offset)
    loss = -case.weights @ log_softmax(logits, axis=1)[np.arange(len(logits)), case.y]
    unit = np.cov(case.X.T, aweights=case.weights, ddof=0).diagonal() ** 0.5
    unit = unit if case.parameters.get("standardize") else 1
    norms = abs(coef) if norms is None else norms
    terms = settings.l1_ratio * (norms * unit).sum(axis=0)
    terms += (1 - settings.l1_ratio) * ((coef * unit) ** 2).sum(axis=0) / 2
    return loss + (settings.penalty_factor * terms).sum() / settings.C


def fitted(coef, intercept):
    return SimpleNamespace(coef_=coef, intercept_=intercept)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_distances_agree_with_scikit_learn(n_classes, l1_ratio, container):
    case = table(n_classes, C=0.2, l1_ratio=l1_ratio)
    solver = "newton-cd-gram" if l1_ratio else "newton-cholesky"
    peer = case.fit(LogisticRegression(alpha=5, l1_ratio=l1_ratio, solver=solver, tol=1e-10))
    optimum = plain_objective(case, peer.coef_, peer.intercept_)
    judged = Case(container(case.X), case.y, case.weights, case.parameters, False)
    for factor in (1, 1.002, 0, -30):
        coef = peer.coef_ * factor
        expected = plain_objective(case, coef, peer.intercept_) / optimum - 1
        distance = distance_from_optimum(fitted(coef, peer.intercept_), judged)
        assert expected - 1e-12 <= distance <= expected * 1.002 * (1 + expected) + 2e-9


@pytest.mark.parametrize(
    "parameters",
    [
        {"grouped": True, "l1_ratio": 1},
        {"bounds": ([0, -np.inf, 0.2, 0], [np.inf, 0.1, 1, 0]), "l1_ratio": 1},
        {"bounds": (0, np.inf), "grouped": True, "l1_ratio": 0.5},
        {"bounds": (-0.2, 0.3), "standardize": True, "l1_ratio": 0},
        {"penalty_factor": np.array([0, 1, 3, 2]), "standardize": True, "l1_ratio": 0.5},
    ],
)
def test_groups_bounds_factors_and_masks_agree_with_slsqp(parameters):
    case = table(3, C=0.2, **parameters)
    rng = np.random.default_rng(0)
    case.offset = rng.normal(size=(120, 3))
    case.offset[(rng.random((120, 3)) < 0.2) & (case.y[:, None] != range(3))] = -np.inf
    is_grouped = parameters.get("grouped")

    def norms(coef):  # Smoothed, by far less than the accuracy that is asked for below.
        return np.sqrt((coef**2).sum(axis=0, keepdims=True) + 1e-14) if is_grouped else abs(coef)

    def objective(x):
        positive, negative = x[:24].reshape(2, 3, 4)
        sizes = norms(positive - negative) if is_grouped else positive + negative
        return plain_objective(case, positive - negative, x[24:], sizes)

    bounds = parameters.get("bounds", (-np.inf, np.inf))
    lower, upper = (np.broadcast_to(bound, (3, 4)).ravel() for bound in bounds)
    limits = np.maximum(np.c_[np.r_[lower, -upper], np.r_[upper, -lower]], 0)
    limits = np.r_[limits, [(-np.inf, np.inf)] * 3]
    options = {"ftol": 1e-13, "maxiter": 500}
    peer = minimize(
        objective, np.zeros(27), method="SLSQP", jac="3-point", bounds=limits, options=options
    )
    coef = np.clip(peer.x[:12] - peer.x[12:24], lower, upper).reshape(3, 4)
    assert distance_from_optimum(fitted(coef, peer.x[24:]), case) < 1e-7
    worse = np.clip(coef.ravel() * 0.9, lower, upper).reshape(3, 4)
    expected = plain_objective(case, worse, peer.x[24:], norms(worse)) / peer.fun - 1
    distance = distance_from_optimum(fitted(worse, peer.x[24:]), case)
    assert distance == pytest.approx(expected, rel=2e-3)


def test_a_fit_outside_its_bounds_is_infinitely_far():
    model = fitted(np.full((1, 4), -1e-300), np.zeros(1))
    assert distance_from_optimum(model, table(2, bounds=(0, np.inf))) == np.inf


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_reference_that_has_not_converged_raises(l1_ratio):
    model = fitted(np.zeros((4, 4)), np.zeros(4))
    with pytest.raises(ReferenceFailed):
        distance_from_optimum(model, table(4, l1_ratio=l1_ratio), most_steps=2)


def test_no_distance_is_given_where_the_loss_falls_to_zero():
    case = Case(np.array([[-1.0], [1.0]]), np.arange(2), np.ones(2), {"C": np.inf}, False)
    with pytest.raises(ReferenceFailed):
        distance_from_optimum(fitted(np.full((1, 1), 40.0), np.zeros(1)), case)


def test_separation_is_found_where_it_is_known_to_be():
    def is_finite(X, y, offset=None, **parameters):
        parameters = {"C": np.inf} | parameters
        return has_finite_optimum(Case(X, y, np.ones(len(y)), parameters, False, offset))

    X, y = load_iris(return_X_y=True)
    assert not is_finite(X, y)
    assert is_finite(X[50:], y[50:])
    assert is_finite(X, y, C=1e8)
    assert not is_finite(X, y, C=1, penalty_factor=[1, 1, 0, 1])
    assert is_finite(X, y, bounds=(-1, 1))
    assert not is_finite(X, y, np.where((y[:, None] > 0) & (np.arange(3) == 0), -np.inf, 0), C=1)

    rng = np.random.default_rng(0)
    X, y = np.c_[rng.normal(size=(5000, 2)) * [1e-6, 1e6], np.zeros(5000)], np.arange(5000) % 3
    X[:2, 2], X[9, 0] = 1, 1e3
    assert not is_finite(X, y)  # The rare level lacks a class.
    X[2, 2] = 1
    assert is_finite(X, y)


def test_the_sweep_fails_on_a_fit_that_stops_short_in_silence(monkeypatch, capsys):
    class Careless(sweep.SoftmaxRegression):
        def fit(self, *data):
            super().fit(*data).coef_ *= 0.99
            return self

    arguments = ["2", "--family", "huge-cell", "--penalty", "ridge", "--jobs", "1"]
    assert not sweep.main(arguments)
    monkeypatch.setattr(sweep, "SoftmaxRegression", Careless)
    assert sweep.main(arguments)
    assert "SILENTLY OFF: 1 --first 0 --family huge-cell" in capsys.readouterr().out


def test_a_warning_is_false_where_an_optimum_was_reached(monkeypatch):
    case = varied_case(0, "huge-cell")
    model = case.fit(sweep.SoftmaxRegression(**case.parameters))
    monkeypatch.setattr(sweep, "_fit", lambda *_: (model, ["Stopped early."]))
    assert sweep.verdict(case)[0] == "falsely warned"
