"""Threads, repeatability, progress, interruption and the iteration limit."""

import pickle
import re
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from multilogit import SoftmaxRegression
from multilogit._data.threads import Threads


@pytest.fixture(scope="module")
def large(make_data):
    """Enough work for a fit to share it among threads."""
    return make_data(30_000, 40, 8)


@pytest.fixture(autouse=True)
def two_threads():
    """A limit other than 1, so that a limit left behind shows whatever the environment sets."""
    limits = threadpool_limits(2)
    # While a thread is inside a limit's context, or until it leaves one, no other may change it.
    with threadpool_limits():
        pass
    yield
    with limits:
        pass


def process_state():
    limits = {library["filepath"]: library["num_threads"] for library in threadpool_info()}
    return limits, set(threading.enumerate())


@contextmanager
def started_threads():
    started = set()

    def note(frame, event, argument):
        started.add(threading.current_thread())
        sys.setprofile(None)

    threading.setprofile(note)
    try:
        yield started
    finally:
        threading.setprofile(None)


@contextmanager
def raising_in_the_optimizer(error):
    """Raise `error` part-way through a fit, as a signal would: on a call within SciPy."""
    calls = 0

    def hook(frame, event, argument):
        nonlocal calls
        if event == "call" and frame.f_globals.get("__name__", "").startswith("scipy.optimize"):
            calls += frame.f_code.co_name == "fun_and_grad"
            if calls == 3:
                raise error

    previous = sys.getprofile()
    sys.setprofile(hook)
    try:
        yield
    finally:
        sys.setprofile(previous)


@pytest.mark.parametrize("verbose", [False, True])
def test_threads_are_left_as_found(large, verbose):
    X, y = large
    before = process_state()
    model = SoftmaxRegression(verbose=verbose).fit(X, y)
    assert process_state() == before
    model.predict_proba(X)
    assert process_state() == before


def test_concurrent_fits(large):
    X, y = large
    sizes = [300, 15_000, 3000, 15_000]
    barrier = threading.Barrier(len(sizes))

    def fit(size):
        return SoftmaxRegression().fit(X[:size], y[:size]).predict_proba(X)

    def fit_together(size):
        barrier.wait()
        return fit(size)

    expected = [fit(size) for size in sizes]
    before = process_state()
    with ThreadPoolExecutor(len(sizes)) as pool:
        found = list(pool.map(fit_together, sizes))
    assert process_state() == before
    assert_array_equal(found, expected)


@pytest.mark.parametrize("limit", [1, 2])
def test_uses_the_threads_it_is_allowed(large, limit):
    with threadpool_limits(limit), started_threads() as started:
        SoftmaxRegression().fit(*large)
    assert 1 + len(started) == min(limit, joblib.cpu_count())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.5])
def test_same_result_on_every_run_and_under_any_limit(large, l1_ratio, container):
    X, y = large
    X = container(X * (X > 0.5))
    results = set()
    for limit in (2, 2, 1, 3):
        with threadpool_limits(limit):
            model = SoftmaxRegression(l1_ratio=l1_ratio).fit(X, y)
            results.add((model.coef_.tobytes(), model.predict_proba(X).tobytes()))
    assert len(results) == 1


def wait_for(expected):
    deadline = time.monotonic() + 5
    while process_state() != expected and time.monotonic() < deadline:
        time.sleep(0.01)
    assert process_state() == expected


@pytest.mark.parametrize("limit", [1, 2, 3])
@pytest.mark.parametrize("order", ["ours theirs ours theirs", "theirs ours theirs ours"])
def test_no_limit_is_left_after_overlapping_another(order, limit):
    before, inside = process_state(), {}
    makers = {"ours": Threads, "theirs": lambda: threadpool_limits(limit, "blas")}

    def enter_or_leave(name):
        if name in inside:
            inside.pop(name).__exit__(None, None, None)
        else:
            inside[name] = makers[name]().__enter__()

    with ThreadPoolExecutor(1) as ours, ThreadPoolExecutor(1) as theirs:
        for name in order.split():
            (ours if name == "ours" else theirs).submit(enter_or_leave, name).result()
    wait_for(before)


ENDINGS = """
import atexit, os, threading, warnings
import numpy as np, threadpoolctl
from multilogit import SoftmaxRegression
from multilogit._data.threads import Threads

def limits():
    return [library["num_threads"] for library in threadpoolctl.threadpool_info()]

def fit(name):
    X = np.random.default_rng(0).normal(size=(30_000, 30))
    y = (X[:, :3] + X[::-1, :3]).argmax(axis=1)
    print(name, SoftmaxRegression().fit(X, y).score(X, y) > 0.5, flush=True)

def hold():
    with Threads():
        barrier.wait(), barrier.wait()

with threadpoolctl.threadpool_limits():
    threadpoolctl.threadpool_limits(2)
before, barrier = limits(), threading.Barrier(2)
threading.Thread(target=hold).start()
barrier.wait()
warnings.simplefilter("ignore", DeprecationWarning)
if not os.fork():
    restored = limits() == before
    fit("child")
    print("limits", restored and limits() == before, flush=True)
    os._exit(0)
os.wait(), barrier.wait()
threading.Thread(target=lambda: (threading.main_thread().join(), fit("late"))).start()
atexit.register(fit, "exit")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_fits_after_a_fork_after_the_main_thread_and_at_exit():
    printed = subprocess.check_output([sys.executable, "-c", ENDINGS], text=True, timeout=120)
    assert printed.splitlines() == ["child True", "limits True", "late True", "exit True"]


def test_map_keeps_order_nests_and_raises_a_helper_s_error():
    barrier, caller = threading.Barrier(2), threading.current_thread()

    def fail_in_the_helper(_):
        barrier.wait(5)
        if threading.current_thread() is not caller:
            raise ZeroDivisionError

    with Threads(3) as threads:
        nested = threads.map(lambda n: sum(threads.map(abs, range(-n, 0))), range(50))
        assert nested == [n * (n + 1) // 2 for n in range(50)]
        with pytest.raises(ZeroDivisionError):
            threads.map(fail_in_the_helper, range(2))


def test_global_state_is_untouched(large):
    def state():
        return pickle.dumps(np.random.get_state()), np.geterr(), list(warnings.filters)  # noqa: NPY002

    before = state()
    SoftmaxRegression().fit(*large)
    assert state() == before


def test_silent_by_default(data, capfd):
    SoftmaxRegression().fit(*data)
    assert capfd.readouterr() == ("", "")


def percentages(capsys):
    return [int(found) for found in re.findall(r"(\d+)%\|", capsys.readouterr().err)]


def test_progress_bar_fills_and_changes_nothing(data, capsys):
    model = SoftmaxRegression(verbose=True).fit(*data)
    shown = percentages(capsys)
    assert (shown[0], shown[-1]) == (0, 100)
    assert shown == sorted(shown)
    assert_array_equal(model.coef_, SoftmaxRegression().fit(*data).coef_)


def test_progress_bar_of_an_unfinished_fit_is_not_full(data, capsys):
    with pytest.warns(ConvergenceWarning):
        SoftmaxRegression(verbose=True, max_iter=1).fit(*data)
    assert percentages(capsys)[-1] < 100


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("was_fitted", [False, True])
@pytest.mark.parametrize("verbose", [False, True])
def test_interrupted_fit_leaves_the_previous_state(data, large, error, was_fitted, verbose):
    model = SoftmaxRegression(warm_start=True, verbose=verbose)
    if was_fitted:
        model.fit(*data)
    before = pickle.dumps(model), process_state()
    with pytest.raises(error), raising_in_the_optimizer(error):
        model.fit(*large)
    assert (pickle.dumps(model), process_state()) == before
    assert model.fit(*data).suboptimality_ <= model.tol


def test_failed_fit_leaves_the_previous_state(data, large):
    X, y = large
    X = X.copy()
    X[-1, -1] = np.nan
    fresh, fitted = SoftmaxRegression(), SoftmaxRegression().fit(*data)
    for model in (fresh, fitted):
        before = pickle.dumps(model), process_state()
        with pytest.raises(ValueError, match="NaN"):
            model.fit(X, y)
        assert (pickle.dumps(model), process_state()) == before
    with pytest.raises(NotFittedError):
        fresh.predict(data[0])


@pytest.mark.parametrize("max_iter", [0, 1, 2, 5])
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_max_iter_caps_the_total_and_warns(make_data, l1_ratio, max_iter):
    X, y = make_data(500, 30, 6)
    model = SoftmaxRegression(max_iter=max_iter, l1_ratio=l1_ratio, tol=1e-12)
    with pytest.warns(ConvergenceWarning, match=r"from the optimum.*Raise max_iter") as caught:
        model.fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    assert f"{model.suboptimality_:.1e}" in str(caught[0].message)
    assert model.n_iter_.tolist() == [max_iter]
    assert model.tol < model.suboptimality_ < np.inf
    assert np.isfinite(model.predict_log_proba(X)).all()


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_n_iter_is_enough_as_max_iter(make_data, l1_ratio):
    X, y = make_data(500, 30, 6)
    model = SoftmaxRegression(l1_ratio=l1_ratio).fit(X, y)
    model.set_params(max_iter=int(model.n_iter_[0])).fit(X, y)
    assert model.suboptimality_ <= model.tol
