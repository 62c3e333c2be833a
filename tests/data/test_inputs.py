"""Every kind of input that is accepted, and the message for every kind that is not."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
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


def test_a_named_penalty_factor_is_matched_to_the_columns(data):
    X, y = pd.DataFrame(data[0][:, :3], columns=list("abc")), data[1]
    named = SoftmaxRegression(penalty_factor=pd.Series({"c": 0, "a": 1e3, "b": 10})).fit(X, y)
    assert (named.coef_ == SoftmaxRegression(penalty_factor=[1e3, 10, 0]).fit(X, y).coef_).all()
