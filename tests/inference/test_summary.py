import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from inference_cases import sample, summarize
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from statsmodels.discrete.tests.results.results_discrete import Anes

from multilogit import SoftmaxRegression, summary


def test_reproduces_stata_on_anes96():
    data, stata = sm.datasets.anes96.load_pandas(), Anes.mnlogit_basezero
    result = summarize(data.exog, data.endog)
    assert result.log_likelihood == pytest.approx(-1461.922747, abs=1e-6)
    for column, published in [("coef", stata.params), ("std_err", stata.bse)]:
        ours = result.coefficients[column].to_numpy().reshape(6, 6)
        # The published table has the intercept last.
        np.testing.assert_allclose(np.roll(ours, -1, axis=1).T, published, atol=5e-5)
    assert result.coefficients.index[1] == (1, "logpopul")


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 99),
    n_classes=st.integers(2, 4),
    reference=st.integers(0, 1),
    flags=st.tuples(*[st.booleans()] * 5),
)
def test_matches_statsmodels(seed, n_classes, reference, flags):
    robust, is_weighted, is_sparse, fit_intercept, is_declared = flags
    X, y = sample(n_classes, seed)
    X = X * [1, 100, 0.01] + [0, 300, 0]
    counts = np.random.default_rng(seed).integers(0, 4, len(y)) if is_weighted else None
    rows = np.arange(len(y)).repeat(1 if counts is None else counts)
    order = [reference, *(label for label in range(n_classes) if label != reference)]
    design = sm.add_constant(X[rows]) if fit_intercept else X[rows]
    peer = sm.MNLogit(np.argsort(order)[y[rows]], design)
    peer = peer.fit(disp=False, cov_type="HC0" if robust else "nonrobust")

    classes = range(-1, 5) if is_declared and fit_intercept else None
    features = sparse.csr_array(X) if is_sparse else X
    model = SoftmaxRegression(C=np.inf, fit_intercept=fit_intercept, classes=classes)
    model.fit(features, y, counts)
    result = summary(
        model,
        features,
        y,
        sample_weight=counts,
        weight_kind="frequency",
        reference=reference,
        robust=robust,
    )

    table = result.coefficients
    np.testing.assert_allclose(table["coef"] / table["std_err"], peer.tvalues.T.ravel(), atol=1e-5)
    np.testing.assert_allclose(table["std_err"], peer.bse.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(table["p_value"], peer.pvalues.T.ravel(), atol=1e-5)
    interval = table[["ci_lower", "ci_upper"]]
    np.testing.assert_allclose(interval, peer.conf_int().reshape(-1, 2), rtol=1e-4, atol=1e-4)
    ratios = table[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]]
    np.testing.assert_allclose(ratios, np.exp(table[["coef", "ci_lower", "ci_upper"]]))
    np.testing.assert_allclose(result.covariance, peer.cov_params(), rtol=1e-5, atol=1e-12)
    assert result.covariance.index.equals(table.index)
    assert result.covariance.columns.equals(table.index)
    assert result.log_likelihood == pytest.approx(peer.llf)
    if fit_intercept:
        ours = [result.aic, result.bic, result.lr_statistic, result.mcfadden_r2, result.lr_p_value]
        theirs = [peer.aic, peer.bic, peer.llr, peer.prsquared, peer.llr_pvalue]
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)


def test_polishes_a_copy():
    X, y = sample(n_rows=5000)
    rough = SoftmaxRegression(C=np.inf, tol=1e-2).fit(X, y)
    before = rough.coef_.copy()
    expected = summarize(X, y, tol=1e-12).coefficients
    pd.testing.assert_frame_equal(summary(rough, X, y).coefficients, expected, atol=1e-5)
    np.testing.assert_array_equal(rough.coef_, before)


def test_level_sets_the_intervals():
    X, y = sample()
    table = summarize(X, y, options={"level": 0.8}).coefficients
    expected = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False).conf_int(alpha=0.2)
    np.testing.assert_allclose(table[["ci_lower", "ci_upper"]], expected.reshape(-1, 2), atol=1e-7)


def constants():
    rng = np.random.default_rng(0)
    noise, levels = rng.normal(size=(600, 2)), np.eye(3)[rng.integers(3, size=600)]
    shares = rng.dirichlet(np.ones(3), 600)
    yield np.c_[np.ones(600), noise], noise
    yield np.c_[noise, np.full(600, -7.5)], noise
    yield np.c_[levels, noise], np.c_[levels[:, 1:], noise]
    yield sparse.csr_array(np.c_[noise, levels]), np.c_[noise, levels[:, 1:]]
    yield (100 * shares).astype(np.float32), shares[:, 1:]
    yield np.c_[noise[:, 0], 5 - 2 * noise[:, 0]], noise[:, :1]


@pytest.mark.parametrize(("own", "usual"), list(constants()))
def test_a_constant_among_the_columns_is_in_the_null_model(own, usual):
    y = np.random.default_rng(1).choice(3, 600, p=[0.7, 0.2, 0.1])
    result = summarize(own, y, fit_intercept=False)
    peer = sm.MNLogit(y, sm.add_constant(usual)).fit(disp=False)
    ours = [result.lr_df, result.lr_p_value, result.mcfadden_r2, result.aic]
    theirs = [peer.df_model, peer.llr_pvalue, peer.prsquared, peer.aic]
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)
    np.testing.assert_allclose(result.wald_test(), summarize(usual, y).wald_test(), rtol=1e-4)


@pytest.mark.parametrize("decimals", [0, 1, 3])
@pytest.mark.parametrize("clusters", [None, np.arange(500) // 5], ids=["plain", "clustered"])
def test_rounded_shares_imply_the_constant(decimals, clusters):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 500, p=[0.8, 0.15, 0.05])
    X = np.c_[(100 * rng.dirichlet([1, 1, 1], 500)).round(decimals), rng.normal(5, size=500)]
    own = summary(SoftmaxRegression(alpha=0, fit_intercept=False).fit(X, y), X, y, cluster=clusters)
    usual = summary(SoftmaxRegression(alpha=0).fit(X[:, 1:], y), X[:, 1:], y, cluster=clusters)
    assert own.null_log_likelihood == pytest.approx(usual.null_log_likelihood)
    np.testing.assert_allclose(own.wald_test(), usual.wald_test(), rtol=0.1)
    shares = own.wald_test(["x0", "x1", "x2"])
    np.testing.assert_allclose(shares, usual.wald_test(["x0", "x1"]), rtol=0.1)


def test_far_off_columns_stand_in_for_the_constant():
    rng = np.random.default_rng(0)
    X, y = rng.normal(300, size=(500, 30)), rng.choice(2, 500, p=[0.8, 0.2])
    result = summarize(X, y, fit_intercept=False)
    assert min(result.lr_p_value, result.wald_test().p_value) > 0.01


def test_without_a_constant_the_null_model_has_equal_probabilities():
    X, y = sample()
    result = summarize(X + 3, y, fit_intercept=False)
    assert (result.null_log_likelihood, result.lr_df) == (pytest.approx(-400 * np.log(3)), 6)


GRADES = ["low", "medium", "high"]


@pytest.mark.parametrize(
    "container",
    [
        lambda y: pd.Categorical(y, ["unused", *GRADES]),
        lambda y: pd.Series(pd.Categorical(y, GRADES, ordered=True)),
        lambda y: pl.Series(y, dtype=pl.Enum(GRADES)),
    ],
)
def test_classes_follow_the_categories(container):
    X, y = sample()
    result = summarize(X, container(np.array(GRADES)[y]))
    assert result.reference == "low"
    assert result.coefficients.index.unique("class").tolist() == GRADES[1:]
    np.testing.assert_allclose(result.coefficients, summarize(X, y).coefficients, rtol=1e-6)
    np.testing.assert_allclose(result.covariance, summarize(X, y).covariance, rtol=1e-6)


def test_reads_frozen_and_sparsified_models_and_alpha():
    X, y = sample()
    expected, model = summarize(X, y).coefficients, SoftmaxRegression(alpha=0).fit(X, y)
    pd.testing.assert_frame_equal(summary(FrozenEstimator(model), X, y).coefficients, expected)
    model.coef_ = sparse.csr_array(model.coef_)
    pd.testing.assert_frame_equal(summary(model, X, y).coefficients, expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("huge", [[1e12, 0, 0], [1e12, 1e12, 0], [1e99, 0, 0]])
def test_a_huge_value_that_agrees_with_its_label_changes_nothing(huge, container):
    X, y = sample()
    model = SoftmaxRegression(C=np.inf).fit(X, y)
    more = container(np.vstack([X, huge])), np.append(y, model.predict([huge]))
    result, expected = summary(model, *more), summary(model, X, y)
    pd.testing.assert_frame_equal(result.coefficients, expected.coefficients, atol=1e-8)
    counts = np.bincount(more[1])
    assert result.n_observations == 401
    assert result.null_log_likelihood == pytest.approx(counts @ np.log(counts / 401))


def test_a_far_off_column_keeps_its_digits():
    X, y = sample()
    far = X + np.array([1e9, 0, 0])
    ours, expected = summarize(far, y), summarize(X, y)
    np.testing.assert_allclose(ours.predict_interval(far), expected.predict_interval(X), atol=1e-6)
    np.testing.assert_allclose(ours.marginal_effects(far), expected.marginal_effects(X), atol=1e-4)


def test_a_binary_offset_matches_statsmodels():
    X, y = sample(2)
    offset = np.random.default_rng(1).normal(size=400)
    result = summarize(X, y, options={"offset": offset})
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Binomial(), offset=offset).fit(tol=1e-12)
    null = sm.GLM(y, np.ones(400), sm.families.Binomial(), offset=offset).fit(tol=1e-12)
    np.testing.assert_allclose(
        result.coefficients[["coef", "std_err"]].T, [peer.params, peer.bse], 1e-6
    )
    assert result.lr_statistic == pytest.approx(2 * (peer.llf - null.llf))


def test_masked_classes_match_a_conditional_logit():
    X, y = sample(n_rows=120)
    is_open = (np.random.default_rng(1).random((120, 3)) < 0.7) | (y[:, None] == np.arange(3))
    offset = np.where(is_open, 0, -np.inf)
    result = summarize(X, y, options={"offset": offset})
    rows, classes = is_open.nonzero()
    long = np.hstack([sm.add_constant(X)[rows] * (classes == k)[:, None] for k in (1, 2)])
    keep = is_open.sum(axis=1)[rows] > 1

    def conditional(design):
        model = sm.ConditionalLogit((classes == y[rows])[keep], design[keep], groups=rows[keep])
        return model.fit(method="newton", disp=False)

    peer = conditional(long)
    np.testing.assert_allclose(
        result.coefficients[["coef", "std_err"]].T, [peer.params, peer.bse], 1e-4
    )
    assert result.null_log_likelihood == pytest.approx(conditional(long[:, ::4]).llf)
