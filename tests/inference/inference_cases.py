"""Data and models that the tests of inference share."""

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from multilogit import SoftmaxRegression, summary


def sample(n_classes=3, seed=0, n_rows=400):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    y = (X @ rng.normal(size=(3, n_classes)) / 2 + rng.gumbel(size=(n_rows, n_classes))).argmax(1)
    return X, y


def summarize(X, y, *steps, options=(), **parameters):
    """Fit on the rows, weights and offset that `summary` then gets among its `options`."""
    options = dict(options)
    model = make_pipeline(*steps, SoftmaxRegression(C=np.inf, **parameters))
    data = {
        f"softmaxregression__{k}": options[k] for k in ("sample_weight", "offset") if k in options
    }
    return summary(model.fit(X, y, **data), X, y, **options)


def survey(n_rows=600, seed=0):
    """A number, a 0/1 column, and a category of four levels."""
    rng = np.random.default_rng(seed)
    age, urban, region = (
        rng.normal(50, 10, n_rows),
        rng.integers(2, size=n_rows),
        rng.integers(4, size=n_rows),
    )
    logits = np.c_[age / 10 - 5, urban, np.eye(4)[region]] @ rng.normal(size=(6, 3)) / 2
    names = np.array(["east", "north", "south", "west"])[region]
    frame = pd.DataFrame({"age": age, "urban": urban, "region": names})
    return frame, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def encoder(drop="first"):
    return ColumnTransformer(
        [("cat", OneHotEncoder(drop=drop), ["region"])], remainder="passthrough"
    )
