import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from multilogit import SoftmaxRegression
from multilogit.inspection import explain, top_features

TEXTS = ["goal goal match", "goal team", "vote vote law", "vote party", "chip chip app", "chip web"]
TOPICS = ["sports", "sports", "politics", "politics", "technology", "technology"]


def model_with(coefficients, intercepts):
    model = LogisticRegression()
    model.coef_, model.intercept_ = np.array(coefficients, float), np.array(intercepts, float)
    model.classes_ = np.arange(max(2, len(model.coef_)))
    model.n_features_in_ = model.coef_.shape[1]
    return model


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    seed=st.integers(0, 10_000),
    n_rows=st.sampled_from([1, 3, 5]),
    container=st.sampled_from([np.array, np.ndarray.tolist, sparse.csc_matrix, sparse.coo_array]),
    label=st.sampled_from([None, 0, 1]),
)
def test_contributions_sum_to_the_centred_logit(seed, n_rows, container, label):
    rng = np.random.default_rng(seed)
    model = model_with(rng.normal(size=(n_rows, 6)), rng.normal(size=n_rows))
    X = rng.poisson(0.5, size=(8, 6))
    logs = model.predict_log_proba(X)
    centred = logs - logs.mean(axis=1, keepdims=True)
    explanations = explain(model, container(X), label=label)
    expected_labels = model.predict(X) if label is None else [label] * 8
    assert_array_equal([each.label for each in explanations], expected_labels)
    for row, each in enumerate(explanations):
        assert each.logit == pytest.approx(centred[row, each.label], abs=1e-7)
        assert each.probability == pytest.approx(np.exp(logs[row, each.label]))
        assert set(each.features) == {f"x{column}" for column in np.flatnonzero(X[row])}


def test_two_classes_by_hand():
    model = model_with([[2, -6, 0]], [1])
    assert top_features(model) == {0: [("x1", 3)], 1: [("x0", 1)]}
    # Column 1 is stored twice, out of order.
    X = sparse.csr_array(([1.0, 4.0, 1.0, 9.0], [1, 0, 1, 2], [0, 4]), shape=(1, 3))
    (explanation,) = explain(model, X, label=0)
    assert explanation.features.tolist() == ["x1", "x0"]
    assert_allclose(explanation.contributions, [2 * 3, 4 * -1])
    assert explanation.intercept == -0.5
    assert_array_equal(X.indices, [1, 0, 1, 2])


def test_top_features_are_centred_and_skip_zeroed_coefficients():
    model = model_with([[0, 3, 7], [0, 0, 1], [-3, 0, 1]], [0, 0, 0])
    assert top_features(model) == {0: [("x2", 4), ("x1", 2)], 1: [], 2: []}
    assert top_features(model.sparsify(), n=1)[0] == [("x2", 4)]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(CountVectorizer(), "passthrough", LogisticRegression()),
        make_pipeline(FunctionTransformer(list), CountVectorizer(), LogisticRegression()),
        make_pipeline(
            make_pipeline(CountVectorizer()),
            make_pipeline(TfidfTransformer(), LogisticRegression()),
        ),
    ],
)
def test_words_are_named_through_pipelines(model):
    model.fit(TEXTS, TOPICS)
    best = {label: pairs[0][0] for label, pairs in top_features(model).items()}
    assert best == {"sports": "goal", "politics": "vote", "technology": "chip"}
    (explanation,) = explain(model, "vote vote for the team")
    assert explanation.features.tolist() == ["vote", "team"]
    assert explanation.probability == pytest.approx(model.predict_proba(["vote vote team"]).max())


@pytest.mark.parametrize("steps", [[], [StandardScaler()]])
def test_columns_of_a_frame_are_named(steps):
    frame = pd.DataFrame({"up": [0.0, 1, 2, 3], "down": [3.0, 2, 1, 0]})
    model = make_pipeline(*steps, LogisticRegression()).fit(frame, [0, 0, 1, 1])
    assert [pairs[0][0] for pairs in top_features(model).values()] == ["down", "up"]
    with pytest.raises(ValueError, match="feature names"):
        explain(model, frame[["down", "up"]])


def test_hashed_text_stays_sparse():
    vectorizer = HashingVectorizer(n_features=2**14)
    model = make_pipeline(vectorizer, LogisticRegression()).fit(TEXTS, TOPICS)
    tracemalloc.start()
    try:
        explanations = explain(model, ["goal"] * 1000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1000 * 2**14
    assert explanations[-1].features.tolist() == [f"x{vectorizer.transform(['goal']).indices[0]}"]


def test_printing_is_short_and_adds_up():
    model = model_with([np.arange(1, 31)], [4])
    explanations = explain(model, np.ones((500, 30)))
    terms = [float(line.split()[-1]) for line in repr(explanations[0]).splitlines()[1:]]
    assert len(terms) < 30
    assert sum(terms) == (sum(range(1, 31)) + 4) / 2
    assert len(repr(explanations).splitlines()) < 500
    assert "x29 +15" in repr(top_features(model))


def test_bad_input():
    model = model_with([[1, 2]], [0])
    with pytest.raises(ValueError, match="not one of the classes"):
        explain(model, [[1, 1]], label="other")
    with pytest.raises(ValueError, match="vectorizer"):
        explain(model, "some text")
    with pytest.raises(ValueError, match="positive integer"):
        top_features(model, n=0)
    with pytest.raises(ValueError, match="linear classifier"):
        top_features(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    with pytest.raises(NotFittedError):
        top_features(LogisticRegression())


def reasons(explanation):
    return dict(zip(explanation.features, explanation.contributions, strict=True))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_column_s_origin_changes_no_reason(make_data, container, n_classes):
    X, y = make_data(n_classes=n_classes)
    weights = np.random.default_rng(1).exponential(size=len(y))
    centred = X - np.average(X, axis=0, weights=weights)
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(centred, y, weights)
    shifted = container(X + np.array([273, 0, -1e4, 0, 2]))
    model = SoftmaxRegression().fit(shifted, y, weights)
    for found, expected in zip(
        explain(model, shifted[:5]), explain(peer, centred[:5]), strict=True
    ):
        assert reasons(found) == pytest.approx(reasons(expected), abs=1e-5)
        assert found.intercept == pytest.approx(expected.intercept, abs=1e-5)
        assert "measured from zero" in repr(expected) and "zero" not in repr(found)


@pytest.mark.parametrize("rate", [0.3, 2])
@pytest.mark.parametrize("origin", [0, 1, -1])
def test_measurements_in_a_sparse_table_are_measured_from_the_mean(rate, origin):
    rng = np.random.default_rng(0)
    kids, town = rng.poisson(rate, 600), rng.integers(30, size=600)
    frame = pd.DataFrame({"kids": kids + origin, "town": town})
    columns = ColumnTransformer([("town", OneHotEncoder(), ["town"])], remainder="passthrough")
    model = make_pipeline(columns, SoftmaxRegression())
    model.fit(frame, kids - rate + rng.logistic(size=600) > 0)
    assert columns.sparse_output_
    found = explain(model, frame, label=True)
    expected = (kids - kids.mean()) * model[-1].coef_[0, -1] / 2
    assert_allclose([reasons(each)["remainder__kids"] for each in found], expected)
    assert {len(each.features) for each in found} == {2}
    assert_allclose([each.logit for each in found], model.decision_function(frame) / 2, atol=1e-9)


@pytest.mark.parametrize("n_words", [12, 300])
@pytest.mark.parametrize("weighting", ["counts", "binary", "tf-idf"])
def test_common_words_are_listed_only_where_present(weighting, n_words):
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, (400, 30), p=shares / shares.sum())
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    steps = [CountVectorizer(binary=weighting == "binary")]
    steps += [TfidfTransformer()] * (weighting == "tf-idf")
    model = make_pipeline(*steps, SoftmaxRegression()).fit(texts, np.arange(400) % 3)
    assert set(explain(model, "w7 w9")[0].features) == {"w7", "w9"}
    if n_words > 12:
        assert len(explain(model[-1], model[:-1].transform(["w7 w9"]))[0].features) == 2


def test_sparse_rows_list_only_what_is_present(data):
    X, y = data[0] + 3, data[1]
    model = SoftmaxRegression().fit(X, y)
    # Column 2 is stored, as a zero.
    row = sparse.csr_array(([4.0, 0.0, 1.0], [0, 2, 3], [0, 3]), shape=(1, 5))
    (explanation,), logits = explain(model, row, label=1), model.decision_function(row)[0]
    assert set(explanation.features) == {"x0", "x3"}
    assert explanation.logit == pytest.approx(logits[1] - logits.mean())


def test_words_are_measured_from_their_absence():
    model = make_pipeline(CountVectorizer(), SoftmaxRegression()).fit(TEXTS, TOPICS)
    (explanation,) = explain(model, "goal goal", label="sports")
    assert reasons(explanation) == pytest.approx({"goal": 2 * top_features(model)["sports"][0][1]})


def test_frozen_models_and_steps_are_seen_through():
    model = make_pipeline(CountVectorizer(), SoftmaxRegression()).fit(TEXTS, TOPICS)
    for frozen in FrozenEstimator(model), make_pipeline(*map(FrozenEstimator, model)):
        assert top_features(frozen) == top_features(model)
        assert repr(explain(frozen, "vote team")) == repr(explain(model, "vote team"))
    with pytest.raises(ValueError, match="vectorizer"):
        explain(FrozenEstimator(model[-1]), "vote team")


@pytest.mark.parametrize("numbers", [["age", "size"], slice("age", "size"), [2, 3], slice(2, 4)])
def test_a_nameless_branch_hides_no_other_name(numbers):
    frame = pd.DataFrame({"text": TEXTS, "city": list("ababab"), "age": range(1, 7)})
    frame["size"] = frame["pay"] = frame["age"] ** 2
    cleaned = make_pipeline(FunctionTransformer(list), CountVectorizer(vocabulary=["goal"]))
    columns = ColumnTransformer(
        [
            ("words", make_union(cleaned), "text"),
            ("city", OneHotEncoder(), ["city"]),
            ("logs", FunctionTransformer(np.log1p), numbers),
            ("log", FunctionTransformer(np.log1p), ["age"]),
            ("raw", "passthrough", numbers),
            ("none", StandardScaler(), []),
        ],
        remainder="passthrough",
        sparse_threshold=0,
    )
    model = make_pipeline(columns, StandardScaler(), SoftmaxRegression()).fit(frame, TOPICS)
    assert set(explain(model, frame)[0].features) == {
        *("words__pipeline__goal", "city__city_a", "city__city_b", "logs__x0", "logs__x1"),
        *("log__age", "raw__age", "raw__size", "remainder__pay"),
    }


@pytest.mark.parametrize("unit", ["ns", "s"])
def test_dates_are_labels_too(data, unit):
    X, y = data
    days = pd.Series(pd.date_range("2020-01-01", periods=3, unit=unit))
    model = SoftmaxRegression().fit(X, days[y])
    assert list(top_features(model)) == list(days)
    (explanation,) = explain(model, X[:1], label=days[1])
    assert explanation.label == days[1]
    assert explanation.probability == model.predict_proba(X[:1])[0, 1]
