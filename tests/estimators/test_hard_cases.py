"""Small inputs on which logistic regression commonly goes wrong, each with its known answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from multilogit import SoftmaxRegression, log_softmax, softmax
from multilogit.metrics import neg_log_loss_scorer


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    return X, (2 * X + rng.gumbel(size=(300, 3))).argmax(axis=1)


def test_baseline(data, objective):
    X, y = data
    model = SoftmaxRegression().fit(X, y)
    assert objective(model, X, y) == pytest.approx(193.369, abs=1e-3)
    assert model.score(X, y) == pytest.approx(0.74)
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(0.633, abs=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_timestamp_column(data, objective, container):
    X, y = data
    X[:, 0] = 1.7e9 + 86400 * X[:, 0]
    model = SoftmaxRegression().fit(container(X), y)
    assert model.score(container(X), y) == pytest.approx(0.737, abs=1e-3)
    assert objective(model, X, y) == pytest.approx(192.430, abs=1e-3)


@pytest.mark.parametrize("offset", [2000, -1e8])
def test_offset_changes_no_probability(data, tight_sklearn, offset):
    X, y = data
    model = SoftmaxRegression().fit(X + offset, y)
    expected = tight_sklearn().fit(X, y).predict_proba(X)
    assert_allclose(model.predict_proba(X + offset), expected, atol=1e-5)


def test_float32_with_offset_and_tight_tol(data, tight_sklearn):
    X, y = data
    single = (X + 100).astype(np.float32)
    centred = single.astype(np.float64) - 100
    model = SoftmaxRegression(tol=1e-10).fit(single, y)
    expected = tight_sklearn().fit(centred, y).predict_proba(centred)
    assert_allclose(model.predict_proba(single), expected, atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [20_000, 1_000_000])
def test_rare_feature_is_fitted(n_rows, container):
    X = np.zeros((n_rows, 1))
    X[[0, 3]] = 1
    model = SoftmaxRegression().fit(container(X), np.arange(n_rows) % 3)
    assert_allclose(model.predict_proba([[1]]), [[0.614, 0.193, 0.193]], atol=0.005)


def test_unscaled_wine(objective):
    X, y = load_wine(return_X_y=True)
    assert objective(SoftmaxRegression().fit(X, y), X, y) == pytest.approx(11.078, abs=1e-3)


@pytest.mark.parametrize(
    ("x", "y"),
    [([-2, -1, 1, 2], [0, 0, 1, 1]), ([-5, -4, -1, 1, 4, 5], [0, 0, 1, 1, 2, 2])],
    ids=["two classes", "three classes"],
)
def test_separable_classes_without_a_penalty_warn(x, y):
    X = np.array(x)[:, None]
    with pytest.warns(ConvergenceWarning, match="(?i)no finite optimum"):
        model = SoftmaxRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.predict_log_proba(X)).all()
    assert_array_equal(model.predict(X), y)


def test_softmax_at_the_extremes():
    assert_allclose(softmax([1000, 1001, 1002]), [0.090031, 0.244728, 0.665241], atol=1e-6)
    assert_array_equal(softmax([7.0]), [1])
    assert_array_equal(log_softmax([0, -1000]), [0, -1000])
    assert_allclose(log_softmax([0, -40])[0], -4.248e-18, rtol=1e-3)


def test_log_probabilities_far_from_the_data(data):
    model = SoftmaxRegression().fit(*data)
    assert_allclose(model.predict_log_proba([[600, 0, 0]]), [[0, -945, -1028]], atol=1)


@pytest.mark.parametrize("logit", [18, 200])
def test_two_class_float32_log_probabilities(data, logit):
    X, y = data
    model = SoftmaxRegression().fit(X.astype(np.float32), y == 0)
    row = np.array([[(logit - model.intercept_[0]) / model.coef_[0, 0], 0, 0]], np.float32)
    result = model.predict_log_proba(row)
    assert result.dtype == np.float32
    assert_allclose(result, [[-logit, 0]], rtol=1e-4, atol=1e-7)


def test_negative_weights_are_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="negative"):
        SoftmaxRegression().fit(X, y, sample_weight=np.where(y == 0, -1.0, 1.0))


def test_balanced_with_a_weightless_class(data, tight_sklearn):
    X, y = data
    kept = y != 2
    model = SoftmaxRegression(class_weight="balanced").fit(X, y, sample_weight=kept * 1.0)
    expected = tight_sklearn(class_weight="balanced").fit(X[kept], y[kept]).predict_proba(X)
    found = model.predict_proba(X)[:, :2]
    assert_allclose(found / found.sum(axis=1, keepdims=True), expected, atol=1e-6)


def test_warm_start_meets_a_new_class(data, objective):
    X, y = data
    model = SoftmaxRegression(warm_start=True).fit(X[y < 2], y[y < 2]).fit(X, y)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert objective(model, X, y) == pytest.approx(193.369, abs=1e-3)


def test_grid_search_with_a_class_of_two_rows(data):
    X, y = data
    y[:2] = 3
    search = GridSearchCV(
        SoftmaxRegression(), {"C": [1e-4, 1, 100]}, scoring=neg_log_loss_scorer, error_score="raise"
    )
    with pytest.warns(UserWarning, match="least populated class"):
        search.fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_params_ == {"C": 1}
