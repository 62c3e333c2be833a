"""Models survive skops. The manual's own code tests whole pipelines, and ONNX."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_equal

from multilogit import SoftmaxRegression, SoftmaxRegressionCV


@pytest.mark.parametrize(
    "model",
    [
        SoftmaxRegression(alpha=3, l1_ratio=1, bounds=(-np.inf, 1), class_weight={"a": 2}),
        SoftmaxRegressionCV(),
    ],
    ids=["plain", "cv"],
)
def test_skops_needs_to_trust_only_the_estimator(data, model):
    X, y = pd.DataFrame(data[0] ** 2).add_prefix("x"), pd.Series(list("abc"))[data[1]]
    saved, name = skops.io.dumps(model.fit(X, y)), f"multilogit.{type(model).__name__}"
    assert skops.io.get_untrusted_types(data=saved) == [name]
    loaded = skops.io.loads(saved, trusted=[name])
    assert_equal(vars(loaded), vars(model))
    assert_allclose(loaded.predict_proba(X), model.predict_proba(X))
