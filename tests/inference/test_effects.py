"""Marginal effects and intervals for probabilities."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from inference_cases import encoder, sample, summarize, survey
from scipy import sparse
from scipy.special import expit, logit, ndtri, softmax
from statsmodels.discrete.tests.results.results_discrete import Anes
from statsmodels.tools.numdiff import approx_fprime


def by_differences(result, function):
    """`function` of the coefficients, terms × classes, and its errors by the delta method."""
    n_classes = len(result.coefficients.index.unique("class")) + 1

    def of_flat(flat):
        by_class = np.insert(flat.reshape(n_classes - 1, -1), result.reference, 0, axis=0)
        return np.ravel(function(by_class.T))

    flat = result.coefficients["coef"].to_numpy()
    jacobian = approx_fprime(flat, of_flat, 1e-5, centered=True)
    return of_flat(flat), np.sqrt(np.diag(jacobian @ result.covariance.to_numpy() @ jacobian.T))


def test_reproduces_stata_on_anes96():
    data, stata = sm.datasets.anes96.load_pandas(), Anes.mnlogit_basezero
    for X, effect, error in [
        (data.exog, stata.margeff_dydx_overall, stata.margeff_dydx_overall_se),
        (
            data.exog.assign(vote=data.data["vote"]),
            stata.margeff_dydx_dummy_overall,
            stata.margeff_dydx_dummy_overall_se,
        ),
    ]:
        table = summarize(X, data.endog).marginal_effects(X)
        np.testing.assert_allclose(table["effect"], effect.T.ravel(), atol=1.5e-6)
        np.testing.assert_allclose(table["std_err"], error.T.ravel(), atol=1.5e-6)
        assert table.index[1] == (0, "selfLR")


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_matches_statsmodels(container):
    X, y = sample(4)
    X[:, 1] = X[:, 1] > 0.5
    result = summarize(container(X), y, options={"reference": 1, "level": 0.9})
    peer = sm.MNLogit(y, np.c_[X, np.ones(400)]).fit(disp=False).get_margeff(dummy=True)
    expected = peer.summary_frame(alpha=0.1)
    np.testing.assert_allclose(result.marginal_effects(container(X)), expected, 1e-5, atol=1e-8)


def test_a_category_changes_together_under_weights_and_offsets():
    frame, y = survey()
    rng = np.random.default_rng(1)
    weights, offset = rng.lognormal(size=600), rng.normal(size=(600, 3))
    offset[(y != 2) & (weights > 2), 2] = -np.inf
    options = {"sample_weight": weights, "weight_kind": "sampling", "offset": offset}
    result = summarize(frame, y, encode := encoder(), options=options | {"reference": 1})

    def effects(coefficients):
        def mean(**change):
            logits = coefficients[0] + encode.transform(frame.assign(**change)) @ coefficients[1:]
            return np.average(softmax(logits + offset, axis=1), axis=0, weights=weights)

        levels = [mean(region=level) - mean(region="east") for level in ("north", "south", "west")]
        slope = (mean(age=frame["age"] + 0.01) - mean(age=frame["age"] - 0.01)) / 0.02
        return np.transpose([*levels, slope, mean(urban=1) - mean(urban=0)])

    table = result.marginal_effects(frame, weights, offset=offset)
    np.testing.assert_allclose(
        table[["effect", "std_err"]].T, by_differences(result, effects), 1e-4
    )


def test_a_complete_set_of_dummies_is_compared_with_its_first():
    frame, y = survey()
    expected = summarize(frame, y, encoder()).marginal_effects(frame)
    complete = summarize(frame, y, encoder(drop=None), fit_intercept=False)
    pd.testing.assert_frame_equal(complete.marginal_effects(frame), expected)


def test_training_decides_which_columns_are_binary():
    X, y = sample(n_rows=60_000)
    X[:-1, 0] = X[:-1, 0] > 0
    result, row = summarize(X, y), np.array([[1.0, 0, 1]])
    beside = [
        result.predict_interval(row + step * np.eye(3)[0])["probability"] for step in (-1e-5, 1e-5)
    ]
    slopes = result.marginal_effects(row).xs("x0", level="term")["effect"]
    np.testing.assert_allclose(slopes, (beside[1] - beside[0]).iloc[0] / 2e-5, rtol=1e-5)


def test_two_classes_match_statsmodels():
    X, y = sample(2)
    X[:, 1] = X[:, 1] > 0.5
    effects = sm.Logit(y, sm.add_constant(X)).fit(disp=False).get_margeff(dummy=True)
    ours = summarize(X, y).marginal_effects(X)
    np.testing.assert_allclose(ours.loc[1], effects.summary_frame(), 1e-5, atol=1e-8)
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit(tol=1e-12)
    expected = peer.get_prediction().summary_frame()[["mean", "mean_ci_lower", "mean_ci_upper"]]
    ours = summarize(X, y).predict_interval(X)
    np.testing.assert_allclose(ours.xs(1, level="class", axis=1), expected, rtol=1e-6)


def test_intervals_are_those_of_each_class_s_log_odds():
    X, y = sample(4)
    frame = pd.DataFrame(X, index=np.arange(400)[::-1], columns=list("abc"))
    result = summarize(frame, y, options={"reference": 2})
    log_odds, errors = by_differences(result, lambda B: logit(softmax(B[0] + X @ B[1:], axis=1)))
    table = result.predict_interval(frame)
    for name, sign in [("probability", 0), ("ci_lower", -1), ("ci_upper", 1)]:
        expected = expit(log_odds + sign * ndtri(0.975) * errors).reshape(400, 4)
        np.testing.assert_allclose(table[name], expected, rtol=1e-6)
    assert table.index.equals(frame.index)
    far = result.predict_interval(frame * 1e4)
    assert (
        np.diff([0 * far["ci_lower"], far["ci_lower"], far["probability"], far["ci_upper"]], axis=0)
        >= 0
    ).all()
    assert far.max(axis=None) == 1


def test_masks_give_exact_probabilities():
    X, y = sample()
    offset = [[0, -np.inf, 1], [-np.inf, -np.inf, 0]]
    table = summarize(X, y).predict_interval(X[:2], offset=offset)
    assert table.iloc[1].tolist() == [0, 0, 1] * 3
    assert table.iloc[0].xs(1, level="class").tolist() == [0, 0, 0]


def test_memory_is_far_below_rows_times_parameters():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 10)), rng.integers(12, size=30_000)
    tracemalloc.start()
    try:
        summarize(X, y, options={"cluster": np.arange(30_000) // 2}).marginal_effects(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.6 * 30_000 * 11 * 11 * 8


def test_a_rare_dropped_level_leaves_every_other_level_its_effect():
    """The other levels add up to 1 on nearly every row, but they are no complete set."""
    rng = np.random.default_rng(0)
    X, y = np.eye(3)[np.r_[0, rng.integers(1, 3, 999)], 1:], rng.integers(2, size=1000)
    result = summarize(X, y, fit_intercept=False)
    assert len(result.marginal_effects(X)) == 2 * 2
