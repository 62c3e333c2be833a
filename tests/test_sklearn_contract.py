"""The estimators can take the place of scikit-learn's `LogisticRegression`."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from multilogit import SoftmaxRegression, SoftmaxRegressionCV

SCORES = ["decision_function", "predict_proba", "predict_log_proba"]
# Not `parametrize_with_checks`: in scikit-learn 1.6 it hands pytest a generator, which warns.
CHECKS = [
    pytest.param(estimator, check, id=f"{estimator}-{check.func.__name__}")
    for model in (SoftmaxRegression(), SoftmaxRegression(l1_ratio=0.5), SoftmaxRegressionCV())
    for estimator, check in estimator_checks_generator(model)
]


@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"C": 0.01},
        {"C": 1e4},
        {"fit_intercept": False},
        {"class_weight": {0: 3.0, 1: 0.5}},
        {"class_weight": "balanced"},
    ],
    ids=str,
)
def test_agrees_with_sklearn(make_data, tight_sklearn, parameters, is_weighted, n_classes):
    X, y = make_data(n_classes=n_classes)
    X += 0.5
    weights = np.random.default_rng(1).integers(0, 4, len(y)) if is_weighted else None
    model = SoftmaxRegression(**parameters).fit(X, y, sample_weight=weights)
    # Rows are repeated, since scikit-learn 1.6 ignores sample weights when it balances classes.
    rows = np.repeat(np.arange(len(y)), weights if is_weighted else 1)
    expected = tight_sklearn(**parameters).fit(X[rows], y[rows])
    assert_allclose(model.coef_, expected.coef_, atol=1e-5, strict=True)
    assert_allclose(model.intercept_, expected.intercept_, atol=1e-5, strict=True)
    assert_array_equal(model.classes_, expected.classes_, strict=True)
    assert_array_equal(model.predict(X), expected.predict(X), strict=True)
    assert model.n_iter_.shape == expected.n_iter_.shape
    for method in SCORES:
        found = getattr(model, method)(X)
        assert_allclose(found, getattr(expected, method)(X), atol=1e-4, strict=True)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
def test_larger_fit_is_within_tol(make_data, tight_sklearn, objective, tol, n_classes):
    X, y = make_data(3000, 20, n_classes)
    weights = np.random.default_rng(1).exponential(size=len(y))
    model = SoftmaxRegression(tol=tol).fit(X, y, sample_weight=weights)
    best = objective(tight_sklearn().fit(X, y, sample_weight=weights), X, y, weights)
    assert objective(model, X, y, weights) <= best * (1 + tol)
    assert 0 <= model.suboptimality_ <= tol


@pytest.mark.parametrize("n_classes", [2, 3])
def test_infinite_C_is_no_penalty(make_data, tight_sklearn, n_classes):
    X, y = make_data(n_classes=n_classes)
    found = SoftmaxRegression(C=np.inf).fit(X, y).predict_proba(X)
    assert_allclose(found, tight_sklearn(C=1e12).fit(X, y).predict_proba(X), atol=1e-6)


def test_text_pipeline(tight_sklearn):
    texts = ["the vote passed", "a close vote", "a late goal", "goal saved", "new chip", "the chip"]
    topics = ["politics", "politics", "sports", "sports", "technology", "technology"]
    found = make_pipeline(CountVectorizer(), SoftmaxRegression()).fit(texts, topics)
    expected = make_pipeline(CountVectorizer(), tight_sklearn()).fit(texts, topics)
    assert found.predict(["vote", "goal"]).tolist() == ["politics", "sports"]
    assert_allclose(found.predict_proba(texts), expected.predict_proba(texts), atol=1e-6)


def test_grid_search(data, tight_sklearn):
    found, expected = (
        GridSearchCV(model, {"C": [1e-3, 0.1, 10]}, scoring="neg_log_loss", cv=3).fit(*data)
        for model in (SoftmaxRegression(), tight_sklearn())
    )
    assert found.best_params_ == expected.best_params_
    scores = found.cv_results_["mean_test_score"]
    assert_allclose(scores, expected.cv_results_["mean_test_score"], atol=1e-6)


@pytest.mark.parametrize("method", SCORES)
def test_cross_val_predict(data, tight_sklearn, method):
    X, y = data
    y = np.array(["c", "a", "b"])[y]
    found = cross_val_predict(SoftmaxRegression(), X, y, cv=3, method=method)
    assert_allclose(found, cross_val_predict(tight_sklearn(), X, y, cv=3, method=method), atol=1e-5)


def test_metadata_routing(data, tight_sklearn):
    X, y = data
    weights = np.random.default_rng(1).exponential(size=len(y))

    def run(model):
        model.set_fit_request(sample_weight="importance")
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=False), model)
        params = {"importance": weights}
        result = cross_validate(
            pipeline, X, y, cv=3, scoring="accuracy", params=params, return_estimator=True
        )
        return [fitted[-1].coef_ for fitted in result["estimator"]]

    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(run(SoftmaxRegression()), run(tight_sklearn()), atol=1e-6)


@pytest.mark.parametrize("how", ["pickle", "joblib", "joblib, mapped"])
def test_saved_model_predicts_and_refits(data, tmp_path, how):
    X, y = data
    X = pd.DataFrame(X, columns=list("abcde"))
    model = SoftmaxRegression(C=0.5, warm_start=True).fit(X, y)
    if how == "pickle":
        loaded = pickle.loads(pickle.dumps(model))
    else:
        joblib.dump(model, tmp_path / "model")
        loaded = joblib.load(tmp_path / "model", mmap_mode="r" if "mapped" in how else None)
    assert loaded.get_params() == model.get_params()
    assert vars(loaded).keys() == vars(model).keys()
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X), rtol=1e-13)
    assert_allclose(loaded.fit(X, y).coef_, model.coef_, atol=1e-6)


def test_saved_model_holds_no_training_data(make_data):
    X, y = make_data(5000)
    assert len(pickle.dumps(SoftmaxRegression().fit(X, y))) < len(y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "parameters", [{}, {"fit_intercept": False}, {"l1_ratio": 1.0}, {"classes": range(5)}], ids=str
)
def test_to_sklearn_predicts_the_same(make_data, parameters, n_classes):
    X, y = make_data(n_classes=n_classes)
    X = pd.DataFrame(X, columns=list("abcde"))
    model = SoftmaxRegression(**parameters).fit(X, y)
    exported = model.to_sklearn()
    assert type(exported) is LogisticRegression
    assert b"multilogit" not in pickle.dumps(exported)
    assert not np.shares_memory(exported.coef_, model.coef_)
    assert_array_equal(exported.predict(X), model.predict(X))
    for method in SCORES:
        assert_allclose(getattr(exported, method)(X), getattr(model, method)(X), atol=1e-10)


def test_to_sklearn_keeps_the_parameters(data):
    parameters = {"C": 0.3, "fit_intercept": False, "class_weight": {0: 2.0}, "l1_ratio": 0.5}
    exported = SoftmaxRegression(**parameters).fit(*data).to_sklearn()
    if "alpha" in exported.get_params():
        parameters["alpha"] = 1 / parameters.pop("C")
    assert {name: getattr(exported, name) for name in parameters} == parameters


def test_to_sklearn_needs_a_fit():
    with pytest.raises(NotFittedError):
        SoftmaxRegression().to_sklearn()
