import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.discrete.tests.results.results_discrete import Anes

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, summary


def sample(n_classes=3, seed=0, n_rows=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    y = (X @ rng.normal(size=(3, n_classes)) / 2 + rng.gumbel(size=(n_rows, n_classes))).argmax(1)
    return X, y


def summarize(X, y, **parameters):
    return summary(SoftmaxRegression(C=np.inf, **parameters).fit(X, y), X, y)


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
    result = summary(model, features, y, sample_weight=counts, reference=reference, robust=robust)

    table = result.coefficients
    np.testing.assert_allclose(table["coef"] / table["std_err"], peer.tvalues.T.ravel(), atol=1e-5)
    np.testing.assert_allclose(table["std_err"], peer.bse.T.ravel(), rtol=1e-6)
    np.testing.assert_allclose(table["p_value"], peer.pvalues.T.ravel(), atol=1e-5)
    interval = table[["ci_lower", "ci_upper"]]
    np.testing.assert_allclose(interval, peer.conf_int().reshape(-1, 2), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(np.log(table["odds_ratio"]), table["coef"], atol=1e-12)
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


def test_pipeline_names_stay_text():
    X, y = sample()
    frame = pd.DataFrame(X, columns=["<b>age</b>", "income", "x"])
    labels = np.array(["<i>no</i>", "maybe", "yes"])[y]
    model = make_pipeline(StandardScaler(), SoftmaxRegression(C=np.inf)).fit(frame, labels)
    result = summary(model, frame, labels)
    assert "<b>age</b>" in repr(result)
    assert "&lt;b&gt;age" in result._repr_html_()
    assert "<i>" not in result._repr_html_()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SoftmaxRegression(), "penalized"),
        (SoftmaxRegression(penalty_factor=[0, 0, 1]), "penalized"),
        (SoftmaxRegressionCV(), "temperature"),
        (SoftmaxRegressionCV(calibrate=False), "penalized"),
        (SoftmaxRegression(C=np.inf, class_weight="balanced"), "class_weight"),
    ],
)
def test_refuses_models_that_are_not_the_likeliest(model, cause):
    with pytest.raises(ValueError, match=cause):
        summary(model.fit(*sample()), *sample())


def test_refuses_other_data():
    X, y = sample()
    model = SoftmaxRegression(C=np.inf).fit(X, y)
    with pytest.raises(ValueError, match="from the optimum"):
        summary(model, X[10:], y[10:])
    with pytest.raises(ValueError, match="reference"):
        summary(model, X, y, reference=7)


def separated_cases():
    X, y = sample(4)
    yield np.array([[-2.0], [-1], [1], [2]]), np.array([0, 0, 1, 1])
    yield load_iris(return_X_y=True)
    yield np.c_[X, (y == 0) & (X[:, 0] > 1)], y
    # Two pairs of classes, mixed within each pair, and parted only by a sum of two columns.
    yield np.c_[X, (y >= 2) - 5 * X[:, 0] + 0.01 * np.sin(X[:, 1])], y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("data", list(separated_cases()))
def test_refuses_separated_classes(data):
    with pytest.raises(ValueError, match="separated"):
        summarize(*data)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("extra", "names"),
    [
        (lambda X: X[:, 0] - 2 * X[:, 2] + 5, "'x0', 'x2', 'x3'."),
        (lambda X: 3 * X[:, 1], "'x1', 'x3'."),
        (lambda X: np.full(len(X), 4.0), "'x3'."),
    ],
)
def test_names_collinear_columns(extra, names, container):
    X, y = sample()
    X[:, 1] *= X[:, 1] > 0.5
    with pytest.raises(ValueError, match=f"collinear.*: {names}"):
        summarize(container(np.c_[X, extra(X)]), y)
