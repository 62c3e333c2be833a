"""Parameters and sizes that are refused, and parameters that name columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from multilogit import SoftmaxRegression

BAD_PARAMETERS = {
    "C": [0, -1.0, np.nan, "1", None, True],
    "l1_ratio": [-0.1, 1.1, np.nan, "l1"],
    "penalty_factor": [1.0, [1, 1], [1, 1, 1, -1], [1, 1, 1, np.nan], [1, 1, 1, np.inf], "abcd"],
    "fit_intercept": ["yes", None],
    "class_weight": ["balance", [1, 2], {0: -1}, {0: np.nan}, {0: np.inf}, {"0": 2}],
    "classes": [2, "ab", [], [[0, 1]], [0, 1, np.nan], [0, 1, 0.5], [0, 2]],
    "tol": [0, -1e-6, np.nan, np.inf, None],
    "max_iter": [-1, 2.5, None],
    "warm_start": ["yes"],
    "verbose": ["yes"],
}


@pytest.mark.parametrize(
    ("name", "value"),
    [(name, value) for name, values in BAD_PARAMETERS.items() for value in values],
    ids=str,
)
def test_bad_parameter_is_named(name, value):
    model = SoftmaxRegression(**{name: value})
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        model.fit(np.eye(4), [0, 1, 0, 1])


@pytest.mark.parametrize("is_declared", [False, True])
def test_too_many_coefficients(is_declared):
    n_features, n_classes = 2**20, 2**9 + 1
    y = np.arange(2 * n_classes) % (2 if is_declared else n_classes)
    X = sparse.eye_array(len(y), n_features, format="csr")
    model = SoftmaxRegression(classes=range(n_classes) if is_declared else None)
    with pytest.raises(ValueError, match=rf"too large.*{n_features * n_classes:,}.*{2**29:,}"):
        model.fit(X, y)


def test_too_large_for_the_optimizer():
    n_features, n_classes = 2**17, 2**11
    X = sparse.eye_array(n_features, format="csr")
    with pytest.raises(ValueError, match=r"too large.*2,048 classes"):
        SoftmaxRegression().fit(X, np.arange(n_features) % n_classes)


def test_a_named_penalty_factor_is_matched_to_the_columns(data):
    X, y = pd.DataFrame(data[0][:, :3], columns=list("abc")), data[1]
    named = SoftmaxRegression(penalty_factor=pd.Series({"c": 0, "a": 1e3, "b": 10})).fit(X, y)
    assert (named.coef_ == SoftmaxRegression(penalty_factor=[1e3, 10, 0]).fit(X, y).coef_).all()
