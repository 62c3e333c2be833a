import gc
import subprocess
import sys
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray
from distributed import wait
from scipy import sparse

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, summary
from multilogit._data import dask_chunks, dask_rows
from multilogit.inspection import explain
from multilogit.metrics import calibration_error, neg_log_loss_scorer

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 6)) * (rng.random((3000, 6)) < 0.7)
y = np.array(["a", "bb", "ccc"])[(2 * X[:, :3] + rng.gumbel(size=(3000, 3))).argmax(axis=1)]
X[:, 5] = 1.7e9 + 86400 * X[:, 5]
X, y = X[np.argsort(y)], np.sort(y)  # so that chunks lack classes
weights = rng.integers(0, 3, 3000).astype(float)
weights[:100] = 0
UNEVEN = ((100, 0, 1400, 1, 1499), (4, 2))


def frame():
    return pd.DataFrame(X, columns=list("uvwxyz")).assign(label=y, weight=weights)


def uneven_arrays():
    return da.from_array(X, UNEVEN), da.from_array(y, 700), da.from_array(weights, 1100)


def sparse_chunks():
    return da.from_array(X, (800, 6)).map_blocks(sparse.csr_matrix), y, weights


def unknown_lengths():
    kept = da.from_array(weights, 50 * 19) > 0
    return da.from_array(X, (950, 6))[kept], da.from_array(y, 950)[kept], weights[weights > 0]


def frames():
    table = dd.from_pandas(frame(), npartitions=3)
    table = table[table["weight"] > 0]
    return table[list("uvwxyz")], table["label"], table["weight"].repartition(npartitions=2)


def assert_same_model(model, expected):
    assert model.classes_.tolist() == expected.classes_.tolist()
    np.testing.assert_allclose(
        model.coef_ * X.std(axis=0), expected.coef_ * X.std(axis=0), atol=1e-4
    )


@pytest.mark.parametrize("data", [uneven_arrays, sparse_chunks, unknown_lengths, frames])
def test_same_optimum_and_score_as_in_memory(scheduler, data):
    expected = SoftmaxRegression(tol=1e-10).fit(X, y, weights)
    model = SoftmaxRegression(tol=1e-10).fit(*data())
    assert_same_model(model, expected)
    assert model.score(*data()) == pytest.approx(expected.score(X, y, weights), abs=1e-3)


def test_options_combine(client):
    options = {"l1_ratio": 0.5, "C": 0.05, "class_weight": "balanced", "classes": [*set(y), "d"]}
    model = SoftmaxRegression(**options, tol=1e-10).fit(*uneven_arrays())
    assert_same_model(model, SoftmaxRegression(**options, tol=1e-10).fit(X, y, weights))


def test_data_too_large_to_keep_is_read_again(monkeypatch):
    monkeypatch.setattr(dask_rows, "_MOST_LOCAL_ENTRIES", 0)
    model = SoftmaxRegression(tol=1e-10).fit(*uneven_arrays())
    assert_same_model(model, SoftmaxRegression(tol=1e-10).fit(X, y, weights))


@pytest.mark.parametrize("labels", [y, y == "a"])
@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "predict_log_proba", "decision_function"]
)
def test_predictions_are_lazy(method, labels):
    table = frame()[list("uvwxyz")]
    for features, lazy in [
        (X, da.from_array(X, UNEVEN)),
        (table, dd.from_pandas(table, npartitions=3)),
    ]:
        predict = getattr(SoftmaxRegression().fit(features, labels), method)
        result, expected = predict(lazy), predict(features)
        assert isinstance(result, da.Array)
        assert result.dtype == expected.dtype
        if method == "predict":
            np.testing.assert_array_equal(result.compute(), expected)
        else:
            np.testing.assert_allclose(result.compute(), expected, atol=1e-9)


def test_a_killed_worker_changes_nothing(client, kill_a_worker, monkeypatch):
    expected = SoftmaxRegression().fit(*uneven_arrays())
    original, calls, before = dask_rows.DaskRows.sum, [], set(client.nthreads())

    def sum_and_kill(rows, *arguments):
        calls.append(arguments[0])
        if len(calls) == 6:
            kill_a_worker()
        return original(rows, *arguments)

    monkeypatch.setattr(dask_rows.DaskRows, "sum", sum_and_kill)
    model = SoftmaxRegression().fit(*uneven_arrays())
    client.wait_for_workers(2)
    assert set(client.nthreads()) != before
    # A chunk that moves between workers can change its memory order, and so its rounding.
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "container",
    [np.asarray, lambda a: da.from_array(a, 900 if a.ndim == 1 else (900, 2)), "frame"],
    ids=["memory", "array", "frame"],
)
def test_offsets_reach_their_rows(container, n_classes):
    labels = y if n_classes == 3 else y == "a"
    offset = np.random.default_rng(1).normal(size=(3000, 3) if n_classes == 3 else 3000)
    if container == "frame":
        lazy = dd.from_pandas((pd.DataFrame if n_classes == 3 else pd.Series)(offset), 4)
    else:
        lazy = container(offset)
    features = da.from_array(X, UNEVEN)
    expected = SoftmaxRegression(tol=1e-10).fit(X, labels, weights, offset)
    assert_same_model(SoftmaxRegression(tol=1e-10).fit(features, labels, weights, lazy), expected)

    def shifted(X, offset):
        return X[:, 0] + np.reshape(np.asarray(offset), (len(X), -1))[:, 0]

    found = dask_chunks.map_rows(shifted, features, np.zeros(1), lazy)
    np.testing.assert_array_equal(found.compute(), shifted(X, offset))


def test_an_offset_of_zero_is_none():
    model = SoftmaxRegression().fit(*uneven_arrays(), offset=0)
    np.testing.assert_array_equal(model.coef_, SoftmaxRegression().fit(*uneven_arrays()).coef_)


def test_xarray_of_dask_chunks():
    features, labels, given = (xarray.DataArray(each) for each in uneven_arrays())
    model = SoftmaxRegression(tol=1e-10).fit(features, labels, given)
    assert_same_model(model, SoftmaxRegression(tol=1e-10).fit(X, y, weights))
    np.testing.assert_array_equal(model.predict(features).compute(), model.predict(X))


def test_labels_and_weights_in_memory_are_checked():
    lazy = da.from_array(X, (1000, 6))
    with pytest.raises(ValueError, match="missing label"):
        SoftmaxRegression().fit(lazy, [*y[:-1].tolist(), np.nan])
    with pytest.raises(ValueError, match="all zero"):
        SoftmaxRegression().fit(X, y).score(lazy, y, np.zeros(3000))


def spoiled(values, value):
    values = values.astype(object if value is None else values.dtype)
    values[-1] = value
    return values


@pytest.mark.parametrize(
    "data",
    [
        (spoiled(X, np.nan), y, weights),
        (spoiled(X, np.inf), y, weights),
        (X, spoiled(y, None), weights),
        (X, y, spoiled(weights, -1)),
        (X, y, 0 * weights),
        (X, X[:, 0], weights),
        (X, y[1:], weights),
    ],
)
def test_bad_values_fail_as_in_memory_and_leave_nothing(client, data):
    with pytest.raises(ValueError) as in_memory:
        SoftmaxRegression().fit(*data)
    features = da.from_array(data[0], (1000, 6)).persist()
    wait(features)
    gc.disable()
    try:
        with pytest.raises(ValueError) as on_cluster:
            SoftmaxRegression().fit(features, *(da.from_array(each, 1000) for each in data[1:]))
        for _ in range(100):  # releasing is asynchronous
            n_tasks = client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
            if n_tasks == features.npartitions:
                break
            time.sleep(0.05)
    finally:
        gc.enable()
    assert str(on_cluster.value) == str(in_memory.value)
    assert n_tasks == features.npartitions
    np.testing.assert_array_equal(features.compute(), data[0])


def test_nothing_gathers_the_rows():
    features, labels, _ = uneven_arrays()
    model = SoftmaxRegression(C=np.inf).fit(X, y)
    for call in [
        lambda: SoftmaxRegressionCV().fit(features, labels),
        lambda: SoftmaxRegression().fit(X, labels),
        lambda: summary(model, features, labels),
        lambda: explain(model, features),
        lambda: calibration_error(labels, model.predict_proba(features)),
        lambda: neg_log_loss_scorer(model, features, labels),
    ]:
        with pytest.raises(ValueError, match="can't run on Dask"):
            call()


def test_in_memory_fits_import_no_extra():
    program = (
        "import sys, multilogit;"
        "multilogit.SoftmaxRegression().fit([[0], [1]], [0, 1]).predict([[0]]);"
        "print([name for name in ('dask', 'matplotlib', 'tqdm') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
