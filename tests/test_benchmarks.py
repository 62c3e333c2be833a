"""The benchmark harness runs, and publishes only complete runs. Nothing here is timed."""

import ast
import subprocess
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from sklearn.metrics import log_loss
from sklearn.naive_bayes import MultinomialNB

from multilogit import SoftmaxRegression

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")


@pytest.fixture
def harness(monkeypatch):
    """Import a module of the benchmarks, which are not installed."""
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: import_module(f"benchmarks.{name}")


def run_benchmarks(*arguments: str) -> str:
    command = [sys.executable, "-m", "benchmarks", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_headline_rewrites_its_section_and_draws_the_chart(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- headline:start -->\nstale\n<!-- headline:end -->\nafter\n")
    run_benchmarks("headline", "--only", "iris", "--output", str(page))
    text = page.read_text(encoding="utf-8")
    assert text.startswith("before\n")
    assert text.endswith("after\n")
    assert "| iris-raw |" in text
    assert "stale" not in text
    assert "failed" not in text
    assert page.with_suffix(".png").exists()


def test_a_partial_run_leaves_the_published_page_alone() -> None:
    page = ROOT / "docs" / "performance.md"
    published = page.read_bytes()
    assert "| iris |" in run_benchmarks("breadth", "--quick", "--only", "iris")
    assert page.read_bytes() == published


def test_every_lasso_solver_can_be_stopped_at_our_objective(harness):
    problem = harness("datasets").load("cancer-scaled", None, C=0.3)
    problem.l1_ratio = 0.5
    rival = harness("rivals.scikit_learn")
    for solver in ("newton-cd", "newton-cd-gram"):
        fit = partial(rival.fit, problem, solver, 1e-8, 100, 1)
        _, lowest = rival.watch(fit, len(problem.y), 0, np.inf)
        assert lowest == pytest.approx(problem.objective(*fit()), rel=1e-9)
        assert lowest == pytest.approx(harness("ours").fit(problem).optimum, rel=1e-7)


def test_a_ratio_says_when_it_is_a_bound_or_a_peer_was_hurried(harness):
    peers = harness("peers")

    def described(*outcomes):
        return peers.Results(dict(zip("ab", outcomes, strict=True)), 2, 30).describe_ratio()

    arrived, absent = peers.Outcome(10), peers.Outcome(None, "not installed")
    assert described(arrived, peers.Outcome(None, "cut off", 10)) == "5.0x"
    assert described(arrived, peers.Outcome(None, "cut off", 4)) == "5.0x †"
    assert described(absent, peers.Outcome(None, "cut off", 60)) == "≥ 30.0x"
    assert described(absent, peers.Outcome(70)) == "30.0x"
    assert described(absent, peers.Outcome(None, "failed")) == ""


def test_turns_keep_each_side_s_best_and_can_change_the_winner(harness, monkeypatch):
    peers = harness("peers")
    times = {"lbfgs": iter([0.6, 0.7, None, 0.8, 0.7]), "sag": iter([0.9, None, 0.5, 0.9, 0.9])}
    ours = Mock(**{"run.side_effect": [{"seconds": each} for each in (0.3, 0.4, 0.2, 0.5, 0.4)]})
    monkeypatch.setattr(
        peers.Peers, "_run", lambda _, rival, *__: peers.Outcome(next(times[rival]))
    )
    with peers.Peers([], harness("__main__").parse([])[1]) as racing:
        racing.rivals, racing.workers = list(times), {"scikit-learn": ours}
        problem = harness("datasets").load("iris-raw", None)
        results = racing.race(problem, 1.0, 0.1, [], in_turns=True)
    assert (results.winner, results.ratio) == ("sag", pytest.approx(0.5 / 0.2))


def test_profiling_refuses_a_function_that_the_fit_no_longer_calls(harness, monkeypatch):
    profiling = harness("profiling")
    train = partial(SoftmaxRegression().fit, *harness("datasets").generated_table(3000, 10, 3))
    passes, shares = profiling.profile(train)
    assert passes > 0
    assert all(0 < share < 1 for share in shares)
    monkeypatch.setattr(profiling, "PRODUCTS", (*profiling.PRODUCTS, run_benchmarks))
    with pytest.raises(LookupError, match="run_benchmarks"):
        profiling.profile(train)


def test_the_temperature_improves_on_plain_naive_bayes(harness):
    problem = harness("datasets").load("generated_text-counts", None, with_test=True)
    tempered, plain = (
        log_loss(problem.y_test, model.fit(problem.X, problem.y).predict_proba(problem.X_test))
        for model in (harness("rivals.naive_bayes").TemperedBayes(), MultinomialNB())
    )
    assert tempered < 0.9 * plain


def test_every_suite_imports(harness):
    for suite in harness("__main__").SUITES:
        assert callable(harness(f"suites.{suite}").run)


def test_what_other_interpreters_import_is_in_their_syntax():
    folder = ROOT / "benchmarks"
    shared = [folder / f"{name}.py" for name in ("problem", "race", "timing", "worker")]
    for path in [*shared, *folder.glob("rivals/*.py")]:
        ast.parse(path.read_text(encoding="utf-8"), path, feature_version=(3, 11))


def test_a_rival_that_beats_the_supposed_optimum_says_so(harness):
    problem = harness("datasets").load("wine-scaled", None)
    optimum = harness("ours").fit(problem).optimum
    race = partial(harness("race").reach, problem, "benchmarks.rivals.scikit_learn", "sag", 1)
    assert {"undercuts": True} in list(race(optimum * 1.5, cutoff=600))
    assert {"undercuts": True} not in list(race(optimum, cutoff=600))
