"""The calling side of `worker`."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.problem import Problem

ROOT = Path(__file__).parent.parent


class Worker:
    """A server under `python` that has imported the module `preloaded`."""

    def __init__(self, preloaded: str, python: str = sys.executable) -> None:
        # Killed joblib workers leave files that their tracker removes, with a warning for each.
        environment = os.environ | {"PYTHONWARNINGS": "ignore"}
        self._process = subprocess.Popen(
            [python, "-m", "benchmarks.worker", preloaded],
            cwd=ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )

    def run(self, job: Callable[..., Any], folder: str | None, /, **arguments: Any) -> dict:
        """Merge what `job` yields, given the problem saved in `folder`; adds `cut_off`."""
        request = [job.__module__, job.__name__, folder, arguments]
        print(json.dumps(request), file=self._process.stdin)
        result: dict[str, Any] = {}
        for line in self._process.stdout:
            result |= json.loads(line)
            if "cut_off" in result:
                return result
        raise RuntimeError("A benchmark's worker ended; its own error is printed above.")

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()


@contextmanager
def saved(problem: Problem) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        problem.save(Path(folder))
        yield folder
