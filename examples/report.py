"""Print and plot what a topic classifier scores, predicts and has learned."""

import math
import sys
import textwrap
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import sparray
from sklearn.pipeline import Pipeline

from multilogit import SoftmaxRegressionCV
from multilogit._extras import import_extra
from multilogit.inspection import explain, top_features
from multilogit.metrics import calibration_error, neg_log_loss_scorer
from multilogit.plots import ReliabilityDisplay, plot_answered

BAR_WIDTH = 30
LINE_WIDTH = 80
TOPICS_SHOWN = 6
WORDS_SHOWN = 6
CHARACTERS_SHOWN = 400


def count_bins(labels: list[str]) -> int:
    # With much under 30 rows, a bin's accuracy is mostly noise.
    return min(max(len(labels) // 30, 2), 15)


def print_scores(models: dict[str, Any], X: sparray, labels: list[str]) -> None:
    bin_count = count_bins(labels)
    print(f"\n{'Held out':<22}{'accuracy':>9}{'log loss':>10}{'calibration error':>19}")
    for name, model in models.items():
        accuracy = model.score(X, labels)
        loss = -neg_log_loss_scorer(model, X, labels)
        error = calibration_error(
            labels, model.predict_proba(X), labels=model.classes_, n_bins=bin_count
        )
        print(f"  {name:<20}{accuracy:>9.1%}{loss:>10.3f}{error:>19.3f}")
    # Both at their widest, for an accuracy of one half, so that a perfect score hides no doubt.
    margin = 1.96 * math.sqrt(0.25 / len(labels))
    chance_error = 0.4 * math.sqrt(bin_count / len(labels))
    caution = (
        f"{len(labels)} rows can show only so much: each accuracy is uncertain by up to "
        f"{100 * margin:.1f} points either way (95%), and chance alone gives a perfectly "
        f"calibrated model an error of up to about {chance_error:.2f} over these {bin_count} bins."
    )
    print(textwrap.fill(caution, LINE_WIDTH))


def find_threshold(search: SoftmaxRegressionCV, accuracy: float) -> float:
    """Return the confidence at which a document is routed unaided, or infinity if none can be."""
    try:
        return search.confidence_threshold(accuracy)
    except ValueError as error:
        print(textwrap.fill(f"No document can be routed unaided. {error}", LINE_WIDTH))
        return math.inf


def print_routing(
    search: SoftmaxRegressionCV, X: sparray, labels: list[str], accuracy: float, threshold: float
) -> None:
    if threshold == math.inf:
        return
    routed = search.predict_proba(X).max(axis=1) >= threshold
    print(f"For {percent(accuracy)} accuracy, answer at a confidence of {threshold:.3f} or more.")
    result = f"  {routed.mean():.1%} of the held-out documents can be routed unaided"
    if routed.any():
        result += f", and {(search.predict(X) == labels)[routed].mean():.1%} of those are right"
    print(f"{result}.")


def print_sets(search: SoftmaxRegressionCV, X: sparray, labels: list[str], coverage: float) -> None:
    sets = search.predict_set(X, coverage)
    covered = (sets & (search.classes_ == np.array(labels)[:, None])).any(axis=1)
    print(f"For {percent(coverage)} coverage, a prediction set has", end=" ")
    print(f"{sets.sum(axis=1).mean():.1f} topics on average.")
    print(f"  {covered.mean():.1%} of the held-out documents' sets hold the true topic.")


def print_prediction(model: Pipeline, sentence: str, coverage: float, threshold: float) -> None:
    print()
    print(textwrap.fill(f'"{shorten(sentence, CHARACTERS_SHOWN)}"', LINE_WIDTH))
    row = model[0].transform([sentence])
    has_known_word = row.nnz > 0
    if not has_known_word:
        print("  No known word: these probabilities come from the intercepts alone.")
    probabilities = model[-1].predict_proba(row)[0]
    ranking = np.argsort(-probabilities, kind="stable")
    shown, rest = ranking[:TOPICS_SHOWN], ranking[TOPICS_SHOWN:]
    topics, shares = model.classes_[shown].tolist(), probabilities[shown].tolist()
    if len(rest):
        topics.append(f"({len(rest)} more)")
        shares.append(probabilities[rest].sum())
    for topic, probability in zip(pad(topics), shares, strict=True):
        bar = "#" * round(BAR_WIDTH * probability)
        # Rounding would claim a certainty that the model does not have.
        share = ">99.9%" if probability > 0.999 else f"{probability:.1%}"
        print(f"  {topic} {share:>6} {bar}".rstrip())
    members = model.classes_[ranking[model[-1].predict_set(row, coverage)[0, ranking]]]
    print(f"  Prediction set ({percent(coverage)}): {', '.join(members) or '(empty)'}")
    is_routed = probabilities.max() >= threshold
    print(f"  Routed to {topics[0]} unaided." if is_routed else "  Left for a person.")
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
    top = top_features(model, n=8)
    for topic, pairs in zip(pad(list(top)), top.values(), strict=True):
        print(f"  {topic}  {', '.join(word for word, _ in pairs) or '(none)'}")


def save_figure(
    models: dict[str, Any], X: sparray, labels: list[str], accuracy: float, path: Path
) -> None:
    # Unlike pyplot, a bare Figure needs no screen.
    figure_module = import_extra("matplotlib.figure", "example")
    figure = figure_module.Figure(figsize=(10.4, 6.0), layout="constrained")
    left, right = figure.subplots(ncols=2)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
    for name, model in models.items():
        ReliabilityDisplay.from_estimator(
            model, X, labels, n_bins=count_bins(labels), name=name, ax=left
        )
    plot_answered(models["multilogit"], X, labels, accuracy=accuracy, ax=right)
    figure.suptitle(f"Reliability and routing on {len(labels)} held-out documents")
    try:
        # Without a format, matplotlib would add a suffix to a name that has none.
        figure.savefig(path, dpi=130, format=path.suffix[1:] or "png")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot save the figure: {error}. Choose another path with --figure.")


def pad(names: list[str]) -> list[str]:
    """Bring `names` to one width on a terminal, where a Chinese character takes two columns."""
    widths = [
        sum(
            1 + (unicodedata.east_asian_width(char) in "WF")
            for char in name
            if unicodedata.category(char) != "Mn"
        )
        for name in names
    ]
    widest = max(widths)
    return [name + " " * (widest - width) for name, width in zip(names, widths, strict=True)]


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def shorten(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else f"{line[: length - 3]}..."
