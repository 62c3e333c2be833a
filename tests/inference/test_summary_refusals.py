import numpy as np
import pytest
from inference_cases import sample, summarize
from scipy import sparse
from sklearn.datasets import load_iris

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, summary


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SoftmaxRegression(), "penalized"),
        (SoftmaxRegression(alpha=2), r"penalized \(alpha=2"),
        (SoftmaxRegression(C=np.inf, bounds=(-50, 50)), "bounds"),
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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "extra",
    [
        lambda X, y: (y == 2) & (X[:, 0] > 0),
        lambda X, y: 1e6 * (y != 1) * (X[:, 0] > 1),
        lambda X, y: (y == 0) + np.sin(100 * X[:, 0]) / 4,
        lambda X, y: y + np.sin(100 * X[:, 0]) / 4,
    ],
)
def test_names_the_separating_column(extra, container):
    X, y = sample()
    with pytest.raises(ValueError, match="separated by these columns: 'x3'\\."):
        summarize(container(np.c_[X, extra(X, y)]), y)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"robust": "cluster"}, "robust"),
        ({"robust": np.arange(400)}, "robust"),
        ({"level": 95}, "level"),
        ({"level": np.nan}, "level"),
        ({"sample_weight": np.ones(400, int)}, "frequency.*sampling"),
        ({"weight_kind": "survey"}, "frequency.*sampling"),
        ({"sample_weight": np.zeros(400), "weight_kind": "sampling"}, "all zero"),
        ({"cluster": "school"}, "one label for each"),
        ({"cluster": np.ones((400, 2))}, "one label for each"),
        ({"cluster": [None, *range(399)]}, "missing"),
        ({"cluster": np.ones(400)}, "too few clusters"),
        ({"cluster": np.arange(400) % 6}, "too few clusters.*at least 7"),
        ({"offset": np.zeros(400)}, "offset is for 2 classes"),
    ],
)
def test_refuses_bad_options(options, cause):
    X, y = sample()
    with pytest.raises(ValueError, match=cause):
        summary(SoftmaxRegression(C=np.inf).fit(X, y), X, y, **options)


def test_an_offset_is_not_forgotten():
    X, y = sample()
    offset = np.random.default_rng(1).normal(size=(400, 3))
    model = SoftmaxRegression(C=np.inf).fit(X, y, offset=offset)
    result = summary(model, X, y, offset=offset)
    for call in lambda X: summary(model, X, y), result.marginal_effects, result.predict_interval:
        with pytest.raises(ValueError, match="fitted with an offset"):
            call(X)
    with pytest.raises(ValueError, match="from the optimum"):
        summary(model, X, y, offset=0)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda result, X: result.wald_test(["x0", "age"]), "no term 'age'.*'x2'"),
        (lambda result, X: result.wald_test([]), "empty"),
        (lambda result, X: result.predict_interval(X[:, :2]), "2 features"),
        (lambda result, X: result.predict_interval(X * np.nan), "NaN"),
        (lambda result, X: result.marginal_effects(X, np.zeros(400)), "all zero"),
        (lambda result, X: result.to_text(digits=-1), "digits"),
    ],
)
def test_the_result_refuses_bad_input(call, cause):
    X, y = sample()
    with pytest.raises(ValueError, match=cause):
        call(summarize(X, y), X)
