import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline

from multilogit import SoftmaxRegression, SoftmaxRegressionCV
from multilogit.metrics import neg_log_loss_scorer

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (2 * X + rng.gumbel(size=(300, 3))).argmax(1)


@pytest.fixture(scope="module")
def model():
    return SoftmaxRegressionCV().fit(X, y)


def wide_problem(n_rows, seed):
    """Weak signal in many columns, whose true probabilities are known."""
    coef = np.random.default_rng(1).normal(size=(60, 4)) * 0.25
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_rows, 60))
    return features, (features @ coef + rng.gumbel(size=(n_rows, 4))).argmax(axis=1)


def test_confidence_matches_accuracy_on_new_rows():
    train, (features, labels) = wide_problem(500, 2), wide_problem(20_000, 3)
    ours = SoftmaxRegressionCV().fit(*train).predict_proba(features)
    peer = LogisticRegression().fit(*train).predict_proba(features)
    assert abs(ours.max(axis=1).mean() - (ours.argmax(axis=1) == labels).mean()) < 0.04
    assert log_loss(labels, ours) < 0.9 * log_loss(labels, peer)


def test_is_the_plain_model_over_the_temperature(model):
    plain = SoftmaxRegression(C=model.C_).fit(X, y)
    np.testing.assert_allclose(model.coef_ * model.temperature_, plain.coef_)
    np.testing.assert_allclose(model.intercept_ * model.temperature_, plain.intercept_)
    raw = SoftmaxRegressionCV(calibrate=False).fit(X, y)
    assert raw.temperature_ == 1
    np.testing.assert_allclose(raw.coef_, SoftmaxRegression(C=raw.C_).fit(X, y).coef_)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_temperature_is_that_of_the_held_out_logits(n_classes):
    labels, peer = y % n_classes, LogisticRegression(alpha=100, tol=1e-10)
    logits = cross_val_predict(peer, X, labels, method="decision_function")
    logits = np.c_[np.zeros(300), logits] if n_classes == 2 else logits
    best = minimize_scalar(
        lambda t: log_loss(labels, softmax(logits / t, axis=1)), bounds=(0.01, 9)
    )
    model = SoftmaxRegressionCV(Cs=[0.01], cv=StratifiedKFold(5)).fit(X, labels)
    assert model.temperature_ == pytest.approx(best.x, rel=0.02)
    assert -model.cv_results_["mean_test_score"][0] == pytest.approx(best.fun, rel=1e-3)


@pytest.mark.parametrize("scoring", [None, "accuracy"])
def test_scores_are_those_of_cross_val_score(scoring):
    Cs = [0.001, 0.1, 10]
    model = SoftmaxRegressionCV(Cs=Cs, scoring=scoring, calibrate=False, cv=StratifiedKFold(5))
    model.fit(X, y)
    results = pd.DataFrame(model.cv_results_)
    peers = [LogisticRegression(alpha=1 / C, tol=1e-10) for C in Cs]
    expected = np.array(
        [cross_val_score(peer, X, y, scoring=scoring or "neg_log_loss") for peer in peers]
    )
    np.testing.assert_allclose(results.filter(like="split"), expected, atol=1e-5)
    assert expected[Cs.index(model.C_)].mean() == pytest.approx(expected.mean(axis=1).max())


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("factor", [1e-12, 1e-3, 1e6])
def test_units_change_no_probability(factor, l1_ratio):
    features, labels = wide_problem(400, 2)
    expected = SoftmaxRegressionCV(l1_ratio=l1_ratio).fit(features, labels).predict_proba(features)
    scaled = SoftmaxRegressionCV(l1_ratio=l1_ratio).fit(features * factor, labels)
    np.testing.assert_allclose(scaled.predict_proba(features * factor), expected, atol=5e-3)


def test_path_reaches_small_columns_beside_a_huge_one(model):
    raw = np.c_[X * 1e-3, 1.7e9 + 1e6 * np.random.default_rng(1).normal(size=300)]
    fitted = SoftmaxRegressionCV().fit(raw, y)
    assert log_loss(y, fitted.predict_proba(raw)) < 1.02 * log_loss(y, model.predict_proba(X))


@pytest.mark.parametrize("labels", [y + 1, y - 1, pd.Series(y, index=np.arange(1, 301))])
def test_label_coding_is_irrelevant(model, labels):
    fitted = SoftmaxRegressionCV().fit(X, labels)
    np.testing.assert_allclose(fitted.predict_proba(X), model.predict_proba(X))


def test_rows_sorted_by_class():
    order = np.argsort(y)
    with pytest.warns(UserWarning, match="folds lack classes"):
        SoftmaxRegressionCV(cv=KFold(3)).fit(X[order], y[order])
    with pytest.raises(ValueError, match="folds lack classes"):
        SoftmaxRegressionCV(cv=KFold(3)).fit(X, np.arange(300) // 100)
    assert SoftmaxRegressionCV().fit(X[order], y[order]).score(X, y) == pytest.approx(
        0.74, abs=0.02
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_rare", [1, 2])
def test_classes_rarer_than_the_folds(n_rare, fit_intercept):
    labels = np.r_[[3] * n_rare, y[n_rare:]]
    model = SoftmaxRegressionCV(fit_intercept=fit_intercept).fit(X, labels)
    assert model.predict_proba(X).shape == (300, 4)
    assert model.score(X, labels) > 0.7


def test_folds_without_an_error_keep_a_finite_temperature():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(20, 64))

    def sample(each):
        labels = np.repeat(np.arange(20), each)
        rows = centres[labels] + 0.5 * rng.normal(size=(len(labels), 64))
        return rows / np.linalg.norm(rows, axis=1, keepdims=True), labels

    model, (features, labels) = SoftmaxRegressionCV().fit(*sample(8)), sample(50)
    assert model.score(features, labels) == 1
    assert 0.97 < model.predict_proba(features).max(axis=1).mean() < 0.9999


@pytest.mark.parametrize("shares", [[0.7, 0.2, 0.1], [1 / 3] * 3])
def test_noise_gives_the_class_frequencies(shares):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 600, p=shares)
    model = SoftmaxRegressionCV().fit(rng.normal(size=(600, 50)), labels)
    frequencies = np.bincount(labels) / 600
    loss = -(model.predict_log_proba(rng.normal(size=(500, 50))) @ frequencies).mean()
    # An untuned fit is more than 8% above the entropy.
    assert loss < 1.01 * -(frequencies @ np.log(frequencies))


@pytest.mark.parametrize("cv", [3, TimeSeriesSplit(4), ShuffleSplit(3, random_state=0)])
def test_other_splitters(cv):
    model = SoftmaxRegressionCV(cv=cv).fit(sparse.csc_array(X), y)
    assert log_loss(y, model.predict_proba(X)) == pytest.approx(0.633, abs=0.01)


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_groups_keep_copies_of_a_row_out_of_its_own_fold(cv):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(60), 5)
    features, labels = rng.normal(size=(60, 80))[groups], groups % 2
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(SoftmaxRegressionCV(cv=cv).set_fit_request(groups=True))
        pipeline.fit(features, labels, groups=groups)
    assert pipeline.predict_proba(rng.normal(size=(200, 80))).max(axis=1).mean() < 0.7


def test_weights_are_repeated_rows():
    counts = np.random.default_rng(0).integers(0, 4, 300)
    source = np.repeat(np.arange(300), counts)
    splits = list(StratifiedKFold(3).split(X, y))
    repeated_splits = [
        [np.flatnonzero(np.isin(source, part)) for part in split] for split in splits
    ]
    weighted = SoftmaxRegressionCV(cv=splits).fit(X, y, counts)
    repeated = SoftmaxRegressionCV(cv=repeated_splits).fit(X[source], y[source])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)


def test_n_jobs_changes_nothing(model):
    np.testing.assert_array_equal(SoftmaxRegressionCV(n_jobs=1).fit(X, y).coef_, model.coef_)


def test_declared_class_stays_improbable_at_any_temperature():
    model = SoftmaxRegressionCV(Cs=[1e4], classes=[0, 1, 2, 9, 3]).fit(*wide_problem(150, 2))
    assert model.temperature_ > 3
    assert model.predict_proba(wide_problem(100, 3)[0])[:, -1].max() < 1 / 150


def test_lasso_search_zeroes_noise_and_spares_the_unpenalized():
    noisy = np.c_[X, np.random.default_rng(1).normal(size=(300, 40))]
    factor = np.r_[np.ones(42), 0]
    model = SoftmaxRegressionCV(l1_ratio=1, penalty_factor=factor).fit(noisy, y)
    assert model.coef_[:, [0, 1, 2, -1]].any(axis=0).all()
    assert np.mean(model.coef_[:, 3:-1] == 0) > 0.6


def test_verbose_shows_one_bar(capsys):
    SoftmaxRegressionCV(verbose=True).fit(X, y)
    shown = capsys.readouterr().err
    assert shown.count("\n") == 1
    assert "100%" in shown


@pytest.mark.parametrize(
    "parameters", [{"Cs": []}, {"Cs": [1, -1]}, {"n_jobs": 0}, {"cv": 1}, {"scoring": "best"}]
)
def test_bad_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        SoftmaxRegressionCV(**parameters).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"scoring": ["accuracy"]}, "one scorer"),
        ({"cv": []}, "holds out no rows"),
    ],
    ids=str,
)
def test_unusable_scorers_and_splits_name_the_cause(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        SoftmaxRegressionCV(**parameters).fit(X, np.r_[3, 3, y[2:]])


def test_our_scorer_is_the_default_scoring():
    model = SoftmaxRegressionCV(scoring=neg_log_loss_scorer).fit(X, y)
    assert (model.coef_ == SoftmaxRegressionCV().fit(X, y).coef_).all()
