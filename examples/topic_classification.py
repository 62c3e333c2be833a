"""Train a calibrated topic classifier, measure it, and explain its predictions."""

import argparse
import io
import math
import sys
import textwrap
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from labelled_table import TableError, read_table
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import Pipeline, make_pipeline

from multilogit import SoftmaxRegressionCV
from multilogit._extras import import_extra
from multilogit.inspection import explain, top_features
from multilogit.metrics import calibration_error, neg_log_loss_scorer
from multilogit.plots import ReliabilityDisplay

CORPUS = Path(__file__).resolve().parent.parent / "data" / "topics.csv"
SENTENCES = [
    "voters go to the polls as the election vote begins",
    "game server crashed during finals",
]
FEWEST_ROWS = 20
BAR_WIDTH = 30
TOPICS_SHOWN = 6
WORDS_SHOWN = 6


def main(command_line: Sequence[str] | None = None) -> None:
    options = parse_options(command_line)
    try:
        run(options)
    except TableError as error:
        sys.exit(f"{options.data}: {error}")
    except ImportError as error:
        sys.exit(str(error))


def run(options: argparse.Namespace) -> None:
    texts, labels = read_table(
        options.data, options.text_column, options.label_column, options.encoding
    )
    check_labels(labels)
    train_texts, test_texts, train_labels, test_labels = train_test_split(
        texts, labels, test_size=0.25, stratify=labels, random_state=0
    )
    if not any(map(CountVectorizer().build_analyzer(), train_texts)):
        raise TableError("has no words of two or more letters to train on. Check --text-column.")
    print(
        f"{len(texts)} documents, {len(set(labels))} topics: "
        f"training on {len(train_texts)}, holding out {len(test_texts)}."
    )
    if options.data == CORPUS:
        print("The corpus is model-written and model-labelled: an illustration, not a benchmark.")

    model = make_pipeline(CountVectorizer(), SoftmaxRegressionCV()).fit(train_texts, train_labels)
    print(f"Cross-validation chose C = {model[-1].C_:.3g}", end=" ")
    print(f"and a temperature of {model[-1].temperature_:.3g}.")
    models = {
        "multilogit": model,
        "scikit-learn default": fit_baseline(train_texts, train_labels),
    }

    # With much under 30 rows, a bin's accuracy is mostly noise.
    bin_count = min(max(len(test_texts) // 30, 2), 15)
    print_scores(models, test_texts, test_labels, bin_count)
    seen = set(train_texts)
    if repeats := sum(text in seen for text in test_texts):
        print(f"Held-out rows that repeat a training text, which flatters both models: {repeats}.")

    sentences = options.sentences
    if not sentences and options.data == CORPUS:
        sentences = SENTENCES
        print("\nA clear sentence and an ambiguous one. Some of the corpus was written with the")
        print("second one's words in mind, so it illustrates the output and proves nothing.")
    elif not sentences:
        confidence = model.predict_proba(test_texts).max(axis=1)
        sentences = [test_texts[confidence.argmax()], test_texts[confidence.argmin()]]
        print("\nThe held-out documents with the highest and the lowest confidence.")
    for sentence in sentences:
        # The table's texts are in this form too.
        print_prediction(model, unicodedata.normalize("NFC", sentence))

    print("\nEach topic's top words")
    print_top_words(model)
    save_reliability(models, test_texts, test_labels, bin_count, options.figure)
    print(f"\nSaved the reliability diagram to {options.figure}")


def parse_options(command_line: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", help="sentences to classify, each in quotes")
    parser.add_argument(
        "--data", type=Path, default=CORPUS, help="a CSV or TSV file with a header to train on"
    )
    parser.add_argument("--text-column", default="text", help="default: %(default)s")
    parser.add_argument("--label-column", default="label", help="default: %(default)s")
    parser.add_argument(
        "--encoding", help="such as cp1251; UTF-8, UTF-16 and Windows-1252 are found without it"
    )
    parser.add_argument(
        "--figure",
        type=Path,
        default=Path("reliability.png"),
        help="where to save the reliability diagram (default: %(default)s)",
    )
    return parser.parse_intermixed_args(command_line)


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
        raise TableError(
            f"has only one row labelled {shorten(', '.join(map(repr, lonely)))}. Each label "
            "needs two or more: add rows, correct the spelling or delete the row."
        )


def fit_baseline(texts: list[str], labels: list[str]) -> Pipeline:
    baseline = make_pipeline(CountVectorizer(), LogisticRegression())
    with warnings.catch_warnings():
        # Its advice is about settings that this script's user cannot change.
        warnings.simplefilter("ignore", ConvergenceWarning)
        baseline.fit(texts, labels)
    if baseline[-1].n_iter_.max() >= baseline[-1].max_iter:
        print("scikit-learn's default stopped at its iteration limit, before converging.")
    return baseline


def print_scores(
    models: dict[str, Pipeline], texts: list[str], labels: list[str], bin_count: int
) -> None:
    print(f"\n{'Held out':<22}{'accuracy':>9}{'log loss':>10}{'calibration error':>19}")
    for name, model in models.items():
        accuracy = model.score(texts, labels)
        loss = -neg_log_loss_scorer(model, texts, labels)
        error = calibration_error(
            labels, model.predict_proba(texts), labels=model.classes_, n_bins=bin_count
        )
        print(f"  {name:<20}{accuracy:>9.1%}{loss:>10.3f}{error:>19.3f}")
    # Both at their widest, for an accuracy of one half, so that a perfect score hides no doubt.
    margin = 1.96 * math.sqrt(0.25 / len(texts))
    chance_error = 0.4 * math.sqrt(bin_count / len(texts))
    caution = (
        f"{len(texts)} rows can show only so much: each accuracy is uncertain by up to "
        f"{100 * margin:.1f} points either way (95%), and chance alone gives a perfectly "
        f"calibrated model an error of up to about {chance_error:.2f} over these {bin_count} bins."
    )
    print(textwrap.fill(caution, 80))


def print_prediction(model: Pipeline, sentence: str) -> None:
    print(f'\n"{shorten(sentence)}"')
    has_known_word = model[0].transform([sentence]).nnz > 0
    if not has_known_word:
        print("  No known word: these probabilities come from the intercepts alone.")
    probabilities = model.predict_proba([sentence])[0]
    ranking = np.argsort(-probabilities, kind="stable")
    shown, rest = ranking[:TOPICS_SHOWN], ranking[TOPICS_SHOWN:]
    rows = [(str(model.classes_[column]), probabilities[column]) for column in shown]
    if len(rest):
        rows.append((f"({len(rest)} more)", probabilities[rest].sum()))
    width = max(len(topic) for topic, _ in rows)
    for topic, probability in rows:
        bar = "#" * round(BAR_WIDTH * probability)
        # Rounding would claim a certainty that the model does not have.
        share = ">99.9%" if probability > 0.999 else f"{probability:.1%}"
        print(f"  {topic:<{width}} {share:>6} {bar}".rstrip())
    if not has_known_word:
        return
    # The runner-up is worth explaining only when it is a real contender.
    contenders = ranking[:2] if probabilities[ranking[1]] >= 0.1 else ranking[:1]
    for topic in model.classes_[contenders]:
        (explanation,) = explain(model, sentence, label=topic)
        pairs = zip(explanation.features, explanation.contributions, strict=True)
        words = [f"{word} {contribution:+.2f}" for word, contribution in pairs]
        print(f"  Words behind {topic}: {', '.join(words[:WORDS_SHOWN]) or '(none)'}")


def print_top_words(model: Pipeline) -> None:
    width = max(len(topic) for topic in model.classes_)
    for topic, pairs in top_features(model, n=8).items():
        print(f"  {topic:<{width}}  {', '.join(word for word, _ in pairs) or '(none)'}")


def save_reliability(
    models: dict[str, Pipeline], texts: list[str], labels: list[str], bin_count: int, path: Path
) -> None:
    # Unlike pyplot, a bare Figure needs no screen.
    figure_module = import_extra("matplotlib.figure", "example")
    figure = figure_module.Figure(figsize=(5.6, 6.2), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    for name, model in models.items():
        ReliabilityDisplay.from_estimator(
            model, texts, labels, n_bins=bin_count, name=name, ax=axes
        )
    figure.suptitle(f"Reliability on {len(texts)} held-out documents")
    try:
        # Without a format, matplotlib would add a suffix to a name that has none.
        figure.savefig(path, dpi=130, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot save the figure: {error}. Choose another path with --figure.")


def shorten(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= 120 else f"{line[:117]}..."


if __name__ == "__main__":
    # A redirected Windows console cannot encode every word.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    main()
