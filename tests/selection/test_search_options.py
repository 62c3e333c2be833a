"""Standardizing, class weights, and what the search shares with glmnet."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.callback import FitCallback
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    KFold,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from multilogit import SoftmaxRegression, SoftmaxRegressionCV
from multilogit.metrics import neg_log_loss_scorer

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (2 * X + rng.gumbel(size=(300, 3))).argmax(1)
NOISY = np.c_[X, np.random.default_rng(1).normal(size=(300, 12))]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_raw_tables_are_standardized(form):
    features, labels = load_wine(return_X_y=True)
    search = SoftmaxRegressionCV().fit(form(features), labels)
    pipeline = make_pipeline(StandardScaler(), SoftmaxRegressionCV()).fit(features, labels)
    assert search.standardize_ is True
    assert_allclose(search.predict_proba(features), pipeline.predict_proba(features), atol=1e-4)


def test_noise_of_small_scale_is_not_magnified():
    features = np.c_[X, 0.01 * np.random.default_rng(1).normal(size=(300, 40))]
    assert SoftmaxRegressionCV().fit(features, y).standardize_ is False


def test_standardizing_spares_unused_columns():
    wide = sparse.hstack([sparse.csr_array(X * [1, 10, 100]), sparse.csr_array((300, 2**20))])
    narrow = SoftmaxRegressionCV(standardize=True).fit(X, y)
    search = SoftmaxRegressionCV(standardize=True, Cs=[narrow.C_]).fit(wide, y)
    assert_allclose(search.predict_proba(wide), narrow.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5.0}])
def test_class_weights_are_those_of_the_peer(class_weight):
    labels = np.where(np.arange(300) % 2, y, 1)
    shared = {"alphas": [100, 10, 1], "cv": KFold(3), "class_weight": class_weight}
    search = SoftmaxRegressionCV(calibrate=False, **shared).fit(X, labels)
    peer = LogisticRegressionCV(scoring="neg_log_loss", tol=1e-10, **shared).fit(X, labels)
    folds = [search.cv_results_[f"split{fold}_test_score"] for fold in range(3)]
    assert_allclose(folds, peer.scores_[:, 0], rtol=1e-4)
    assert_allclose(search.coef_, peer.coef_, atol=1e-4)


def test_a_class_of_no_weight_is_left_out():
    search = SoftmaxRegressionCV(class_weight={1: 0}).fit(X, y)
    expected = SoftmaxRegressionCV().fit(X[y != 1], y[y != 1])
    assert_allclose(search.predict_proba(X)[:, [0, 2]], expected.predict_proba(X), atol=5e-3)


def test_a_list_of_ratios_keeps_the_best():
    search = SoftmaxRegressionCV(l1_ratio=[0, 1]).fit(NOISY, y)
    assert search.l1_ratio_ == 1
    assert_allclose(search.coef_, SoftmaxRegressionCV(l1_ratio=1).fit(NOISY, y).coef_)
    results = pd.DataFrame(search.cv_results_)
    assert (results.query("l1_ratio == 0")["n_features"] == 15).all()
    assert results.query("l1_ratio == 1")["n_features"].min() < 15


@pytest.mark.parametrize(("l1_ratio", "calibrate"), [(0, False), ([0.1, 1], True)])
def test_one_standard_error_rule(l1_ratio, calibrate):
    search = SoftmaxRegressionCV(l1_ratio=l1_ratio, calibrate=calibrate, rule="1se", tol=1e-4)
    results = pd.DataFrame(search.fit(NOISY, y).cv_results_)
    best = results.loc[results["mean_test_score"].idxmax()]
    path = results[results["l1_ratio"] == best["l1_ratio"]]
    is_close = path["mean_test_score"] >= best["mean_test_score"] - best["std_test_score"] / 5**0.5
    assert search.l1_ratio_ == best["l1_ratio"]
    assert path["C"].min() < search.C_ == path["C"][is_close].min() < best["C"]
    assert_allclose(np.diff(np.log10(path["C"])), 1 / 8)


def test_grouped_features_leave_together():
    search = SoftmaxRegressionCV(l1_ratio=1, grouped=True, rule="1se", tol=1e-4)
    used = search.fit(NOISY, y).coef_ != 0
    assert (used.all(axis=0) == used.any(axis=0)).all()
    assert used[:, :3].all()
    assert not used.all()


def test_bounds_hold_for_the_final_coefficients():
    features = NOISY - NOISY.min()
    monotone = SoftmaxRegressionCV(bounds=(0, np.inf)).fit(features, y == 0)
    assert monotone.coef_.min() == 0 < monotone.coef_.max()
    labels = np.r_[3, y[1:]]  # one fold lacks this class
    boxed = SoftmaxRegressionCV(bounds=(-0.1, 0.3), calibrate=False).fit(features, labels)
    assert (boxed.coef_.min(), boxed.coef_.max()) == (-0.1, 0.3)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_temperature_never_divides_the_offset(n_classes):
    rng = np.random.default_rng(0)
    features, offset = rng.normal(size=(2, 4000, n_classes)) * 2
    offset[::5, 0] = -np.inf
    labels = (features + offset + rng.gumbel(size=offset.shape)).argmax(axis=1)
    train, test = np.arange(1800), np.arange(1800, 4000)
    search = SoftmaxRegressionCV(Cs=[1e-3], cv=[(train, test)], fit_intercept=False)
    search.fit(features, labels, offset=offset)
    plain = SoftmaxRegression(C=1e-3, fit_intercept=False)
    plain.fit(features[train], labels[train], offset=offset[train])
    logits = plain.predict_log_proba(features[test], 0)
    best = minimize_scalar(
        lambda t: log_loss(labels[test], softmax(logits / t + offset[test], axis=1)),
        bounds=(0.01, 9),
    )
    assert search.temperature_ == pytest.approx(best.x, rel=0.02)
    assert best.x < 0.6
    proba = search.predict_proba(features, offset)
    assert (proba[::5, 0] == 0).all()
    is_covered = search.predict_set(features, 0.9, offset=offset)[np.arange(4000), labels]
    assert is_covered.mean() == pytest.approx(0.9, abs=0.02)
    with pytest.raises(ValueError, match="offset"):
        search.predict(features)


def test_a_scorer_of_your_own_gets_the_offset():
    offset = np.random.default_rng(1).normal(size=(300, 3))

    def scoring(model, X, y, offset):
        return -log_loss(y, model.predict_proba(X, offset))

    own, usual = (
        SoftmaxRegressionCV(Cs=[0.1, 1], scoring=each).fit(X, y, offset=offset)
        for each in (scoring, neg_log_loss_scorer)
    )
    assert_allclose(own.cv_results_["split0_test_score"], usual.cv_results_["split0_test_score"])
    assert own.score(X, y, offset=offset) == scoring(own, X, y, offset)
    assert usual.score(X, y, offset=offset) == pytest.approx(scoring(usual, X, y, offset))
    with pytest.raises(ValueError, match="neg_log_loss_scorer"):
        SoftmaxRegressionCV(scoring="accuracy").fit(X, y, offset=offset)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"rule": "1se"}, "calibrated ridge"),
        ({"rule": "1se", "l1_ratio": [0, 1]}, "calibrated ridge"),
        ({"bounds": (0, 1)}, "calibrate=False"),
        ({"blend": True}, "never negative"),
        ({"blend": True, "l1_ratio": 1}, "l1_ratio=0"),
        ({"alphas": [1], "Cs": [1]}, "not both"),
    ],
    ids=str,
)
def test_refusals_name_the_cause(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        SoftmaxRegressionCV(**parameters).fit(X, y)


class StopAtSecondCandidate(FitCallback):
    def setup(self, estimator, context):
        self.n_ended = 0

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        self.n_ended += 1
        return self.n_ended >= 2


@pytest.mark.parametrize("parameters", [{}, {"rule": "1se", "l1_ratio": [0.5, 1]}], ids=str)
def test_a_callback_can_end_the_search(parameters):
    search = SoftmaxRegressionCV(**parameters).set_callbacks(StopAtSecondCandidate()).fit(X, y)
    assert len(search.cv_results_["C"]) == 2
    assert search.score(X, y) > 0.7
