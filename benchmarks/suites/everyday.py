"""What most calls look like: modest in size, well scaled, with a usual C, and often two classes."""

from benchmarks import ridge
from benchmarks.settings import Settings

# Each problem's C, and its likeliest winner.
PROBLEMS = {
    "cancer-scaled": (1.0, "newton-cholesky"),
    "digits-scaled": (1.0, "newton-cg"),
    "wine_red-scaled": (1.0, "newton-cholesky"),
    "drybean-scaled": (1.0, "newton-cholesky"),
    "one-hot": (1.0, "sag"),
    "movie_reviews-counts": (1.0, "newton-cg"),
    "movie_reviews-bigrams": (10.0, "newton-cg"),
    "agnews-1000-counts": (1.0, "newton-cg"),
    "agnews-tfidf": (1.0, "sag"),
    "gnad_de-tfidf": (1.0, "newton-cg"),
    "banking77-counts": (1.0, "newton-cg"),
    "newsgroups-3000-tfidf": (1.0, "sag"),
}
_QUICK = ["cancer-scaled", "one-hot", "movie_reviews-counts"]
_BUILT_IN = ["cancer-scaled", "digits-scaled", "one-hot"]


def run(settings: Settings) -> list[object]:
    return ridge.compare(settings.problems(PROBLEMS, _QUICK, _BUILT_IN), PROBLEMS, settings, None)
