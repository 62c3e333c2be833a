"""Labels and weights: the kinds that are accepted, and the message for each that is not."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from multilogit import SoftmaxRegression
from multilogit._data import labels as label_module
from multilogit._data.labels import distinct


def test_labels_weights_and_parameters_are_unchanged(data):
    X, y = data
    weights = np.linspace(0, 3, len(y))
    parameters = {
        "classes": np.array([3, 1, 0, 2]),
        "class_weight": {0: 2.0},
        "penalty_factor": np.arange(5.0),
    }
    before = pickle.dumps((X, y, weights, parameters))
    SoftmaxRegression(**parameters).fit(X, y, sample_weight=weights)
    assert pickle.dumps((X, y, weights, parameters)) == before


@pytest.mark.parametrize("scale", [1e-100, 1e-12, 1e12, 1e100])
def test_units_of_the_weights_trade_against_C(data, tight_sklearn, scale):
    X, y = data
    weights = np.linspace(0.1, 3, len(y))
    model = SoftmaxRegression(C=1 / scale).fit(X, y, sample_weight=scale * weights)
    assert_allclose(model.coef_, tight_sklearn().fit(X, y, sample_weight=weights).coef_, atol=1e-6)


@pytest.mark.parametrize("container", [np.array, list, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize(
    "labels", [[7, -1, 3], [2.0, 0.0, 1.0], ["b", "é", "a"], [True, False, True]], ids=str
)
def test_label_kinds(data, tight_sklearn, labels, container):
    X, y = data
    values = np.array(labels)[y]
    model = SoftmaxRegression().fit(X, container(values.tolist()))
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.predict(X).tolist() == tight_sklearn().fit(X, values).predict(X).tolist()


def test_series_are_matched_by_position(data):
    X, y = data
    weights, index = np.linspace(0.1, 3, len(y)), np.arange(len(y))[::-1] + 1
    found = SoftmaxRegression().fit(X, pd.Series(y, index), pd.Series(weights, index))
    assert_array_equal(found.coef_, SoftmaxRegression().fit(X, y, weights).coef_)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([0, 1, np.nan, 1], "missing label"),
        ([0, 1, None, 1], "missing label"),
        (["a", "b", None, "b"], "missing label"),
        (["a", "b", np.nan, "b"], "missing label"),
        (pd.Series(["a", "b", None, "b"], dtype="string"), "missing label"),
        (pd.Series(["a", "b", None, "b"], dtype="category"), "missing label"),
        (pd.Series([0, 1, None, 1], dtype="Int64"), "missing label"),
        (pl.Series(["a", "b", None, "b"]), "missing label"),
        (pl.Series([0, 1, None, 1]), "missing label"),
        (np.array(["a", "b", np.nan, "b"], np.dtypes.StringDType(na_object=np.nan)), "missing"),
        (np.array(["a", "b", None, "b"], np.dtypes.StringDType(na_object=None)), "missing"),
        (np.array(["a", "b", pd.NA, "b"], np.dtypes.StringDType(na_object=pd.NA)), "missing"),
        ([0, 1, np.inf, 1], "infinity"),
        ([1, 1, 1, 1], "one class"),
        ([0.1, 0.7, 0.2, 1.5], "continuous"),
        (["a", 1, "a", 1], "all strings"),
        (np.eye(4), "1d array"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression().fit(np.eye(4), y)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, -1e-9, 1], "negative"),
        ([0, 0, 0, 0], "all zero"),
        ([1, 0, 1, 0], "one class"),
        ([1, 1, np.nan, 1], "NaN"),
        ([1, 1, np.inf, 1], "infinity"),
        ([1, 1, 1], "sample_weight has shape"),
        (np.ones((4, 2)), "sample_weight has shape"),
        ([1e308] * 4, "weight"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression().fit(np.eye(4), [0, 1, 0, 1], sample_weight=weights)


@pytest.mark.parametrize("dtype", [int, float, str])
def test_ids_as_labels(dtype):
    ids = np.arange(5000)
    with pytest.raises(ValueError, match=r"5,000 classes in 5,000 rows.*ID column"):
        SoftmaxRegression().fit(ids[:, None], ids.astype(dtype))


def test_a_few_classes_of_one_row_each_are_not_ids():
    assert_array_equal(
        SoftmaxRegression().fit(np.eye(30), range(30)).predict(np.eye(30)), range(30)
    )


def test_missing_values_never_become_ordinary_ones(data):
    X, y = data
    masked = np.ma.array(y, mask=np.arange(len(y)) < 5)
    with pytest.raises(ValueError, match="missing label"):
        SoftmaxRegression().fit(X, [*np.array(list("abc"))[y[:-1]], np.nan])
    with pytest.raises(ValueError, match="y contains masked"):
        SoftmaxRegression().fit(X, masked)
    with pytest.raises(ValueError, match="sample_weight contains masked"):
        SoftmaxRegression().fit(X, y, masked)


def test_nullable_labels_keep_their_values(data):
    X, y = data
    labels = np.array([7, 2**53, 2**53 + 1])
    model = SoftmaxRegression().fit(X, pd.Series(labels[y], dtype="Int64"))
    assert model.classes_.tolist() == labels.tolist()


WORDS = np.array(["", "a", "ab", "ba", "é", "日本語", "a long label, with spaces"])
DRAWN = {
    "small": lambda codes: 3 * codes,
    "int8": lambda codes: (21 * codes).astype(np.int8),
    "uint64": lambda codes: codes.astype(np.uint64),
    "negative": lambda codes: codes - 3,
    "huge": lambda codes: 2**62 + codes,
    "strings": lambda codes: WORDS[codes],
    "strided strings": lambda codes: np.c_[WORDS[codes], WORDS[codes]][:, 1],
    "big-endian strings": lambda codes: WORDS[codes].astype(">U30"),
    "IDs": lambda codes: np.arange(len(codes)).astype(str),
    "objects": lambda codes: WORDS[codes].astype(object),
    "variable strings": lambda codes: WORDS[codes].astype(np.dtypes.StringDType()),
    "pandas strings": lambda codes: pd.Series(WORDS[codes]),
    "nullable": lambda codes: pd.Series(2**62 + codes, dtype="Int64"),
    "booleans": lambda codes: pd.Series(codes > 2, dtype="boolean"),
    "categories": lambda codes: pd.Categorical.from_codes(codes, [*WORDS[::-1], "unused"]),
}


@pytest.mark.parametrize("n_rows", [1, 30, 1000])
@pytest.mark.parametrize("kind", DRAWN)
def test_distinct_agrees_with_numpy(kind, n_rows):
    y = DRAWN[kind](np.random.default_rng(n_rows).integers(7, size=n_rows))
    for found, expected in zip(
        distinct(y), np.unique(np.asarray(y), return_inverse=True), strict=True
    ):
        assert found.tolist() == expected.tolist()
    assert distinct(y)[0].dtype == np.asarray(y).dtype


def test_strings_whose_hashes_collide_stay_apart(monkeypatch):
    monkeypatch.setattr(label_module, "_HASH_BASE", 1)
    labels, index = distinct(np.array(["ba", "ab"] * 500))
    assert (labels.tolist(), index.tolist()) == (["ab", "ba"], [1, 0] * 500)


@pytest.mark.parametrize(
    "container",
    [
        np.array,
        list,
        pl.Series,
        pd.Categorical,
        lambda values: pd.Series(values, dtype="Int64"),
        lambda values: pd.Series(values, dtype="uint64[pyarrow]"),
    ],
)
def test_large_integer_labels_are_scored_exactly(data, container):
    X, y = data
    labels = container((2**62 + y).tolist())
    expected = SoftmaxRegression().fit(X, y).score(X, y)
    assert SoftmaxRegression().fit(X, labels).score(X, labels) == expected


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("M", lambda day: day),
        ("M", pd.Timestamp),
        ("M", lambda day: day.item()),
        ("M", lambda day: day.astype("M8[us]").item()),
        ("m", pd.Timedelta),
        ("m", lambda days: days.item()),
    ],
)
def test_dates_name_their_classes_in_any_unit(data, kind, key, unit):
    X, y = data
    days = np.array([18_000, 18_001, 18_002, 18_003], f"{kind}8[D]")
    options = {"class_weight": {key(days[0]): 3}, "classes": list(map(key, days))}
    model = SoftmaxRegression(**options).fit(X, days[y].astype(f"{kind}8[{unit}]"))
    expected = SoftmaxRegression(class_weight={0: 3}, classes=range(4)).fit(X, y)
    assert_array_equal(model.coef_, expected.coef_)
    assert_array_equal(model.classes_, days)
