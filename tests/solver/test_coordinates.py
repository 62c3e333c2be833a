"""The gradient that SciPy is given, against finite differences of the values that it is given."""

import numpy as np
import pytest

import multilogit._tuning as tuning
from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads
from multilogit._restate.restatement import Restatement
from multilogit._restate.specification import Specification
from multilogit._solver.local import LocalModel
from multilogit._solver.preconditioner import Advice, precondition
from multilogit._solver.state import evaluate_as

PENALTIES = {
    "ridge": {},
    "no intercept": {"fit_intercept": False},
    "lasso": {"l1_ratio": 1},
    "lasso with free columns": {"l1_ratio": 1, "penalty_factor": [0, 0, 1, 1, 1, 1]},
    "groups": {"l1_ratio": 0.5, "grouped": True},
    "bounds": {"bounds": ([-50, -50, -50, -np.inf, -np.inf, -np.inf], np.inf)},
}
# The budget, and the work from which quiet coefficients share a variable.
PRECONDITIONERS = {"diagonal": (0, np.inf), "quiet": (0, 0), "whole": (1e3, np.inf)}


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("kind", PRECONDITIONERS)
def test_the_gradient_by_the_variables_matches_finite_differences(
    n_classes, penalty, kind, monkeypatch
):
    budget, quiet_work = PRECONDITIONERS[kind]
    monkeypatch.setattr(tuning, "QUIET_WORK", quiet_work)
    rng = np.random.default_rng(0)
    X, y = rng.exponential(size=(80, 6)), np.arange(80) % n_classes
    with Threads() as threads:
        table = LocalTable.checked(X, y, None)
        problem = Restatement(table, threads, Specification(**PENALTIES[penalty])).problem(1.0)
        # Away from the null model, where every class would see the same means.
        point = evaluate_as(problem, rng.normal(size=problem.shape), np.dtype(float))
        advice = Advice(budget, ceiling=0, damping=0.5, bend=1e-4, last_gain=0)
        preconditioner = precondition(LocalModel(problem, point), advice)
        assert preconditioner.has_tail == (kind != "whole")
        evaluate, size = preconditioner.coordinates.evaluate, preconditioner.coordinates.size
        variables = 0.01 * rng.normal(size=size)
        slopes = [
            (evaluate(variables + nudge)[0].value - evaluate(variables - nudge)[0].value) / 2e-6
            for nudge in 1e-6 * np.eye(size)
        ]
        np.testing.assert_allclose(evaluate(variables)[1], slopes, atol=1e-5)
