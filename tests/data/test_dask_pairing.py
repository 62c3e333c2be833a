"""Each row of a Dask `X` meets its own label, or the call is refused."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import futures_of
from scipy import sparse

from multilogit import SoftmaxRegression
from multilogit._data import dask_rows
from multilogit._data.dask_chunks import aligned, sum_rows

N = 1200
FEATURES = ["a", "b"]
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(N, 8)), columns=list("abcdefgh"))
TABLE["label"] = (2 * TABLE["a"] + rng.logistic(size=N) > 0).astype(int)
TABLE["weight"] = rng.random(N)
TABLE["twin"] = TABLE["a"]
TABLE["key"], TABLE["tied"] = np.arange(N) * 7919 % N, np.arange(N) % 50
LOOKUP = pd.DataFrame({"tied": np.arange(50)[::-1], "extra": np.arange(50.0)})

SHUFFLES = {
    "drop_duplicates": lambda rows: rows.drop_duplicates("key"),
    "sort_values": lambda rows: rows.sort_values("tied"),
    "set_index": lambda rows: rows.set_index("tied"),
    "shuffle": lambda rows: rows.shuffle("tied"),
    "merge": lambda rows: rows.merge(dd.from_pandas(LOOKUP, 3), on="tied", broadcast=False),
    "groupby": lambda rows: rows.groupby("key").sum(split_out=3),
    "twice": lambda rows: rows.shuffle("key").sort_values("tied").reset_index(drop=True),
    "filtered": lambda rows: (lambda r: r[r["c"] < 99])(rows.shuffle("tied")).assign(z=1),
}
JOINS = {
    "broadcast": lambda rows: rows.merge(dd.from_pandas(LOOKUP, 2), on="tied", broadcast=True),
    "small": lambda rows: dd.from_pandas(LOOKUP, 1).merge(rows, on="tied"),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Parquet files, which Dask joins into partitions by how many columns are read."""
    folder = tmp_path_factory.mktemp("parquet")
    dd.from_pandas(TABLE, npartitions=6).to_parquet(folder)
    return lambda: dd.read_parquet(folder)


@pytest.fixture(params=["disk", "tasks", "p2p"])
def method(request):
    if request.param == "p2p":
        request.getfixturevalue("client")
    with dask.config.set({"dataframe.shuffle.method": request.param}):
        yield


def n_paired(X, twin):
    """The rows whose first feature meets its copy."""
    return sum_rows(lambda X, twin: np.sum(np.asarray(X)[:, 0] == np.asarray(twin)), X, twin)


def refused():
    return pytest.raises(ValueError, match="row order is left to chance")


@pytest.mark.parametrize("name", SHUFFLES | JOINS)
def test_columns_of_one_frame_pair(stored, method, name):
    rows = (SHUFFLES | JOINS)[name](stored())
    assert n_paired(rows[FEATURES], rows["twin"]) == N


def test_columns_pair_whatever_follows_the_shuffle(stored, method):
    rows = stored().shuffle("tied")
    X, twin = rows[FEATURES], rows["twin"]
    array = rows[[*FEATURES, "twin"]].to_dask_array()
    assert n_paired(X.repartition(npartitions=4), twin.repartition(npartitions=9)) == N
    assert n_paired(X - X.mean() * 0, twin.map_partitions(lambda part: part + 0)) == N
    assert n_paired(array[:, :2], array[:, 2]) == N
    rows = rows.persist()
    assert n_paired(rows[FEATURES].to_dask_array(), rows["twin"].compute()) == N


@pytest.mark.parametrize("name", ["drop_duplicates", "set_index", "merge"])
def test_columns_of_separate_runs_are_refused(stored, method, name):
    rows = SHUFFLES[name](stored())
    X, twin = rows[FEATURES], rows["twin"]
    for pair in [
        (X.to_dask_array(), twin.to_dask_array()),
        (X.to_dask_array(), twin),
        (X, np.zeros(N)),
        (stored()[FEATURES], twin),
    ]:
        with refused():
            n_paired(*pair)


@pytest.mark.parametrize("name", JOINS)
def test_joined_columns_that_were_planned_apart_are_refused(stored, name):
    rows = JOINS[name](stored())
    with refused():
        n_paired(rows[list("abcdefgh")].to_dask_array(), rows["twin"].to_dask_array())
    with refused():
        n_paired(rows[FEATURES], rows["twin"].compute())
    rows = JOINS[name](dd.from_pandas(TABLE, 6))
    assert n_paired(rows[FEATURES].to_dask_array(), rows["twin"].to_dask_array()) == N


def test_a_shuffle_into_one_partition_is_noticed(stored):
    rows = stored().shuffle("tied", npartitions=1, shuffle_method="disk")
    assert n_paired(rows[FEATURES], rows["twin"]) == N
    with refused():
        n_paired(rows[FEATURES], np.zeros(N))


def test_columns_persisted_in_different_orders_are_refused():
    X = dd.from_pandas(TABLE[FEATURES], 3)
    twin = dd.from_pandas(TABLE["twin"], 3).map_partitions(lambda part: part[::-1])
    with refused():
        n_paired(X.persist(), twin.persist())


def test_an_index_without_ties_settles_the_order(stored, method):
    X = stored().set_index("key")[FEATURES]
    assert n_paired(X, TABLE.sort_values("key")["twin"]) == N
    assert n_paired(X, dd.from_pandas(TABLE, 4).set_index("key")["twin"]) == N


UNSHUFFLED = {
    "plain": lambda values: values,
    "one": lambda values: values.repartition(npartitions=1),
    "fewer, then more": lambda values: values.repartition(npartitions=2).repartition(npartitions=3),
    "standardized": lambda values: values - 0 * values.mean(),
    "looked up": lambda values: values.mask(values.isin([77.0, 78.0])),
    "filled": lambda values: values.ffill(),
}


@pytest.mark.parametrize("name", UNSHUFFLED)
def test_unshuffled_columns_pair_however_they_are_cut(stored, name):
    change = UNSHUFFLED[name]
    for rows in stored(), dd.from_pandas(TABLE, 5):
        X, twin = rows[list("abcdefgh")], rows["twin"]
        assert n_paired(X, change(twin)) == N
        assert n_paired(change(X), TABLE["twin"]) == N
        assert n_paired(change(X).to_dask_array(), twin.to_dask_array()) == N


def test_arrays_in_a_given_order_pair():
    order = rng.permutation(N)
    X, twin = da.from_array(TABLE[FEATURES].to_numpy(), (250, 1)), TABLE["twin"].to_numpy()
    assert n_paired(X[order], da.from_array(twin, 170)[order]) == N
    assert n_paired((X - 0 * X.mean(axis=0)).rechunk(70)[order], twin[order]) == N


def assert_fits(rows):
    def fit(rows):
        return SoftmaxRegression().fit(rows[FEATURES], rows["label"], rows["weight"], rows["c"])

    np.testing.assert_allclose(fit(rows).coef_, fit(TABLE).coef_, atol=5e-3)


def test_fit_reads_a_shuffle_again_on_each_pass(stored, monkeypatch):
    monkeypatch.setattr(dask_rows, "_MOST_LOCAL_ENTRIES", 0)
    assert_fits(stored().sort_values("tied"))


def test_fit_of_a_shuffle_survives_a_killed_worker(stored, client, kill_a_worker, monkeypatch):
    original, calls, before = dask_rows.DaskRows.sum, [], set(client.nthreads())

    def sum_and_kill(rows, *arguments):
        calls.append(arguments[0])
        if len(calls) == 4:
            kill_a_worker()
        return original(rows, *arguments)

    monkeypatch.setattr(dask_rows.DaskRows, "sum", sum_and_kill)
    assert_fits(stored().set_index("tied"))
    client.wait_for_workers(2)
    assert set(client.nthreads()) != before


def test_score_after_a_shuffle(stored, method):
    model, rows = SoftmaxRegression().fit(TABLE[FEATURES], TABLE["label"]), stored().shuffle("tied")
    expected = model.score(TABLE[FEATURES], TABLE["label"], TABLE["weight"])
    assert model.score(rows[FEATURES], rows["label"], rows["weight"]) == pytest.approx(expected)


@pytest.mark.parametrize("container", [np.asarray, sparse.coo_array])
def test_a_persisted_chunk_that_comes_back_reordered_is_an_error(client, tmp_path, container):
    def read(flag):
        return container(TABLE[FEATURES].to_numpy()[:: -1 if flag.exists() else 1])

    flag = tmp_path / "reorder"
    X = da.from_delayed(dask.delayed(read)(flag), (N, 2), meta=container(np.empty((0, 2))))
    X = X.persist()
    (chunk,), _ = aligned(X, y=TABLE["label"])
    assert chunk.compute()[0].shape == (N, 2)
    flag.touch()
    ((key, holders),) = client.who_has(futures_of(X)).items()

    def lose(dask_scheduler):
        dask_scheduler.transitions({key: "released"}, "test")

    assert holders
    client.run_on_scheduler(lose)
    with pytest.raises(ValueError, match="another order"):
        chunk.compute()


def test_one_task_takes_every_column_from_one_output_of_the_shuffle(stored):
    """Otherwise one column could outlive a lost worker, and meet the other's new order."""
    rows = stored().sort_values("tied")
    chunks, _ = aligned(2 * rows[FEATURES], y=rows["label"], sample_weight=rows["weight"] + 1)
    assert {len(chunk.dask[chunk.key].dependencies) for chunk in chunks} == {1}


def permuted(part):
    return part.sample(frac=1)


RANDOM_STEPS = {
    "function": lambda rows: rows.map_partitions(permuted),
    "unchecked": lambda rows: rows.map_partitions(permuted, enforce_metadata=False),
    "method": lambda rows: rows.map_partitions(dask.utils.M.sample, frac=1),
    "then more": lambda rows: rows.map_partitions(permuted).fillna(0).query("c < 99"),
    "groups": lambda rows: rows.groupby("tied")[[*FEATURES, "twin"]].apply(
        permuted, meta=TABLE[[*FEATURES, "twin"]][:0]
    ),
}


@pytest.mark.parametrize("name", RANDOM_STEPS)
def test_a_random_step_runs_once_for_all_columns(name):
    rows = RANDOM_STEPS[name](dd.from_pandas(TABLE, 3))
    X, twin = rows[FEATURES], rows["twin"]
    for pair in [
        (X.to_dask_array(lengths=True), twin.to_dask_array(lengths=True)),
        (X.values, twin.values),
        (X.values, twin),
        (X, twin.values),
        (X, twin),
    ]:
        assert n_paired(*pair) == N
        # No column can outlive a lost worker, and meet another run of the step.
        chunks, _ = aligned(pair[0], y=pair[1])
        assert {len(chunk.dask[chunk.key].dependencies) for chunk in chunks} == {1}


def test_a_step_that_was_planned_twice_must_repeat_itself(stored):
    def pair(function):
        # Only the array's plan joins the files into larger partitions.
        rows = stored()[[*FEATURES, "twin"]].map_partitions(function)
        return rows[FEATURES].values, rows["twin"]

    assert n_paired(*pair(lambda part: part.dropna())) == N
    with pytest.raises(ValueError, match="another order"):
        n_paired(*pair(permuted))


def test_a_reader_of_chosen_columns_runs_once():
    def read(start, columns=None):
        return permuted(TABLE[start : start + N // 2])[columns or TABLE.columns]

    rows = dd.from_map(read, [0, N // 2])
    assert n_paired(rows[FEATURES], rows["twin"]) == N
    with pytest.raises(ValueError, match="another order"):
        n_paired(rows[FEATURES].values, rows["twin"].values)
