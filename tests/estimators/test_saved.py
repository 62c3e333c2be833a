"""Models saved in every released format open whole. Never regenerate the files in `saved/`.

Each file maps a name to a model fitted on iris, with its probabilities and attributes at the time.
"""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import clone
from sklearn.datasets import load_iris

from multilogit import SoftmaxRegression
from multilogit._estimators.base import FORMAT_VERSION
from multilogit.inspection import explain


def load(version):
    path = Path(__file__).parent.parent / "saved" / f"format_{version}.pickle"
    return pickle.loads(path.read_bytes())


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("name", ["plain", "two classes", "cv"])
def test_released_formats_open(version, name):
    saved = load(version)[name]
    model, (X, y) = saved["model"], load_iris(return_X_y=True)
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    for attribute, value in saved["attributes"].items():
        assert_equal(getattr(model, attribute), value)
    assert_allclose(model.predict_proba(X), saved["probabilities"], rtol=1e-10)
    assert clone(model).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("name", ["plain", "two classes", "cv"])
def test_format_1_has_no_baseline_and_says_so(name):
    model = load(1)[name]["model"]
    assert model.baseline_ is None and model.uses_offset_ is False
    X = load_iris().data[:1]
    if hasattr(model, "feature_names_in_"):
        X = pd.DataFrame(X, columns=model.feature_names_in_)
    assert "measured from zero" in repr(explain(model, X))


def test_format_2_keeps_its_decisions():
    saved, X = load(2)["cv"], load_iris().data
    assert_equal(saved["model"].predict_set(X, coverage=0.99), saved["sets"])
    assert saved["model"].confidence_threshold(0.9) == saved["threshold"]


def test_a_newer_format_is_refused():
    state = SoftmaxRegression().__getstate__() | {"_format_version": FORMAT_VERSION + 1}
    with pytest.raises(ValueError, match="newer multilogit"):
        SoftmaxRegression().__setstate__(state)
