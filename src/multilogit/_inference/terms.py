"""A model's terms, and the categories that a pipeline made them from."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing  # public, in spite of its name
lazy import pandas
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.feature_extraction import DictVectorizer
lazy from sklearn.frozen import FrozenEstimator
lazy from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer, OneHotEncoder

from multilogit._pipelines import feature_names, final_estimator


class Origin(NamedTuple):
    """The input column that a column stands for, and the `id` of its encoder if it is a dummy."""

    column: str | None = None
    encoder: int | None = None


@dataclass(frozen=True)
class Term:
    name: str
    # The dummies of one category share this. Other terms have None.
    category: Origin | None = None


# None where not even the number of columns is known, as for raw text.
type _Origins = list[Origin] | None


def model_terms(model: Any) -> list[Term]:
    """The columns that the final estimator sees."""
    names = [str(name) for name in feature_names(model)]
    origins = _padded(_through(model, None, final_estimator(model)), len(names))
    # Tables are indexed by name, so no two may be the same.
    counts = Counter(names)
    return [
        Term(name if counts[name] == 1 else f"{name} ({i})", origin if origin.encoder else None)
        for i, (name, origin) in enumerate(zip(names, origins, strict=True))
    ]


def with_intercept(features: list[Term]) -> list[Term]:
    is_taken = any(term.name == "intercept" for term in features)
    return [Term("(intercept)" if is_taken else "intercept"), *features]


def _padded(origins: _Origins, count: int) -> list[Origin]:
    return origins if origins and len(origins) == count else [Origin()] * count


def _through(step: Any, inputs: _Origins, last: Any = None) -> _Origins:
    """The origins of a step's outputs. The final estimator, `last`, is skipped."""
    if step is last or step in (None, "passthrough"):
        return inputs
    if isinstance(step, FrozenEstimator):
        return _through(step.estimator, inputs, last)
    if isinstance(step, Pipeline):
        for _, each in step.steps:
            inputs = _through(each, inputs, last)
        return inputs
    if isinstance(step, FeatureUnion):
        parts = [_through(each, inputs) for _, each in step.transformer_list if each != "drop"]
        return None if None in parts else [origin for part in parts for origin in part or []]

    count = getattr(step, "n_features_in_", 0)
    names = list(getattr(step, "feature_names_in_", (f"x{i}" for i in range(count))))
    inputs = [
        Origin(origin.column or str(name), origin.encoder)
        for origin, name in zip(_padded(inputs, len(names)), names, strict=True)
    ]
    if isinstance(step, ColumnTransformer):
        return _through_branches(step, pandas.DataFrame([inputs], columns=names))
    return _through_one(step, dict(zip(names, inputs, strict=True)))


def _through_branches(step: Any, inputs: Any) -> list[Origin]:
    outputs = []
    for branch, transformer, columns in step.transformers_:
        place = step.output_indices_[branch]
        if width := place.stop - place.start:
            chosen = _safe_indexing(inputs, columns, axis=1).to_numpy().ravel().tolist()
            outputs += _padded(_through(transformer, chosen), width)
    return outputs


def _through_one(step: Any, inputs: dict[str, Origin]) -> _Origins:
    if (counts := _count_dummies(step)) is not None:
        encoded = zip(inputs.values(), counts, strict=True)
        return [Origin(each.column, id(step)) for each, count in encoded for _ in range(count)]
    if isinstance(step, FunctionTransformer) and step.func is None:
        return list(inputs.values())
    try:
        names = step.get_feature_names_out(list(inputs) or None)
    except AttributeError:
        return None
    if isinstance(step, DictVectorizer):
        parts = (str(name).partition(step.separator) for name in names)
        return [Origin(key, id(step) if has_level else None) for key, has_level, _ in parts]
    # Scalers, imputers and selectors keep the names of the columns that they keep.
    return [inputs.get(name, Origin()) for name in names]


def _count_dummies(step: Any) -> Any:
    """How many dummies an encoder makes of each column."""
    if isinstance(step, KBinsDiscretizer) and step.encode != "ordinal":
        return step.n_bins_
    if not isinstance(step, OneHotEncoder):
        return None
    nothing = [None] * len(step.categories_)
    pooled = getattr(step, "infrequent_categories_", nothing)
    dropped = nothing if step.drop_idx_ is None else step.drop_idx_
    return [
        len(levels) - (0 if rare is None else len(rare) - 1) - (drop is not None)
        for levels, rare, drop in zip(step.categories_, pooled, dropped, strict=True)
    ]
