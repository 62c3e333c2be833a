"""Fit many random problems, and judge each by `reference.py` and `separation.py`.

    python tests/sweep.py 10000
    python tests/sweep.py 300 --family one-hot --penalty none
    python tests/sweep.py 1000 --penalty lasso grouped --options plain bounds offset bounds+offset
    python tests/sweep.py 135 --family many-levels --penalty ridge

It lists each fit that was not simply right, with the arguments that repeat it, and then counts the
verdicts. It fails unless every fit was within `tol`, or warned with cause.
"""

import argparse
import warnings
from collections import Counter, defaultdict
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from random_problems import FAMILIES, OPTIONS, PENALTIES, Case, varied_case
from reference import ReferenceFailed, distance_from_optimum
from separation import has_finite_optimum

from multilogit import SoftmaxRegression
from multilogit._solver import preconditioner

ACCEPTED = ("right", "rightly warned", "off and warned")
FAULTS = ("silently off", "falsely warned", "separated in silence", "raised", "reference failed")
# Repeats make a choice more likely. One fit of many-levels takes seconds, so it must be asked for.
_FAMILIES = ["small"] * 3 + ["tall", "float32", "one-hot", "one-hot", "huge-cell"]
_PENALTIES = ["ridge"] * 4 + ["none", "none", "lasso", "elastic-net"]


def limited_to(strongest):
    """Deny small problems the preconditioners that large ones can't afford."""
    affordable = preconditioner.affordable_plan

    def restricted(local, columns, moving, joins_classes, *limits):
        allowed = strongest == "whole" or (strongest == "blocks" and not joins_classes)
        return affordable(local, columns, moving, joins_classes, *limits) if allowed else None

    return patch.object(preconditioner, "affordable_plan", restricted)


def assert_within_tol(case, **parameters):
    model = case.fit(SoftmaxRegression(**case.parameters, **parameters))
    assert distance_from_optimum(model, case) <= model.tol
    assert 0 <= model.suboptimality_ <= model.tol
    return model


def plain_case(X, y, is_sparse=False, **parameters):
    return Case(X, y, np.ones(len(y)), parameters, is_sparse)


def verdict(case, strongest="whole", **parameters):
    """One of `ACCEPTED` or `FAULTS`, and the evidence for it."""
    try:
        model, messages = _fit(case, strongest, **parameters)
    except Exception as error:
        return "raised", repr(error)
    said = " ".join(messages)
    claims_separation = "no finite optimum" in said.lower()
    try:
        if not has_finite_optimum(case):
            if not messages:
                return "separated in silence", ""
            return "rightly warned" if claims_separation else "off and warned", f"separated; {said}"
        distance = distance_from_optimum(model, case)
    except ReferenceFailed as error:
        return "reference failed", f"{error} {said}"
    evidence = f"{distance:.2e} from the optimum after {model.n_iter_[0]} iterations. {said}"
    if not messages:
        return "right" if distance <= model.tol else "silently off", evidence
    is_false = claims_separation or distance <= model.tol
    return "falsely warned" if is_false else "off and warned", evidence


def _fit(case, strongest, **parameters):
    limit = nullcontext() if strongest == "whole" else limited_to(strongest)
    with limit, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = case.fit(SoftmaxRegression(**case.parameters, **parameters))
    return model, [str(warning.message) for warning in caught]


def _judge_seed(seed, arguments):
    rng = np.random.default_rng([seed, 2])
    kind = [str(rng.choice(c)) for c in (arguments.family, arguments.penalty, arguments.options)]
    if kind[1] == "grouped":  # which is refused with bounds
        kind[2] = kind[2].replace("bounds", "plain")
    case = varied_case(seed, kind[0], kind[1], kind[2].split("+"))
    limit = {} if arguments.strongest == "whole" else {"max_iter": 500}
    name, evidence = verdict(case, arguments.strongest, **limit)
    return seed, kind, name, f"{case.X.shape}, {case.y.max() + 1} classes: {evidence}"


def _parse(command_line):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("count", type=int)
    add("--first", type=int, default=0, metavar="SEED")
    add("--family", nargs="+", choices=FAMILIES, default=_FAMILIES)
    add("--penalty", nargs="+", choices=PENALTIES, default=_PENALTIES)
    add("--options", nargs="+", default=["plain"], help=f"plain, or {'+'.join(OPTIONS)} or fewer")
    add("--strongest", choices=["whole", "blocks", "diagonal"], default="whole")
    add("--jobs", type=int, default=-1)
    arguments = parser.parse_args(command_line)
    if unknown := set("+".join(arguments.options).split("+")) - {"plain", *OPTIONS}:
        parser.error(f"unknown option {min(unknown)!r}")
    return arguments


def main(command_line=None):
    arguments = _parse(command_line)
    seeds = range(arguments.first, arguments.first + arguments.count)
    jobs = (delayed(_judge_seed)(seed, arguments) for seed in seeds)
    counts = defaultdict(Counter)
    for seed, kind, name, evidence in Parallel(arguments.jobs, return_as="generator")(jobs):
        for group in ((0, kind[0]), (1, kind[1]), (2, kind[2]), (3, "all")):
            counts[group][name] += 1
        if name not in ("right", "rightly warned"):
            again = "1 --first {} --family {} --penalty {} --options {}".format(seed, *kind)
            print(f"{name.upper()}: {again}\n    {evidence[:220]}", flush=True)
    print(f"\n{'':20}", *ACCEPTED, *FAULTS, sep="  ")
    for (_, group), count in sorted(counts.items()):
        print(f"{group:20}", *(f"{count[n]:{len(n)}}" for n in ACCEPTED + FAULTS), sep="  ")
    return any(counts[3, "all"][name] for name in FAULTS)


if __name__ == "__main__":
    raise SystemExit(main())
