"""The warning that no finite optimum exists comes where it is true, and only there."""

import numpy as np
import pandas as pd
import pytest
from random_problems import varied_case
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sweep import assert_within_tol, verdict

from multilogit import SoftmaxRegression


def test_one_separable_class_warns_that_there_is_no_optimum():
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        model = SoftmaxRegression(C=np.inf).fit(*load_iris(return_X_y=True))
    assert np.isfinite(model.coef_).all()


@pytest.mark.parametrize(
    ("seed", "family"),
    [
        (834, "float32"),
        (2223, "float32"),
        (2195, "small"),
        (2263, "small"),
        (1375, "tall"),
        (3222, "small"),
        (8539, "small"),
    ],
)
def test_separation_along_a_mixture_of_columns_is_found(seed, family):
    assert verdict(varied_case(seed, family, "none"))[0] == "rightly warned"


@pytest.mark.parametrize(
    ("seed", "family", "options"),
    [
        (278, "huge-cell", []),
        (165, "huge-cell", ["bounds"]),
        (1031, "small", []),
        (1041, "float32", []),
    ],
)
def test_an_outlier_is_not_taken_for_separation(seed, family, options):
    assert_within_tol(varied_case(seed, family, "none", options))


@pytest.mark.parametrize("container", [pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_the_warning_names_the_separating_column_alone(make_data, n_rows, container):
    X, y = make_data(n_rows)
    X[:, 3] = (y == 2) & (X[:, 0] > 1)
    X, name = container(X), r"\(column 3\)"
    if container is pd.DataFrame:
        X, name = X.set_axis(list("abcde"), axis=1), r"\('d'\)"
    with pytest.warns(ConvergenceWarning, match=name):
        SoftmaxRegression(C=np.inf).fit(X, y)


def test_a_level_without_a_column_can_separate():
    rng = np.random.default_rng(0)
    levels, y = rng.integers(4, size=2000), rng.integers(3, size=2000)
    y[(levels == 0) & (y == 2)] = 1
    with pytest.warns(ConvergenceWarning, match="No finite optimum"):
        SoftmaxRegression(C=np.inf).fit(np.eye(4)[levels, 1:], y)


def test_masks_that_leave_no_optimum_are_blamed(data):
    X, y = data
    offset = np.zeros((len(y), 3))
    offset[y != 2, 2] = -np.inf
    with pytest.warns(ConvergenceWarning, match="No finite optimum exists: the offset masks"):
        SoftmaxRegression().fit(X, y, offset=offset)


def test_a_bound_stops_a_runaway():
    model = SoftmaxRegression(C=np.inf, bounds=(-np.inf, 3.3)).fit(
        [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    )
    assert model.coef_.tolist() == [[3.3]]
