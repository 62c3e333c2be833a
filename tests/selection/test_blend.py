import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import entropy
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import log_loss
from sklearn.naive_bayes import ComplementNB, MultinomialNB
from sklearn.preprocessing import normalize

from multilogit import SoftmaxRegression, SoftmaxRegressionCV


def documents(n_rows, seed, n_classes=4):
    """Counts of 600 words of Zipfian frequency, in documents of very different lengths."""
    topics = np.random.default_rng(0).lognormal(0, 0.6, (n_classes, 600)) / np.arange(5, 605)
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_classes, size=n_rows)
    lengths = rng.lognormal(2.7, 0.6, (n_rows, 1))
    return sparse.csr_array(rng.poisson(normalize(topics, "l1")[labels] * lengths)), labels


X, y = documents(400, 1)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_blend_lowers_the_loss_and_stays_calibrated(n_classes):
    train, (features, labels) = documents(600, 1, n_classes), documents(4000, 2, n_classes)
    blended, ridge = (SoftmaxRegressionCV(blend=b).fit(*train) for b in (True, False))
    proba = blended.predict_proba(features)
    assert log_loss(labels, proba) < 0.98 * log_loss(labels, ridge.predict_proba(features))
    assert abs(proba.max(axis=1).mean() - blended.score(features, labels)) < 0.04
    assert_allclose(blended.to_sklearn().predict_proba(features), proba, atol=1e-12)


def test_a_clear_gain_is_taken_unasked():
    search = SoftmaxRegressionCV().fit(*documents(1500, 1))
    assert (search.blend_, search.standardize_) == (True, False)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_blended(seed):
    search = SoftmaxRegressionCV(tol=1e-4).fit(X, np.random.default_rng(seed).permutation(y))
    assert search.blend_weights_ == {"ridge": 1.0}


def test_coefficients_are_the_weighted_sum_of_scikit_learn_s_models():
    search = SoftmaxRegressionCV(blend=True).fit(X, y)
    used = X.sum(axis=0) > 0
    roots = normalize(X[:, used].sqrt())
    roots /= roots.data.mean()

    def bayes(alpha, kind=MultinomialNB):
        return kind(alpha=alpha).fit(roots, y).feature_log_prob_

    usage = normalize(MultinomialNB().fit(roots, y).feature_count_, "l1")
    views = {
        "ridge": SoftmaxRegression(C=search.C_).fit(X, y).coef_[:, used],
        "sharp_bayes": bayes(0.03),
        "smooth_bayes": bayes(1),
        "complement_bayes": bayes(1, ComplementNB),
        "idf_bayes": bayes(0.1) * TfidfTransformer().fit(roots).idf_,
        "entropy_bayes": bayes(0.1) * (1 - entropy(usage, base=4)),
    }
    expected = sum(search.blend_weights_[name] * view for name, view in views.items())
    expected = (expected - expected.mean(axis=0)) / search.temperature_
    assert_allclose(search.coef_[:, used], expected, atol=1e-6)
    assert not search.coef_[:, ~used].any()


def test_weights_are_repeats_at_any_scale_dense_or_sparse():
    features, labels = X[:120, :150], y[:120]
    counts = np.random.default_rng(0).integers(0, 4, 120)
    rows = np.arange(120).repeat(counts)[::-1]
    search = SoftmaxRegressionCV(blend=True, tol=1e-10, cv=3)
    expected = search.fit(features[rows], labels[rows]).predict_proba(features)
    found = search.fit(features.toarray() * 7.0, labels, counts * 1e3).predict_proba(features * 7.0)
    assert_allclose(found, expected, atol=5e-3)


@pytest.mark.parametrize(
    "parameters",
    [
        {"l1_ratio": 0.5},
        {"penalty_factor": np.r_[10, np.ones(599)]},
        {"bounds": (0, np.inf)},
        {"calibrate": False},
        {"standardize": True},
    ],
    ids=lambda parameters: next(iter(parameters)),
)
def test_what_the_user_asked_for_is_not_blended_away(parameters):
    assert not SoftmaxRegressionCV(Cs=[1], tol=1e-3, **parameters).fit(*documents(1500, 1)).blend_


def test_no_intercept_stays_none():
    assert not SoftmaxRegressionCV(blend=True, fit_intercept=False).fit(X, y).intercept_.any()


def test_class_weights_are_kept():
    features, labels = documents(4000, 2)
    search = SoftmaxRegressionCV(blend=True, class_weight={0: 6}).fit(X, y)
    weights = np.where(labels == 0, 6, 1)
    share = np.average(search.predict_proba(features)[:, 0], weights=weights)
    assert share == pytest.approx(np.average(labels == 0, weights=weights), abs=0.05)


def test_rare_and_absent_classes_stay_rare():
    labels = np.r_[4, 5, 5, y[3:]]
    search = SoftmaxRegressionCV(blend=True, classes=range(7))
    search.fit(X, labels, groups=np.arange(400) % 40)
    assert search.predict_proba(documents(2000, 2)[0])[:, 4:].mean(axis=0).max() < 0.015


def test_new_rows_lose_unknown_words_before_they_are_normalized():
    """Each training row has words of its own, which new rows can't have."""
    (counts, labels), (new, truth) = documents(800, 1), documents(4000, 2)
    used = counts.sum(axis=0) > 0
    train = normalize(sparse.hstack([counts[:, used], 8 * sparse.eye_array(800)], "csr"))
    test = normalize(sparse.hstack([new[:, used], sparse.csr_array((4000, 800))], "csr"))
    search = SoftmaxRegressionCV(blend=True).fit(train, labels)
    assert abs(search.predict_proba(test).max(axis=1).mean() - search.score(test, truth)) < 0.04
