"""An offset reaches whatever reads the model, and leaving it out is an error."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multilogit import SoftmaxRegression, SoftmaxRegressionCV, regularization_path, summary
from multilogit.inspection import explain
from multilogit.metrics import neg_log_loss_scorer

METHODS = ["predict", "predict_proba", "predict_log_proba", "decision_function"]


def offset_for(y, n_classes=3, masked_share=0.2):
    rng = np.random.default_rng(1)
    offset = rng.normal(size=(len(y), n_classes))
    is_masked = (rng.random(offset.shape) < masked_share) & (np.arange(n_classes) != y[:, None])
    return np.where(is_masked, -np.inf, offset)


@pytest.mark.parametrize("n_rows", [200, 40_000], ids=["one block", "several"])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("container", [np.array, np.float32, sparse.csr_array])
def test_offset_is_added_to_the_logits(make_data, container, n_classes, n_rows):
    X, y = make_data(n_rows, n_classes=n_classes)
    X, offset = container(X), offset_for(y, n_classes)
    model = SoftmaxRegression().fit(X[:200], y[:200], offset=offset[:200])
    logits = offset.copy()
    logits[:, -len(model.coef_) :] += X @ model.coef_.T + model.intercept_
    log_odds = offset[:, 1] - offset[:, 0] if n_classes == 2 else offset
    for given in offset, log_odds:
        probabilities, logs = model.predict_proba(X, given), model.predict_log_proba(X, given)
        assert_allclose(probabilities, special.softmax(logits, axis=1), rtol=1e-6)
        assert_allclose(logs, special.log_softmax(logits, axis=1), atol=1e-6)
        assert_array_equal(probabilities == 0, offset == -np.inf)
        assert_array_equal(model.predict(X, offset=given), logits.argmax(axis=1))
        scores = logits[:, 1] - logits[:, 0] if n_classes == 2 else logits
        assert_allclose(model.decision_function(X, offset=given), scores, atol=1e-6)
        assert model.score(X, y, offset=given) == np.mean(logits.argmax(axis=1) == y)
        loss = log_loss(y, special.softmax(logits, axis=1))
        assert neg_log_loss_scorer(model, X, y, offset=given) == pytest.approx(-loss)


@pytest.mark.parametrize("lazy", [np.asarray, da.from_array], ids=["local", "dask"])
def test_a_forgotten_offset_is_refused(data, lazy):
    X, y = data
    model = SoftmaxRegression().fit(X, y, offset=offset_for(y))
    for method in (getattr(model, name) for name in METHODS):
        with pytest.raises(ValueError, match=r"offset=0.*neg_log_loss_scorer"):
            method(lazy(X))
        assert_array_equal(method(lazy(X), offset=0), method(X, offset=np.zeros((200, 3))))
    for reader in model.to_sklearn, lambda: model.score(lazy(X), y), lambda: explain(model, X):
        with pytest.raises(ValueError, match="fitted with an offset"):
            reader()
    assert not model.fit(X, y, offset=0).uses_offset_


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("lazy", [np.asarray, lambda v: da.from_array(v, chunks=70)])
def test_dask_rows_meet_their_offsets(make_data, lazy, n_classes):
    X, y = make_data(n_classes=n_classes)
    offset, chunked = offset_for(y, n_classes), da.from_array(X, chunks=(60, 5))
    model = SoftmaxRegression().fit(X, y, offset=offset)
    assert model.score(chunked, y, offset=lazy(offset)) == model.score(X, y, offset=offset)
    found, expected = model.predict_proba(chunked, lazy(offset)), model.predict_proba(X, offset)
    model.fit(-X, y)
    assert_allclose(found.compute(), expected)


@pytest.mark.parametrize(
    ("offset", "message"),
    [
        (np.zeros(200), "is for 2 classes"),
        (np.zeros((1, 3)), "200 rows"),
        (1.0, "200 rows"),
        (np.full((200, 3), np.nan), "NaN"),
        (np.full((200, 3), -np.inf), "every class"),
        (da.zeros((200, 3)), "Dask"),
    ],
)
def test_bad_offsets(data, offset, message):
    with pytest.raises(ValueError, match=message):
        SoftmaxRegression().fit(*data).predict(data[0], offset=offset)


def test_scoring_refuses_a_masked_label_unless_it_has_no_weight(data):
    X, y = data
    model, offset = SoftmaxRegression().fit(X, y), np.zeros((200, 3))
    offset[0, y[0]] = -np.inf
    for score in model.score, lambda *rows, **extra: neg_log_loss_scorer(model, *rows, **extra):
        with pytest.raises(ValueError, match="own label"):
            score(X, y, offset=offset)
        assert score(X, y, np.arange(200) > 0, offset=offset) == pytest.approx(score(X[1:], y[1:]))


@pytest.mark.parametrize("scoring", [None, neg_log_loss_scorer], ids=str)
def test_offsets_are_routed_unasked(data, scoring):
    X, y = data
    offset, weights = offset_for(y), np.random.default_rng(2).exponential(size=200)
    train, test = next(KFold(3).split(X))
    scaled = StandardScaler().fit(X[train], sample_weight=weights[train]).transform(X)
    model = SoftmaxRegression().fit(scaled[train], y[train], weights[train], offset[train])
    held_out = scaled[test], y[test], weights[test], offset[test]
    expected = pytest.approx(scoring(model, *held_out) if scoring else model.score(*held_out))

    pipeline = make_pipeline(StandardScaler(), SoftmaxRegression())
    params, options = {"offset": offset, "sample_weight": weights}, {"scoring": scoring}
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(pipeline, X, y, cv=[(train, test)], params=params, **options)
        assert result["test_score"][0] == expected
        grid = {"softmaxregression__C": [1.0]}
        search = GridSearchCV(pipeline, grid, cv=[(train, test)], **options).fit(X, y, **params)
        assert search.best_score_ == expected
        best = search.best_estimator_
        for name in METHODS:
            direct = getattr(best[-1], name)(best[0].transform(X), offset=offset)
            assert_array_equal(getattr(best, name)(X, offset=offset), direct)
        found = neg_log_loss_scorer(search, X, y, offset=offset)
        assert found == neg_log_loss_scorer(best, X, y, offset=offset)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_explanations_take_an_offset(make_data, n_classes):
    X, y = make_data(n_classes=n_classes)
    offset = offset_for(y, n_classes, masked_share=0)
    model = SoftmaxRegression().fit(X, y, offset=offset)
    logs, explanations = model.predict_log_proba(X, offset), explain(model, X, offset=offset)
    assert_allclose([each.logit for each in explanations], logs.max(axis=1) - logs.mean(axis=1))
    assert "(offset)" in repr(explanations[0])
    offset[0, 0] = -np.inf
    masked, open_ = (explain(model, X[:1], label=n, offset=offset[:1])[0] for n in (0, 1))
    assert masked.logit == -np.inf and masked.probability == 0 and np.isfinite(open_.logit)


@pytest.mark.parametrize("calibrate", [False, True])
@pytest.mark.parametrize("shift", [[0, -10, -10], [0, 50, -50]])
def test_a_constant_offset_leaves_the_search_as_good(make_data, shift, calibrate):
    X, y = make_data(3300, 40)
    losses = []
    for row in [0, 0, 0], shift:
        offset = np.tile(row, (len(y), 1))
        model = SoftmaxRegressionCV(calibrate=calibrate).fit(X[:300], y[:300], offset=offset[:300])
        losses.append(log_loss(y[300:], model.predict_proba(X[300:], offset[300:])))
    assert losses[1] < 1.03 * losses[0]


@pytest.mark.parametrize("scoring", ["neg_log_loss", neg_log_loss_scorer])
def test_the_search_scores_its_log_loss_with_an_offset(data, scoring):
    (X, y), offset = data, offset_for(data[1])
    model = SoftmaxRegressionCV(scoring=scoring).fit(X, y, offset=offset)
    assert_allclose(model.score(X, y, offset=offset), -log_loss(y, model.predict_proba(X, offset)))


def test_a_scoring_function_may_take_the_offset_among_its_keywords(data):
    (X, y), offset = data, offset_for(data[1])

    def accuracy(model, X, y, **extra):
        return (model.predict(X, extra["offset"]) == y).mean()

    search = SoftmaxRegressionCV(Cs=2, scoring=accuracy).fit(X, y, offset=offset)
    assert search.score(X, y, offset=offset) == (search.predict(X, offset) == y).mean()


@pytest.mark.parametrize(
    ("convert", "message"),
    [
        (np.isfinite, "booleans"),
        (sparse.csr_array, "must be dense"),
        (lambda offset: pd.DataFrame(offset)[[2, 0, 1]], "not in the sorted order"),
    ],
)
def test_offsets_that_would_be_misread_are_refused(data, convert, message):
    (X, y), offset = data, offset_for(data[1], masked_share=0)
    model = SoftmaxRegression(alpha=0).fit(X, y, offset=pd.DataFrame(offset))
    result, bad = summary(model, X, y, offset=offset), convert(offset)
    for call in (
        lambda: SoftmaxRegression().fit(X, y, offset=bad),
        lambda: model.predict(X, bad),
        lambda: summary(model, X, y, offset=bad),
        lambda: result.predict_interval(X, offset=bad),
    ):
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_masks_that_leave_no_rival_leave_nothing_to_fit(data, l1_ratio):
    X, y = data
    offset = np.where(np.eye(3)[y] > 0, 0, -np.inf)
    model = SoftmaxRegression(l1_ratio=l1_ratio, max_iter=50).fit(X, y, offset=offset)
    assert not model.coef_.any() and not model.intercept_.any()
    assert not regularization_path(X, y, offset=offset, Cs=3, l1_ratio=l1_ratio).coef.any()


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_class_without_a_rival_changes_nothing_for_the_others(data, alpha):
    X, y = data
    offset = np.where((np.arange(3) == 2) == (y == 2)[:, None], 0, -np.inf)
    model = SoftmaxRegression(alpha=alpha).fit(X, y, offset=offset)
    # Two rows of coefficients share the one row that two classes have, at half its penalty.
    pair = SoftmaxRegression(alpha=alpha / 2).fit(X[y < 2], y[y < 2])
    assert_allclose(model.coef_[1] - model.coef_[0], pair.coef_[0], atol=1e-6)
    if not alpha:
        with pytest.raises(ValueError, match="masks split the classes"):
            summary(model, X, y, offset=offset)


def test_the_searchs_warning_points_at_the_caller(data):
    with pytest.warns(ConvergenceWarning) as caught:
        SoftmaxRegressionCV(max_iter=1).fit(*data)
    assert {warning.filename for warning in caught} == {__file__}
