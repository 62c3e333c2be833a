"""The estimators can take the place of scikit-learn's `LogisticRegression`."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from multilogit import SoftmaxRegression, SoftmaxRegressionCV
from multilogit.inspection import explain

SCORES = ["decision_function", "predict_proba", "predict_log_proba"]


@parametrize_with_checks(
    [SoftmaxRegression(), SoftmaxRegression(l1_ratio=0.5), SoftmaxRegressionCV()]
)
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
        {"alpha": 30},
        {"alpha": 0},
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
    expected = tight_sklearn(**parameters).fit(X, y, sample_weight=weights)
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
        GridSearchCV(model, {"alpha": [1e3, 10, 0.1]}, scoring="neg_log_loss", cv=3).fit(*data)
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
    "parameters",
    [
        {},
        {"fit_intercept": False},
        {"l1_ratio": 1.0},
        {"classes": range(5)},
        {"standardize": True},
        {"l1_ratio": 1.0, "grouped": True},
        {"bounds": (-0.1, 0.2)},
        {"alpha": 0},
    ],
    ids=str,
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
    parameters["alpha"] = 1 / parameters.pop("C")
    assert {name: getattr(exported, name) for name in parameters} == parameters
    assert clone(exported).set_params(max_iter=10_000).fit(*data).score(*data) > 0.4


def test_has_every_public_name_of_the_peer():
    names = [name for name in dir(LogisticRegression) if not name.startswith("_")]
    assert [name for name in names if not hasattr(SoftmaxRegression, name)] == []


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"alpha": 2, "C": 0.5}, "not both"),
        ({"alpha": 1, "C": np.inf}, "not both"),
        ({"alpha": -1}, "'alpha' parameter"),
        ({"alpha": np.inf}, "'alpha' parameter"),
        ({"l1_ratio": [0.5]}, "'l1_ratio' parameter"),
        ({"standardize": "auto"}, "'standardize' parameter"),
        ({"grouped": 1}, "'grouped' parameter"),
    ],
    ids=str,
)
def test_bad_parameters(data, parameters, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression(**parameters).fit(*data)


def test_parameters_are_matched_to_columns_by_name(data):
    X, y = pd.DataFrame(data[0], columns=list("abcde")), data[1]
    factor = pd.Series([0.0, 1, 5, 20, 100], X.columns)
    upper = pd.Series([0.0, 0.1, 1, 2, 3], X.columns)
    expected = SoftmaxRegression(penalty_factor=factor.values, bounds=(-1, upper.values)).fit(X, y)
    found = SoftmaxRegression(penalty_factor=factor[::-1], bounds=(-1, upper[::-1])).fit(X, y)
    assert_array_equal(found.coef_, expected.coef_)
    with pytest.raises(ValueError, match=r"bounds.*lacks 'b'"):
        SoftmaxRegression(bounds=(-1, upper[:1])).fit(X, y)
    assert not hasattr(
        found.set_params(penalty_factor=None, bounds=None).fit(*data), "feature_names_in_"
    )


def test_weights_are_routed_unasked(data, tight_sklearn):
    params = {"sample_weight": np.random.default_rng(1).exponential(size=200)}
    with sklearn.config_context(enable_metadata_routing=True):
        found, expected = (
            cross_validate(make_pipeline(StandardScaler(), model), *data, params=params)
            for model in (SoftmaxRegression(), tight_sklearn())
        )
    assert_allclose(found["test_score"], expected["test_score"])


@pytest.mark.parametrize(
    "model", [SoftmaxRegression(C=0.2), SoftmaxRegressionCV(Cs=[0.2])], ids=str
)
def test_select_from_model_keeps_what_the_lasso_uses(make_data, model):
    selector = SelectFromModel(model.set_params(l1_ratio=1)).fit(*make_data(n_features=30))
    in_use = selector.estimator_.coef_.any(axis=0)
    assert 0 < in_use.sum() < 30
    assert_array_equal(selector.get_support(), in_use)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.array, np.float32, sparse.csr_array, sparse.csc_matrix])
def test_sparsified_model_works_as_before(make_data, container, n_classes):
    X, y = make_data(n_features=20, n_classes=n_classes)
    model = SoftmaxRegression(C=0.1, l1_ratio=1, warm_start=True).fit(X, y)
    rows, coef = container(np.tile(X, (40, 1))), model.coef_
    expected = model.predict_proba(rows)
    assert model.sparsify().sparsify().coef_.nnz == np.count_nonzero(coef) < coef.size
    for same in model, model.to_sklearn(), pickle.loads(pickle.dumps(model)):
        assert_allclose(same.predict_proba(rows), expected, atol=1e-6)
    unused = np.where(coef.any(axis=0), X, np.nan)
    with pytest.raises(ValueError, match="NaN"):
        model.predict(container(unused))
    assert_array_equal(model.densify().densify().coef_, coef, strict=True)
    with pytest.warns(ConvergenceWarning):
        model.sparsify().set_params(C=0.11, max_iter=0).fit(X, y)
    assert_allclose(model.coef_, coef, atol=1e-6)


@pytest.mark.parametrize("method", ["to_sklearn", "sparsify", "densify"])
def test_needs_a_fit(method):
    with pytest.raises(NotFittedError):
        getattr(SoftmaxRegression(), method)()


@pytest.mark.parametrize("dtype", ["Int64", "UInt64", "int64[pyarrow]", "category", "int64"])
def test_score_tells_large_integer_labels_apart(data, dtype):
    X, y = data
    labels, weights = pd.Series(2**62 + y, dtype=dtype), np.arange(200.0)
    expected = accuracy_score(y, SoftmaxRegression().fit(X, y).predict(X), sample_weight=weights)
    assert SoftmaxRegression().fit(X, labels).score(X, labels, weights) == pytest.approx(expected)


def test_score_on_labels_that_the_model_lacks(data):
    X, y = data
    model = SoftmaxRegression().fit(X, y)
    assert model.score(X, y + 1.0) == accuracy_score(y + 1, model.predict(X))
    with pytest.raises(ValueError, match="string and number"):
        model.score(X, y.astype(str))
    with pytest.raises(ValueError, match="each of the 200 rows"):
        model.score(X, y[:1])


@pytest.mark.parametrize("name", ["_mask", "_data", "mask", "columns", "toarray"])
def test_a_column_s_name_is_only_a_name(data, name):
    X, y = data
    frame = pd.DataFrame(X, columns=["a", name, "c", "d", "e"])
    model, expected = SoftmaxRegression().fit(frame, y), SoftmaxRegression().fit(X, y)
    assert_allclose(model.predict_proba(frame), expected.predict_proba(X), atol=1e-8)
    assert model.score(frame, y) == expected.score(X, y)
    assert name in explain(model, frame)[0].features


def test_progress_needs_no_console(data, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    found = SoftmaxRegression(verbose=True).fit(*data)
    assert_array_equal(found.coef_, SoftmaxRegression().fit(*data).coef_)
