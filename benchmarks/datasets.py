"""Problems by name, `SET-PREPARATION`: from the data folder, from scikit-learn, or generated."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from benchmarks.problem import Problem

_PREPARATIONS = {
    "raw": FunctionTransformer,
    "scaled": StandardScaler,
    "pixels": lambda: FunctionTransformer(lambda X: X / 255),
    "counts": lambda: CountVectorizer(dtype=np.float64),
    "tfidf": TfidfVectorizer,
    "repeated": lambda: TfidfVectorizer(min_df=2),
    "bigrams": lambda: TfidfVectorizer(ngram_range=(1, 2)),
}
_ALIASES = {
    "fashion": "fashion-pixels",
    "banking77-embeddings": "banking77_minilm-raw",
    "one-hot": "generated_categories-raw",
    "agnews-1000-counts": "agnews-counts",
    "newsgroups-3000-tfidf": "newsgroups-repeated",
}
_SAMPLE_SIZES = {"agnews-1000-counts": 1_000, "newsgroups-3000-tfidf": 3_000}
_BUILT_IN = {
    "iris": lambda: load_iris(return_X_y=True),
    "wine": lambda: load_wine(return_X_y=True),
    "cancer": lambda: load_breast_cancer(return_X_y=True),
    "generated_categories": lambda: generated_categories(30_000, (5, 12, 40, 200), 4),
    "digits": lambda: load_digits(return_X_y=True),
    "generated_table": lambda: generated_table(20_000, 50, 10),
    "generated_text": lambda: generated_text(4_000, 8),
    "independent_small": lambda: independent_table(5_000, 10, 2),
    "independent_tall": lambda: independent_table(50_000, 100, 2),
    "independent_broad": lambda: independent_table(10_000, 500, 2),
    "independent_wide": lambda: independent_table(300, 2_000, 2),
    "independent_classes": lambda: independent_table(20_000, 200, 10),
}


def load(name: str, folder: Path | None, C: float = 1.0, *, with_test: bool = False) -> Problem:
    """The training rows; `with_test` adds the test split, holding out 30% if there is none.

    Holding out shuffles the rows, unless the name ends in `-unshuffled`.
    """
    source, preparation, *order = _ALIASES.get(name, name).split("-")
    rows, labels, is_test = _read(source, folder)
    labels = np.unique(labels, return_inverse=True)[1]
    if is_test is None:
        train = test = np.arange(len(labels))
        if with_test:
            train, test = train_test_split(train, test_size=0.3, stratify=labels, random_state=0)
            train = np.sort(train) if order else train
    else:
        train, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    if name in _SAMPLE_SIZES:
        train = train[np.random.default_rng(0).permutation(len(train))[: _SAMPLE_SIZES[name]]]

    def part(index: np.ndarray) -> Any:
        return rows[index] if rows.dtype == object else rows[index].astype(np.float64)

    transformer = _PREPARATIONS[preparation]()
    problem = Problem(transformer.fit_transform(part(train)), labels[train], C)
    if with_test:
        problem.X_test, problem.y_test = transformer.transform(part(test)), labels[test]
    return problem


def labelled_text(folder: Path | None, n_documents: int) -> tuple[np.ndarray, np.ndarray]:
    """Documents in twenty classes: a sample of the newsgroups, or else generated."""
    if folder is None:
        return generated_text(n_documents, 20)
    texts, labels, _ = _read("newsgroups", folder)
    sample = np.random.default_rng(0).permutation(len(texts))[:n_documents]
    return texts[sample], np.unique(labels[sample], return_inverse=True)[1]


def _read(source: str, folder: Path | None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if source in _BUILT_IN:
        return *_BUILT_IN[source](), None
    if folder is None:
        raise ValueError(f"{source} needs a data folder; pass --data.")
    if (path := folder / f"{source}.csv.gz").exists():
        frame = pd.read_csv(path, keep_default_na=False)
        frame = frame[frame["split"].isin(["train", "test"])]
        is_test = (frame["split"] == "test").to_numpy()
        return frame["text"].to_numpy(dtype=object), np.array(frame["label"].tolist()), is_test
    with np.load(folder / f"{source}.npz") as arrays:
        return arrays["X"], arrays["y"], arrays.get("split")


def generated_table(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Overlapping Gaussian classes, with a factor that all the columns share."""
    random = np.random.default_rng(0)
    centres = random.normal(scale=2 / np.sqrt(n_columns), size=(n_classes, n_columns))
    y = random.permutation(n_rows) % n_classes
    X = random.standard_normal((n_rows, n_columns))
    X += random.standard_normal((n_rows, 1))
    X += centres[y]
    return X, y


def independent_table(n_rows: int, n_columns: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Independent standard normal columns, which leave a preconditioner nothing to undo."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_columns))
    logits = X @ random.normal(scale=1.5 / np.sqrt(n_columns), size=(n_columns, n_classes))
    return X, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def generated_categories(n_rows: int, levels: tuple[int, ...], n_classes: int) -> tuple[Any, Any]:
    """Categories of uneven frequency, one-hot without first levels, and two numeric columns."""
    random = np.random.default_rng(0)
    shares = [1 / np.arange(1, count + 1) ** 0.5 for count in levels]
    codes = np.column_stack([random.choice(len(s), n_rows, p=s / s.sum()) for s in shares])
    dummies = OneHotEncoder(drop="first").fit_transform(codes)
    X = sparse.hstack([dummies, random.normal(size=(n_rows, 2))], "csr")
    logits = X @ random.normal(scale=0.3, size=(X.shape[1], n_classes))
    return X, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


def generated_text(n_documents: int, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    words, ends, y = _generated_words(n_documents, 20_000, n_classes)
    pieces = np.split(words, ends[:-1])
    return np.array([" ".join(f"w{word}" for word in piece) for piece in pieces], dtype=object), y


def generated_tfidf(n_documents: int, n_words: int, n_classes: int) -> tuple[Any, np.ndarray]:
    words, ends, y = _generated_words(n_documents, n_words, n_classes)
    indices = words.astype(np.int32), np.r_[0, ends].astype(np.int32)  # as a vectorizer's are
    counts = sparse.csr_array((np.ones(len(words)), *indices), (len(y), n_words))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), y


def _generated_words(n_documents: int, n_words: int, n_classes: int) -> tuple[np.ndarray, ...]:
    """Zipf-distributed words, a few ranked in their class's own order; documents' ends; labels."""
    random = np.random.default_rng(0)
    chances = 1 / np.arange(5, n_words + 5)
    y = random.permutation(n_documents) % n_classes
    lengths = 5 + random.geometric(1 / 50, n_documents)
    words = random.choice(n_words, lengths.sum(), p=chances / chances.sum())
    shifts = np.repeat(y + 1, lengths) * 97 * (random.random(len(words)) < 0.15)
    return (words + shifts) % n_words, np.cumsum(lengths), y
