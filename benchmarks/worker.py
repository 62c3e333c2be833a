"""A server that runs each job in a forked child, which can be cut off even inside compiled code.

Forking means that a cut-off costs neither the imports nor the loading of the data again. Requests
and replies are lines of JSON. A job is a generator of dictionaries, sent as they come, so that
what it learned before a cut-off is kept.
"""

import gc
import json
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, TextIO

import numpy as np

from benchmarks.problem import Problem


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """End this process if the block takes longer; SIGALRM's default action needs no interpreter."""
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _run_in_child(job: Any, arguments: dict[str, Any], replies: TextIO) -> NoReturn:
    try:
        os.setpgid(0, 0)
        for reply in job(**arguments):
            print(json.dumps(reply), file=replies)
    except Exception as error:
        traceback.print_exc()
        print(json.dumps({"error": type(error).__name__}), file=replies)
    finally:
        os._exit(0)


def serve(preloaded: str) -> None:
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What a rival prints must not be read as a reply.
    warnings.simplefilter("ignore")
    import_module(preloaded)
    # Importing multilogit does the same, which spares page faults. Every rival gets that gain too.
    np.empty(2**25 - 2**16, np.uint8)
    folder, problem = None, None
    for line in sys.stdin:
        module, function, wanted_folder, arguments = json.loads(line)
        job = getattr(import_module(module), function)
        if wanted_folder:
            if wanted_folder != folder:
                folder, problem = wanted_folder, Problem.load(Path(wanted_folder))
            arguments["problem"] = problem
        gc.freeze()  # or the child's first collection would copy every page, inside a timed run
        if (child := os.fork()) == 0:
            _run_in_child(job, arguments, replies)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        finally:
            # The job's own workers would keep the cores busy. Their resource trackers ignore
            # this signal, and so remain to delete the temporary files.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child, signal.SIGTERM)
        ending: dict[str, Any] = {"cut_off": code == -signal.SIGALRM}
        if code not in (0, -signal.SIGALRM):
            ending["error"] = f"exit status {code}"
        print(json.dumps(ending), file=replies)


if __name__ == "__main__":
    serve(sys.argv[1])
