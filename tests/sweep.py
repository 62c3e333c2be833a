"""Fit many random problems, and judge each by the independent solver in `reference.py`.

    python tests/sweep.py 2000 [--first SEED] [--l1-ratio R] [--strongest blocks|diagonal] [--large]

It lists every fit that warned, and fails if one ended outside `tol` in silence.
"""

import argparse
import warnings
from unittest.mock import patch

from joblib import Parallel, delayed
from reference import distance_from_optimum, random_case

from multilogit import SoftmaxRegression
from multilogit._solver import preconditioner


def limited_to(strongest):
    """Deny small problems the preconditioners that large ones can't afford."""
    affordable = preconditioner.affordable_plan

    def restricted(problem, width, joins_classes, budget):
        allowed = strongest == "whole" or (strongest == "blocks" and not joins_classes)
        return affordable(problem, width, joins_classes, budget) if allowed else None

    return patch.object(preconditioner, "affordable_plan", restricted)


def judge(case, strongest="whole", **parameters):
    """The fit's distance from the optimum, and its warnings."""
    with limited_to(strongest), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SoftmaxRegression(**case.parameters, **parameters)
        model.fit(case.features, case.y, case.weights)
    return distance_from_optimum(model, case), [str(warning.message) for warning in caught]


def _judge_seed(seed, options):
    sizes = (40_000, 80) if options.large else ()
    case = random_case(seed, *sizes, l1_ratio=options.l1_ratio)
    limit = {} if options.strongest == "whole" else {"max_iter": 500}
    return judge(case, options.strongest, **limit)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--l1-ratio", type=float, default=0.0)
    parser.add_argument("--strongest", choices=["whole", "blocks", "diagonal"], default="whole")
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.count)
    results = Parallel(-1)(delayed(_judge_seed)(seed, options) for seed in seeds)
    n_warned = n_silent = 0
    for seed, (distance, messages) in zip(seeds, results, strict=True):
        if messages or not distance <= 1e-6:
            print(f"seed {seed}: {distance:.1e} from the optimum;", *messages or ["SILENT"])
            n_warned, n_silent = n_warned + bool(messages), n_silent + (not messages)
    print(f"{options.count} problems: {n_warned} warned, {n_silent} missed in silence")
    return bool(n_silent)


if __name__ == "__main__":
    raise SystemExit(main())
