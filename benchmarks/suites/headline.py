"""Large or ill-conditioned problems."""

from benchmarks import ridge
from benchmarks.settings import Settings

# Each problem's C, and the peers that have won it or come near.
PROBLEMS = {
    "vehicle-raw": (1.0, "newton-cholesky"),
    "drybean-raw": (1.0, "newton-cholesky"),
    "shuttle-raw": (1.0, "newton-cholesky"),
    "letter-scaled": (1.0, "newton-cg", "sag"),
    "covtype-scaled": (1.0, "newton-cg", "newton-cholesky", "cyanure"),
    "fashion": (1.0, "newton-cg", "cyanure"),
    "banking77-embeddings": (100.0, "lbfgs", "intelex lbfgs"),
    "agnews-counts": (1.0, "newton-cg"),
    "banking77-tfidf": (10.0, "newton-cg"),
    "clinc150-bigrams": (10.0, "sag"),
    "newsgroups-tfidf": (10.0, "sag"),
    "newsgroups-counts": (1.0, "lbfgs"),
}
_QUICK = ["vehicle-raw", "letter-scaled", "agnews-counts"]
_BUILT_IN = ["iris-raw", "digits-raw", "generated_table-raw", "generated_text-counts"]


def run(settings: Settings) -> list[object]:
    names = settings.problems(PROBLEMS, _QUICK, _BUILT_IN)
    picture = settings.page and settings.page.with_suffix(".png")
    return ridge.compare(names, PROBLEMS, settings, picture)
