"""Every kind of `X` that is accepted, and the message for every kind that is not."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax

from multilogit import SoftmaxRegression

METHODS = ["predict", "decision_function", "predict_proba", "predict_log_proba"]
NAMES = list("abcde")


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def untidy(X, kind):
    """Each entry stored as two halves, in descending order, with the zeros stored too."""
    lines = X if kind is sparse.csr_array else X.T
    count, length = lines.shape
    values = np.tile(lines[:, ::-1] / 2, 2).ravel()
    indices = np.tile(np.arange(length)[::-1], 2 * count)
    return kind((values, indices, np.arange(count + 1) * 2 * length), shape=X.shape)


DTYPES = ["int8", "uint8", "int32", "int64", "uint64", "float16", "float32", "longdouble", ">f8"]
KINDS = {
    **{dtype: lambda X, dtype=dtype: X.astype(dtype) for dtype in [*DTYPES, "object"]},
    **{
        f"{layout}_{kind}": getattr(sparse, f"{layout}_{kind}")
        for layout in ["csr", "csc", "coo", "lil", "dok", "bsr"]
        for kind in ["matrix", "array"]
    },
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "read-only": read_only,
    "xarray": xarray.DataArray,
    "list": np.ndarray.tolist,
    "pandas": lambda X: pd.DataFrame(X, columns=NAMES, index=np.arange(len(X))[::-1] + 7),
    "pandas, mixed": lambda X: pd.DataFrame(X, columns=NAMES).astype(
        {"a": "int8", "b": "Int64", "c": "Float32", "d": "float32"}
    ),
    "pandas, sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "polars": lambda X: pl.DataFrame(X, schema=NAMES),
    "polars, mixed": lambda X: pl.DataFrame(X, schema=NAMES).cast({"a": pl.UInt8, "b": pl.Int64}),
    "sparse int8": lambda X: sparse.csr_array(X.astype(np.int8)),
    "sparse float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "64-bit indices": wide_indices,
    "untidy csr": lambda X: untidy(X, sparse.csr_array),
    "untidy csc": lambda X: untidy(X, sparse.csc_array),
    "untidy coo": lambda X: untidy(X, sparse.csr_array).tocoo(),
}


def contents(X):
    """Everything about an input that its owner could see change."""
    if sparse.issparse(X) and X.format in ("csr", "csc", "bsr"):
        return [X.dtype, X.data.tolist(), X.indices.tolist(), X.indptr.tolist()]
    if isinstance(X, pd.DataFrame | pl.DataFrame):
        return [list(X.dtypes), list(X.columns), X.to_numpy().tolist()]
    return pickle.dumps(X)


@pytest.fixture
def counts(data):
    """Whole numbers that every type holds exactly, though int8 cannot hold their squares."""
    X, y = data
    return np.round((X + np.array([0, 0, 0, 1, 2])) * 12).clip(0), y


@pytest.mark.parametrize("kind", KINDS)
def test_input_kinds_fit_alike_and_are_unchanged(counts, tight_sklearn, kind):
    X, y = counts
    given = KINDS[kind](X)
    before = contents(given)
    model = SoftmaxRegression().fit(given, y)
    expected = tight_sklearn().fit(X / 1.0, y)
    assert_allclose(model.predict_proba(given), expected.predict_proba(X), atol=1e-5)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert model.coef_.dtype == model.intercept_.dtype == np.float64
    assert contents(given) == before


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_boolean_features(data, tight_sklearn, container):
    X, y = data
    found = SoftmaxRegression().fit(container(X > 0), y).predict_proba(container(X > 0))
    assert_allclose(found, tight_sklearn().fit(1.0 * (X > 0), y).predict_proba(X > 0), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_memory_map(make_data, tight_sklearn, objective, tmp_path, mode, dtype):
    X, y = make_data(3000)
    X = X.astype(dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode=mode)
    model = SoftmaxRegression().fit(mapped, y)
    best = objective(tight_sklearn().fit(X.astype(float), y), X, y)
    assert objective(model, X, y) <= best * (1 + 1e-6)
    assert_array_equal(model.predict_proba(mapped), model.predict_proba(X), strict=True)
    assert_array_equal(mapped, X)


def test_sparse_stays_sparse():
    n_rows, n_features = 4000, 50_000
    rng = np.random.default_rng(0)
    columns = rng.integers(n_features, size=5 * n_rows)
    rows = np.repeat(np.arange(n_rows), 5)
    X = sparse.csr_array((rng.random(len(rows)), (rows, columns)), shape=(n_rows, n_features))
    tracemalloc.start()
    try:
        SoftmaxRegression().fit(X, np.arange(n_rows) % 3).predict_proba(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < n_rows * n_features / 2


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_float32_predictions_survive_offsets(make_data, tight_sklearn, n_classes, container):
    X, y = make_data(n_classes=n_classes)
    single = (X + 1e6).astype(np.float32)
    centred = single.astype(np.float64) - 1e6
    model = SoftmaxRegression().fit(container(single), y)
    expected = tight_sklearn().fit(centred, y)
    for method in METHODS[1:]:
        found = getattr(model, method)(container(single))
        assert found.dtype == np.float32
        assert_allclose(found, getattr(expected, method)(centred), atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_prediction_on_many_rows(data, container):
    model = SoftmaxRegression().fit(*data)
    X = np.random.default_rng(1).normal(size=(150_001, 5))
    expected = softmax(X @ model.coef_.T + model.intercept_, axis=1)
    assert_allclose(model.predict_proba(container(X)), expected, atol=1e-12)
    assert_array_equal(model.predict(container(X)), expected.argmax(axis=1))
    X[-1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(container(X))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("value", [0.0, 3.0])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_constant_features(data, tight_sklearn, container, value, fit_intercept):
    X, y = np.full((200, 2), value), data[1]
    model = SoftmaxRegression(fit_intercept=fit_intercept).fit(container(X), y)
    expected = tight_sklearn(fit_intercept=fit_intercept).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
def test_feature_names(data, tight_sklearn, kind):
    X, y = data
    frame = KINDS[kind](X)
    if not hasattr(tight_sklearn().fit(frame, y), "feature_names_in_"):
        pytest.skip(f"This scikit-learn cannot read column names from this {kind}.")
    model = SoftmaxRegression().fit(frame, y)
    assert model.feature_names_in_.tolist() == NAMES
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[NAMES[::-1]])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(X)
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@pytest.mark.parametrize("container", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "infinity")]
)
def test_features_that_are_not_finite(data, container, value, message):
    X, y = data
    model = SoftmaxRegression().fit(X, y)
    X[17, 2] = value
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression().fit(container(X), y)
    for method in METHODS:
        with pytest.raises(ValueError, match=message):
            getattr(model, method)(container(X))


@pytest.mark.parametrize(
    "X",
    [
        pd.DataFrame({"a": pd.array([1, None, 3, 4], "Int64")}),
        pl.DataFrame({"a": [1, None, 3, 4]}),
        [[1], [None], [3], [4]],
    ],
    ids=["pandas", "polars", "list"],
)
def test_missing_features(X):
    with pytest.raises(ValueError, match="NaN"):
        SoftmaxRegression().fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize(
    "container",
    [
        list,
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: np.array(texts)[:, None],
        lambda texts: pd.DataFrame({"size": range(4), "text": texts}),
        lambda texts: pd.DataFrame({"text": pd.Categorical(texts)}),
        lambda texts: pl.DataFrame({"size": range(4), "text": texts}),
    ],
)
def test_raw_strings(container):
    with pytest.raises(ValueError, match=r"raw strings.*CountVectorizer"):
        SoftmaxRegression().fit(container(["a vote", "a goal", "a law", "a win"]), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros(4), "2D array"),
        (np.zeros((4, 2, 2)), "dim 3"),
        (np.zeros((4, 0)), "0 feature"),
        (np.zeros((0, 2)), "0 sample"),
        (np.zeros((5, 2)), "inconsistent numbers of samples"),
        (np.zeros((4, 2), complex), "Complex"),
        (pd.DataFrame({"a": range(4), "b": pd.date_range("2020", periods=4)}), "(?i)date"),
    ],
)
def test_bad_features(X, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression().fit(X, [0, 1, 0, 1])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_wrong_number_of_features(data, container):
    X, y = data
    with pytest.raises(ValueError, match=r"4 features.*expecting 5"):
        SoftmaxRegression().fit(X, y).predict(container(X[:, :4]))


DAYS = pd.date_range("2020", periods=4)
NOT_NUMBERS = {
    "naive": (pd, DAYS, "dates"),
    "zoned": (pd, DAYS.tz_localize("UTC"), "dates"),
    "objects": (pd, DAYS.date, "dates"),
    "arrow": (pd, pd.array(DAYS.date, "date32[pyarrow]"), "dates"),
    "categories": (pd, pd.Categorical(DAYS), "dates"),
    "durations": (pd, DAYS - DAYS[0], "durations"),
    "periods": (pd, DAYS.to_period(), "not numbers"),
    "intervals": (pd, pd.cut(range(4), 2), "not numbers"),
    "lists": (pd, [[1], [2, 3], [], [4]], "not numbers"),
    "text": (pd, list("abcd"), "raw strings"),
    "polars dates": (pl, DAYS.date.tolist(), "dates"),
    "polars datetimes": (pl, DAYS.to_numpy(), "dates"),
    "polars times": (pl, [datetime.time(hour) for hour in range(4)], "dates"),
    "polars durations": (pl, (DAYS - DAYS[0]).to_numpy(), "durations"),
    "polars lists": (pl, [[1], [2, 3], [], [4]], "not numbers"),
    "polars structs": (pl, [{"a": 1, "b": 2}] * 4, "not numbers"),
    "polars categories": (pl, pl.Series(list("abcd"), dtype=pl.Categorical), "raw strings"),
}


@pytest.mark.parametrize("others", [{}, {"age": [1.0, 2.0, 3.0, 4.0]}], ids=["alone", "beside"])
@pytest.mark.parametrize("kind", NOT_NUMBERS)
def test_a_column_that_is_not_numbers_is_named(kind, others):
    library, values, cause = NOT_NUMBERS[kind]
    model = SoftmaxRegression().fit(library.DataFrame(others | {"joined": range(4)}), [0, 1, 0, 1])
    frame = library.DataFrame(others | {"joined": values})
    with pytest.raises(ValueError, match=f"column 'joined'.*{cause}"):
        model.predict(frame)
    with pytest.raises(ValueError, match=f"column 'joined'.*{cause}"):
        model.fit(frame, [0, 1, 0, 1])


def test_an_array_of_dates_is_refused():
    with pytest.raises(ValueError, match="dates"):
        SoftmaxRegression().fit(DAYS.to_numpy()[:, None], [0, 1, 0, 1])


@pytest.mark.parametrize("dtype", [object, "category"])
def test_numbers_in_columns_of_other_types(data, dtype):
    X, y = data
    frame = pd.DataFrame(X).astype({0: dtype})
    assert_allclose(SoftmaxRegression().fit(frame, y).coef_, SoftmaxRegression().fit(X, y).coef_)


@pytest.mark.parametrize("name", ["_mask", "_data", "mask", "chunks", "format", "sparse", "dtype"])
def test_a_column_may_be_named_like_an_attribute(data, name):
    X, y = data
    frame = pd.DataFrame(X, columns=[name, *NAMES[1:]])
    expected = SoftmaxRegression().fit(X, y).predict_proba(X)
    assert_allclose(SoftmaxRegression().fit(frame, y).predict_proba(frame), expected)
