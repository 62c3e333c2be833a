"""Train a calibrated topic classifier, measure it, and explain its predictions."""

import argparse
import io
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import report
from labelled_table import TableError, read_columns, read_table
from model_file import load_model, save_model
from scipy.sparse import sparray
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from words import split_words

from multilogit import SoftmaxRegressionCV

CORPUS = Path(__file__).resolve().parent.parent / "data" / "topics.csv"
FEWEST_ROWS = 20


def main(command_line: Sequence[str] | None = None) -> None:
    options = parse_options(command_line)
    try:
        (classify if options.load_model else train)(options)
    except TableError as error:
        sys.exit(f"{options.data}: {error}")
    except ImportError as error:
        sys.exit(str(error))


def train(options: argparse.Namespace) -> None:
    texts, labels = read_table(
        options.data, options.text_column, options.label_column, options.encoding
    )
    check_labels(labels)
    train_texts, test_texts, train_labels, test_labels = train_test_split(
        texts, labels, test_size=0.25, stratify=labels, random_state=0
    )
    if not any(map(split_words, train_texts)):
        raise TableError("has no words to train on. Check --text-column.")
    print(
        f"{len(texts)} documents, {len(set(labels))} topics: "
        f"training on {len(train_texts)}, holding out {len(test_texts)}."
    )
    if options.data == CORPUS:
        print("The corpus is model-written and model-labelled: an illustration, not a benchmark.")

    # With raw counts, long documents and words such as "the" would drown the rest.
    vectorizer = TfidfVectorizer(analyzer=split_words, sublinear_tf=True)
    X_train, X_test = vectorizer.fit_transform(train_texts), vectorizer.transform(test_texts)
    search = SoftmaxRegressionCV().fit(X_train, train_labels)
    model = make_pipeline(vectorizer, search)
    print(f"Cross-validation chose C = {search.C_:.3g}", end=" ")
    print(f"and a temperature of {search.temperature_:.3g}.")
    if options.save_model:
        save_model(model, options.save_model)
        print(f"Saved the model to {options.save_model}")

    models = {"multilogit": search, "scikit-learn default": fit_baseline(X_train, train_labels)}
    report.print_scores(models, X_test, test_labels)
    seen = set(train_texts)
    if repeats := sum(text in seen for text in test_texts):
        print(f"Held-out rows that repeat a training text, which flatters both models: {repeats}.")

    print()
    threshold = report.find_threshold(search, options.accuracy)
    report.print_routing(search, X_test, test_labels, options.accuracy, threshold)
    report.print_sets(search, X_test, test_labels, options.coverage)

    sentences = options.sentences
    if not sentences:
        # The lowest confidence would often pick a document with no known word.
        runner_up, best = np.sort(search.predict_proba(X_test))[:, -2:].T
        clear, ambiguous = best.argmax(), runner_up.argmax()
        sentences = [test_texts[clear], test_texts[ambiguous]]
        print("\nThe clearest held-out document, and the one most torn between two topics.")
        print(f"Their labels are {test_labels[clear]} and {test_labels[ambiguous]}.")
    for sentence in sentences:
        report.print_prediction(model, sentence, options.coverage, threshold)

    print("\nEach topic's top words")
    report.print_top_words(model)
    report.save_figure(models, X_test, test_labels, options.accuracy, options.figure)
    print(f"\nSaved the reliability diagram to {options.figure}")


def classify(options: argparse.Namespace) -> None:
    model = load_model(options.load_model)
    texts = list(options.sentences)
    if options.data:
        rows = read_columns(options.data, [options.text_column], options.encoding)
        texts += [text for _, (text,) in rows]
        if not rows:
            raise TableError("has no text to classify.")
    threshold = report.find_threshold(model[-1], options.accuracy)
    for text in texts:
        report.print_prediction(model, text, options.coverage, threshold)


def parse_options(command_line: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", help="sentences to classify, each in quotes")
    parser.add_argument(
        "--data",
        type=Path,
        help="a CSV or TSV file, which may be gzipped, to train on; with --load-model, to classify",
    )
    column_help = "a name in the header, or a number counted from 1 (default: %(default)s)"
    parser.add_argument("--text-column", default="text", help=column_help)
    parser.add_argument("--label-column", default="label", help=column_help)
    parser.add_argument(
        "--encoding", help="such as cp1251; UTF-8, UTF-16 and Windows-1252 are found without it"
    )
    for name, meaning in [
        ("--accuracy", "how often the documents routed unaided must be right"),
        ("--coverage", "how often a prediction set must hold the true topic"),
    ]:
        parser.add_argument(name, type=share, default=0.95, help=f"{meaning} (default: 0.95)")
    parser.add_argument(
        "--figure",
        type=Path,
        default=Path("reliability.png"),
        help="where to save the reliability diagram (default: %(default)s)",
    )
    saving = parser.add_mutually_exclusive_group()
    saving.add_argument("--save-model", type=Path, metavar="FILE", help="save the trained model")
    saving.add_argument(
        "--load-model", type=Path, metavar="FILE", help="classify with a saved model; don't train"
    )
    options = parser.parse_intermixed_args(command_line)
    if not options.load_model:
        options.data = options.data or CORPUS
    elif not (options.sentences or options.data):
        parser.error("--load-model needs sentences to classify, or a file of them in --data")
    if options.save_model:
        for option in ("data", "figure"):
            if options.save_model.resolve() == getattr(options, option).resolve():
                parser.error(f"--save-model and --{option} name the same file")
    return options


def share(text: str) -> float:
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"must be between 0 and 1, such as 0.95; got {text}")
    return float(text)


def check_labels(labels: list[str]) -> None:
    """Refuse a table that cannot be split into training rows, folds and held-out rows."""
    counts = Counter(labels)
    if len(labels) < FEWEST_ROWS:
        raise TableError(f"has too few rows: {len(labels)}, of at least {FEWEST_ROWS} needed.")
    if len(counts) == 1:
        raise TableError(f"has only one label, {labels[0]!r}. At least two are needed.")
    if len(labels) < 4 * len(counts):
        raise TableError(
            f"has too few rows for {len(counts)} different labels: {len(labels)}, of at least "
            f"{4 * len(counts)} needed. Add rows, or check --label-column."
        )
    if lonely := [label for label, count in counts.items() if count == 1]:
        listed = report.shorten(", ".join(map(repr, lonely)), 120)
        raise TableError(
            f"has only one row labelled {listed}. Each label needs two or more: "
            "add rows, correct the spelling or delete the row."
        )


def fit_baseline(X: sparray, labels: list[str]) -> LogisticRegression:
    baseline = LogisticRegression()
    with warnings.catch_warnings():
        # Its advice is about settings that this script's user cannot change.
        warnings.simplefilter("ignore", ConvergenceWarning)
        baseline.fit(X, labels)
    if baseline.n_iter_.max() >= baseline.max_iter:
        print("scikit-learn's default stopped at its iteration limit, before converging.")
    return baseline


if __name__ == "__main__":
    # A redirected Windows console cannot encode every word.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    main()
