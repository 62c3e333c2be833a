"""Standard errors, tests and fit statistics for an unpenalized model."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import validate_data

from multilogit._data.labels import positions
from multilogit._data.lazy import refuse_lazy
from multilogit._data.table import LocalTable
from multilogit._data.threads import Threads
from multilogit._extras import import_extra
from multilogit._inference import arguments
from multilogit._inference.dummies import classify
from multilogit._inference.estimate import WaldTest
from multilogit._inference.labelled import Labelled
from multilogit._inference.likelihood import Likelihood
from multilogit._inference.preprocessing import Preprocessing
from multilogit._inference.result import Summary
from multilogit._inference.terms import model_terms, with_intercept
from multilogit._pipelines import final_estimator, transformed

__all__ = ["Summary", "WaldTest", "summary"]

# With fewer, single coefficients' errors are too rough to offer in place of the model's own test.
_FEW_CLUSTERS = 10


def summary(
    model: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    weight_kind: Literal["frequency", "sampling"] | None = None,
    cluster: Any = None,
    offset: Any = None,
    reference: Any = None,
    robust: bool = False,
    level: float = 0.95,
) -> Summary:
    """Coefficients with standard errors, and the usual statistics of fit.

    Parameters
    ----------
    model : SoftmaxRegression, or a Pipeline that ends in one
        Fitted with `C=np.inf` or `alpha=0`. It is not changed.
    X, y, sample_weight, offset
        The data that it was fitted on.
    weight_kind : {"frequency", "sampling"}, default=None
        Needed with `sample_weight`. A frequency of 3 is three observations. Sampling weights, as
        in a survey, give sandwich errors that don't depend on the weights' scale.
    cluster : array-like of shape (n_samples,), default=None
        A label for each row, for errors that allow for dependence among the rows of a cluster.
    reference : label, default=None
        The class that the others are compared with. By default the first, in the order of `y`'s
        categories if it has any.
    robust : bool, default=False
        Whether to give sandwich errors (HC0). Clusters and sampling weights always have them.
    level : float, default=0.95
        The confidence level of every interval.

    Raises
    ------
    ValueError
        Where the numbers would not be valid: for a penalized, bounded, class-weighted or
        temperature-scaled model, other data than the model's, separated classes, collinear
        columns, or too few clusters.
    """
    pandas = import_extra("pandas", "pandas")
    refuse_lazy(X, y, sample_weight, cluster, offset)
    estimator = final_estimator(model)
    arguments.check_unpenalized(estimator)
    arguments.check_options(robust, level, weight_kind, sample_weight is not None)
    uses_offset = getattr(estimator, "uses_offset_", False)
    is_sampled = weight_kind == "sampling"

    X = transformed(model, X)
    table = LocalTable.checked(X, y, sample_weight)
    validate_data(estimator, X, reset=False, skip_check_array=True)
    n_rows, n_classes = len(table.targets), len(estimator.classes_)
    position = positions(table.labels, estimator.classes_)
    if (position < 0).any():
        raise ValueError("y has labels that the model lacks: pass the data that it was fitted on.")
    weights = table.targets.weights_or_ones
    if not weights.any():
        raise ValueError("sample_weight is all zero.")
    n_observations = float(np.count_nonzero(weights) if is_sampled else weights.sum())
    clusters, n_clusters = arguments.check_clusters(cluster, weights)
    offsets = arguments.check_offsets(offset, n_rows, estimator.classes_, uses_offset)
    targets = replace(table.targets, offsets=offsets, clusters=clusters)
    if is_sampled:
        targets = replace(targets, weights=weights / weights.sum() * n_observations)
    table = replace(table, targets=targets)

    is_present = np.bincount(position[targets.labels], weights, n_classes) > 0
    classes = pandas.Index(estimator.classes_[is_present])
    order, labels = arguments.class_order(y, classes), classes.tolist()
    if reference is not None and reference not in labels:
        raise ValueError(f"reference={reference!r} is not among the classes in y, {labels}.")
    base = int(order[0]) if reference is None else labels.index(reference)
    is_sandwich = bool(robust) or is_sampled or cluster is not None
    features = model_terms(model)

    with Threads() as threads:
        names = [term.name for term in features]
        likelihood = Likelihood(
            estimator, threads, names, base, is_sandwich, not is_sampled, n_clusters
        )
        estimate, log_likelihood = likelihood.maximize(table)
        has_constant = estimate.constant is not None
        null_log_likelihood = likelihood.null_value(table, has_constant)

    slopes, dummies = classify(table, features, estimate)
    labelled = Labelled(
        estimate=estimate,
        terms=with_intercept(features) if estimate.has_intercept else features,
        classes=classes,
        model_classes=estimator.classes_,
        is_present=is_present,
        order=order,
        reference=base,
        level=float(level),
        slopes=slopes,
        dummies=dummies,
        preprocessing=Preprocessing(model, n_rows),
        uses_offset=uses_offset or offsets is not None,
    )
    if n_clusters is not None and n_clusters < _FEW_CLUSTERS:
        labelled.wald_test(None)
    return Summary(
        coefficients=labelled.coefficients(),
        reference=labels[base],
        robust=is_sandwich,
        n_observations=n_observations,
        log_likelihood=log_likelihood,
        null_log_likelihood=null_log_likelihood,
        lr_df=(len(labels) - 1) * (len(labelled.terms) - has_constant),
        _labelled=labelled,
        level=float(level),
        weight_kind=weight_kind,
        n_clusters=n_clusters,
    )
