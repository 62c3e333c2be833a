"""Run the benchmarks, and rewrite their tables in docs/performance.md."""

import argparse
import math
import os
import time
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks import report
from benchmarks.processes import ROOT
from benchmarks.settings import Settings

SUITES = (
    *("everyday", "easy", "headline", "lasso", "cliffs", "extensions", "paths"),
    *("calibration", "inference", "scale", "threads", "breadth"),
)
PUBLISHED_PAGE = ROOT / "docs" / "performance.md"


def parse(command_line: list[str] | None) -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default: all")
    add("--data", type=Path, metavar="DIR", help="default: bundled and generated data")
    add("--quick", action="store_true", help="fewer and smaller problems")
    add("--only", nargs="+", default=[], metavar="NAME", help="rows whose name contains one")
    add("--output", type=Path, metavar="PAGE", help="write the tables here, whatever the run")
    add("--peer-python", action="append", default=[], metavar="PATH", help="has rivals; repeatable")
    add("--calibration-cutoff", type=float, metavar="SECONDS", help="default: 120, or 5 if quick")
    add("--outsider-cutoff", type=float, metavar="SECONDS", help="for all but the likely winners")
    options = parser.parse_intermixed_args(command_line)
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"unknown suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    is_complete = options.data and not options.quick and not options.only
    return options.suites or list(SUITES), Settings(
        data=options.data and options.data.resolve(),
        quick=options.quick,
        only=options.only,
        # Resolving the link would lead out of the interpreter's virtual environment.
        peer_pythons=[os.path.abspath(python) for python in options.peer_python],
        calibration_cutoff=options.calibration_cutoff or (5 if options.quick else 120),
        outsider_cutoff=options.outsider_cutoff or (1 if options.quick else math.inf),
        page=options.output or (PUBLISHED_PAGE if is_complete else None),
    )


def main(command_line: list[str] | None = None) -> int:
    suites, settings = parse(command_line)
    status = 0
    for suite in suites:
        print(f"\n== {suite} ==", flush=True)
        start = time.perf_counter()
        try:
            parts = import_module(f"benchmarks.suites.{suite}").run(settings)
        except Exception:
            # A long unattended run should not lose the suites that follow.
            traceback.print_exc()
            status = 1
            continue
        if text := "\n\n".join(filter(None, map(str, parts))):
            text += f"\n\n{report.environment()}"
            print(f"\n{text}\n\n{suite} took {time.perf_counter() - start:.0f} s.", flush=True)
            if settings.page:
                report.write_section(settings.page, suite, text)
    return status


if __name__ == "__main__":
    raise SystemExit(main())
