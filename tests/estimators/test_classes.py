"""Declared classes, classes without weight, and warm starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from multilogit import SoftmaxRegression


def among(probabilities, columns):
    """The probabilities, given that the class is one of `columns`."""
    part = probabilities[:, columns]
    return part / part.sum(axis=1, keepdims=True)


def test_declared_classes_are_sorted_and_change_nothing(data):
    X, y = data
    y = np.array(["b", "c", "a"])[y]
    model = SoftmaxRegression(classes=["c", "a", "b"]).fit(X, y)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.classes == ["c", "a", "b"]
    assert_array_equal(model.coef_, SoftmaxRegression().fit(X, y).coef_)


@pytest.mark.parametrize("present", [[0, 1], [1, 4], [0, 2, 3], [1, 2, 3, 4]], ids=str)
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("weight", [1.0, 1000.0])
def test_absent_classes(make_data, tight_sklearn, present, class_weight, weight):
    X, y = make_data(n_classes=len(present))
    y, weights = np.array(present)[y], np.full(len(y), weight)
    expected = tight_sklearn(C=weight, class_weight=class_weight).fit(X, y).predict_proba(X)
    model = SoftmaxRegression(classes=range(5), class_weight=class_weight).fit(X + 50, y, weights)
    found = model.predict_proba(X + 50)
    assert model.coef_.shape == (5, 5)
    assert_allclose(among(found, present), expected, atol=1e-6)
    absent = np.delete(found, present, axis=1)
    assert absent.min() > 0
    assert absent.mean(axis=0).max() < 1 / weights.sum()


def test_absent_class_is_never_predicted(data):
    X, y = data
    model = SoftmaxRegression(classes=range(4)).fit(X, y)
    assert set(model.predict(1e4 * X)) == {0, 1, 2}
    assert np.isfinite(model.predict_log_proba(1e4 * X)).all()


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("through", ["sample_weight", "class_weight"])
def test_class_without_weight(make_data, tight_sklearn, through, n_classes):
    X, y = make_data(n_classes=n_classes)
    kept = y != 0
    X[~kept] *= 1e12
    if through == "sample_weight":
        model = SoftmaxRegression().fit(X, y, sample_weight=kept)
    else:
        model = SoftmaxRegression(class_weight={0: 0}).fit(X, y)
    X, y = X[kept], y[kept]
    found = model.predict_proba(X)
    assert_array_equal(model.classes_, range(n_classes))
    expected = tight_sklearn().fit(X, y).predict_proba(X)
    assert_allclose(among(found, slice(1, None)), expected, atol=1e-6)
    assert 0 < found[:, 0].mean() < 1 / len(y)


def test_absent_class_needs_an_intercept(data):
    X, y = data
    with pytest.raises(ValueError, match=r"class 3 .*fit_intercept=True"):
        SoftmaxRegression(classes=range(4), fit_intercept=False).fit(X, y)
    with pytest.raises(ValueError, match=r"class 2 .*fit_intercept=True"):
        SoftmaxRegression(fit_intercept=False).fit(X, y, sample_weight=y != 2)


def test_label_outside_classes(data):
    with pytest.raises(ValueError, match=r"label 2, which is not in classes"):
        SoftmaxRegression(classes=[0, 1]).fit(*data)


def test_recoded_labels_say_to_leave_classes_unset(data):
    X, y = data
    names = np.array(["a", "b", "c"])
    with pytest.raises(ValueError, match=r"cross_val_predict.*leave classes unset"):
        cross_val_predict(SoftmaxRegression(classes=names), X, names[y], method="predict_proba")


def test_fold_that_lacks_a_class_gives_every_column(data):
    X, y = data
    y[:2] = 3
    model = SoftmaxRegression(classes=range(4), class_weight={3: 5.0})

    def score(fitted, X, y):
        return log_loss(y, fitted.predict_proba(X), labels=[0, 1, 2, 3])

    losses = cross_val_score(model, X, y, cv=KFold(3), scoring=score, error_score="raise")
    assert losses.max() < np.log(4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
def test_warm_start_saves_iterations(make_data, l1_ratio, n_classes):
    X, y = make_data(2000, 10, n_classes)
    X = X * np.logspace(-1, 2, 10) + 100
    model = SoftmaxRegression(warm_start=True, l1_ratio=l1_ratio)
    cold = model.fit(X, y).n_iter_[0]
    assert model.fit(X, y).n_iter_[0] <= min(cold - 1, 4)  # a few go to confirming it


def test_refit_is_cold_by_default(data):
    X, y = data
    model = SoftmaxRegression().fit(-X, y).fit(X, y)
    assert_array_equal(model.coef_, SoftmaxRegression().fit(X, y).coef_)


def test_warm_start_matches_rows_by_label(data):
    X, y = data
    model = SoftmaxRegression(warm_start=True, classes=[-1, 0, 1, 2]).fit(X, y)
    before = among(model.predict_proba(X), [1, 2, 3])
    # With no iterations, the model is its starting point.
    with pytest.warns(ConvergenceWarning):
        model.set_params(classes=None, C=0.5, max_iter=0).fit(X, y)
    assert_allclose(model.predict_proba(X), before, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second"),
    [("ab", "abc"), ("bc", "abc"), ("abc", "ac"), ("abc", "bcd"), ("ab", "cd"), ("abcd", "bcd")],
)
def test_warm_start_across_sets_of_classes(make_data, tight_sklearn, first, second):
    X, y = make_data(n_classes=4)
    y = np.array(list("abcd"))[y]
    model = SoftmaxRegression(warm_start=True)
    for labels in (first, second):
        rows = np.isin(y, list(labels))
        model.fit(X[rows], y[rows])
    assert model.classes_.tolist() == list(second)
    assert_allclose(model.coef_, tight_sklearn().fit(X[rows], y[rows]).coef_, atol=1e-6)


@pytest.mark.parametrize(
    "earlier",
    [lambda X: X[:, :2], lambda X: X * 1e-9, lambda X: X + 1e9, np.negative, np.zeros_like],
    ids=["fewer features", "tiny", "offset", "negated", "zero"],
)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_warm_start_from_unrelated_data(data, tight_sklearn, earlier, fit_intercept):
    X, y = data
    model = SoftmaxRegression(C=1e20, warm_start=True).fit(earlier(X), y)
    model.set_params(C=1.0, fit_intercept=fit_intercept).fit(X, y)
    expected = tight_sklearn(fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)


def test_warm_start_does_not_write_into_the_previous_coefficients(data):
    model = SoftmaxRegression(warm_start=True).fit(*data)
    held, saved = model.coef_, model.coef_.copy()
    model.set_params(C=0.01).fit(*data)
    assert_array_equal(held, saved)
