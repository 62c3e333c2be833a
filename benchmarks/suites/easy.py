"""Where we gain least: problems that any solver finishes in a few steps."""

from benchmarks import ridge
from benchmarks.settings import Settings

# Each problem's C, and its likeliest winner.
PROBLEMS = {
    "iris-scaled": (1.0, "lbfgs"),
    "wine-scaled": (1.0, "newton-cg"),
    **{f"independent_{shape}-raw": (1.0, "lbfgs") for shape in ("small", "tall", "broad", "wide")},
    "independent_classes-raw": (1.0, "lbfgs"),
}
_QUICK = ["iris-scaled", "independent_small-raw"]


def run(settings: Settings) -> list[object]:
    names = settings.problems(PROBLEMS, _QUICK, _QUICK if settings.quick else list(PROBLEMS))
    return ridge.compare(names, PROBLEMS, settings, None)
