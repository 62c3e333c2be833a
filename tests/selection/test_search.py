import multiprocessing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, brier_score_loss, f1_score, log_loss, make_scorer
from sklearn.model_selection import (
    StratifiedKFold,
    cross_val_score,
)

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


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_walk_does_as_well_as_a_wide_grid(seed, l1_ratio):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(400, 40 if l1_ratio == 0 else 10))
    labels = (0.3 * features[:, :3] + rng.gumbel(size=(400, 3))).argmax(axis=1)
    found, grid = (
        SoftmaxRegressionCV(Cs=Cs, l1_ratio=l1_ratio, calibrate=False, tol=1e-4)
        .fit(features, labels)
        .cv_results_["mean_test_score"]
        .max()
        for Cs in (None, np.logspace(-4, 1, 11))
    )
    assert found > 1.005 * grid


def test_alphas_are_the_inverse_of_Cs():
    by_alpha = SoftmaxRegressionCV(alphas=[0, 4, 1e6]).fit(X, y)
    by_C = SoftmaxRegressionCV(Cs=[np.inf, 0.25, 1e-6]).fit(X, y)
    assert_allclose(by_alpha.coef_, by_C.coef_)
    assert_allclose(by_alpha.cv_results_["alpha"], [1e6, 4, 0])
    assert by_alpha.alpha_ == 1 / by_alpha.C_


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("scoring", ["neg_brier_score", "roc_auc_ovr"])
def test_scorers_that_need_every_class(scoring, n_classes):
    labels = np.r_[n_classes - 1, n_classes - 1, y[2:] % (n_classes - 1)]
    scores = SoftmaxRegressionCV(scoring=scoring).fit(X, labels).cv_results_["mean_test_score"]
    assert np.isfinite(scores).all()


def test_stand_ins_leave_a_score_as_it_is():
    labels, test = np.r_[3, 3, y[2:]], np.arange(200, 300)
    search = SoftmaxRegressionCV(
        Cs=[1], cv=[(np.arange(200), test)], scoring="neg_brier_score", calibrate=False
    )
    peer = LogisticRegression(tol=1e-10).fit(X[:200], labels[:200])
    expected = brier_score_loss(labels[test], peer.predict_proba(X[test]), labels=range(4))
    assert_allclose(search.fit(X, labels).cv_results_["mean_test_score"], -expected, rtol=1e-4)


@pytest.mark.parametrize(
    "scoring",
    [
        lambda model, X, y: accuracy_score(y, model.predict(X)),
        make_scorer(lambda truth, predicted: np.mean(truth == predicted)),
    ],
)
def test_scorer_that_takes_no_weights_says_so_once(scoring):
    with pytest.warns(UserWarning, match="sample_weight") as caught:
        SoftmaxRegressionCV(scoring=scoring).fit(X, y, 1 + y)
    assert len(caught) == 1


def test_score_follows_scoring(model):
    search = SoftmaxRegressionCV(scoring="f1_macro").fit(X, y)
    expected = f1_score(y, search.predict(X), average="macro", sample_weight=1 + y)
    assert search.score(X, y, 1 + y) == expected
    assert model.score(X, y) == accuracy_score(y, model.predict(X))


def test_quiet_in_a_daemon_process(monkeypatch, model):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    assert SoftmaxRegressionCV().fit(X, y).C_ == model.C_
