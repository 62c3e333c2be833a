"""The benchmark harness runs, and publishes only complete runs. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the harness forks")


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
