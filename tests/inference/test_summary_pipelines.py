"""What a result learns from a pipeline, and what it keeps of it."""

import pickle

import numpy as np
import pandas as pd
import pytest
from inference_cases import encoder, sample, summarize, survey
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from multilogit import SoftmaxRegression, summary


def columns(*steps, chosen=("region",), **options):
    parts = [("cat", make_pipeline(*steps), chosen if callable(chosen) else list(chosen))]
    return ColumnTransformer(parts, remainder="passthrough", **options)


def dropping(**options):
    return OneHotEncoder(drop="first", sparse_output=False, **options)


@pytest.mark.parametrize(
    "steps",
    [
        [columns(SimpleImputer(strategy="most_frequent"), dropping())],
        [columns(dropping(), chosen=[2], verbose_feature_names_out=False), StandardScaler()],
        [columns(dropping(), chosen=make_column_selector(dtype_exclude="number"))],
        [columns(dropping(min_frequency=2)).set_output(transform="pandas"), VarianceThreshold()],
        [make_union(columns(dropping()))],
        [encoder(), ColumnTransformer([("all", "passthrough", slice(0, 5))])],
    ],
)
def test_finds_a_category_s_dummies(steps):
    frame, y = survey()
    result, expected = summarize(frame, y, *steps), summarize(frame, y, encoder())
    np.testing.assert_allclose(result.wald_test("region"), expected.wald_test("region"), rtol=1e-6)
    ours, theirs = (each.marginal_effects(frame).loc[0][:3] for each in (result, expected))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)
    assert ours.index.str.endswith(("north", "south", "west")).all()


def test_counts_pooled_levels_and_reads_dictionaries():
    frame, y = survey()
    frame["job"] = np.random.default_rng(1).choice(list("abcde"), 600, p=[0.4, 0.3, 0.1, 0.1, 0.1])
    result = summarize(frame, y, columns(dropping(min_frequency=100), chosen=["job", "region"]))
    assert (result.wald_test("job").df, result.wald_test("region").df) == (4, 6)
    records = frame.drop(columns="job").to_dict("records")
    from_records = summarize(records, y, DictVectorizer(), fit_intercept=False)
    expected = summarize(frame.drop(columns="job"), y, encoder()).wald_test("region")
    np.testing.assert_allclose(from_records.wald_test("region"), expected, rtol=1e-6)


def test_names_survive_a_nameless_step():
    frame, y = survey()
    parts = [("log", FunctionTransformer(np.log), ["age"]), ("cat", dropping(), ["region"])]
    result = summarize(
        frame, y, ColumnTransformer(parts, remainder="passthrough"), StandardScaler()
    )
    dummies = [f"cat__region_{level}" for level in ("north", "south", "west")]
    assert result.coefficients.loc[1].index.tolist() == [
        "intercept",
        "log__age",
        *dummies,
        "remainder__urban",
    ]


def test_a_step_that_may_move_columns_loses_their_names():
    X, y = sample()
    result = summarize(pd.DataFrame(X, columns=list("abc")), y, FunctionTransformer(np.fliplr))
    assert result.coefficients.loc[1].index.tolist() == ["intercept", "x0", "x1", "x2"]


def test_a_column_named_intercept():
    X, y = sample()
    result = summarize(pd.DataFrame(X, columns=["intercept", "b", "c"]), y)
    assert result.coefficients.index.is_unique
    assert result.wald_test("intercept") == pytest.approx(summarize(X, y).wald_test("x0"))


def test_outlives_a_refit_and_a_pickle():
    frame, y = survey()
    model = make_pipeline(encoder(), StandardScaler(), SoftmaxRegression(C=np.inf)).fit(frame, y)
    result, expected = summary(model, frame, y), model.predict_proba(frame)
    model.fit(*survey(100, seed=1))
    for each in result, pickle.loads(pickle.dumps(result)):
        np.testing.assert_allclose(each.predict_interval(frame)["probability"], expected, atol=1e-3)


def test_its_size_ignores_the_rows():
    options = [
        {"cluster": np.arange(n) // 2, "sample_weight": np.ones(n), "weight_kind": "sampling"}
        for n in (600, 6000)
    ]
    small, large = (
        len(pickle.dumps(summarize(*survey(len(each["cluster"])), encoder(), options=each)))
        for each in options
    )
    assert large < small + 100


@pytest.mark.parametrize(
    "step",
    [KNNImputer(), Nystroem(n_components=3, random_state=0), FunctionTransformer(lambda X: X + 1)],
)
def test_a_saved_result_leaves_out_steps_that_keep_rows_or_can_t_be_pickled(step):
    X, y = sample()
    result = summarize(X, y, step)
    saved = pickle.dumps(result)
    assert not any(row.tobytes() in saved for row in X)
    assert len(result.predict_interval(X)) == 400
    assert pickle.loads(saved).to_text() == result.to_text()
    with pytest.raises(ValueError, match="Call summary again"):
        pickle.loads(saved).marginal_effects(X)
