import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import binomtest
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from multilogit import SoftmaxRegressionCV, adjust_priors, log_softmax, softmax
from multilogit._data.targets import Targets
from multilogit._estimators.decisions import Decisions


class Given(Decisions, BaseEstimator):
    """A model whose features are its logits."""

    def fit(self, logits, y, weights=None, size=None, refit=None):
        self.classes_ = np.arange(logits.shape[1])
        self._keep_held_out(logits, Targets(y, weights), size or len(y), refit)
        return self

    def predict_log_proba(self, logits, offset=None):
        return log_softmax(logits)


def draw(rng, n_rows, n_classes=4, spread=3):
    logits = spread * rng.normal(size=(n_rows, n_classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def true_coverage(model, logits, coverage):
    return (softmax(logits) * model.predict_set(logits, coverage)).sum(axis=1).mean()


def true_accuracy(model, logits, accuracy):
    """Of the rows that the threshold answers, or NaN if it is refused."""
    confidence = softmax(logits).max(axis=1)
    try:
        return confidence[confidence > model.confidence_threshold(accuracy)].mean()
    except ValueError:
        return np.nan


@pytest.mark.parametrize("n_classes", [2, 7])
def test_sets_and_thresholds_hold_on_new_rows(n_classes):
    rng = np.random.default_rng(0)
    model = Given().fit(*draw(rng, 20_000, n_classes))
    logits, _ = draw(rng, 50_000, n_classes)
    for coverage in (0.5, 0.9, 0.99):
        assert abs(true_coverage(model, logits, coverage) - coverage) < 0.01
    # 4,000 answers have a standard error of 0.0035: 2.5 of them are allowed for, and 3 are luck.
    assert 0.95 <= true_accuracy(model, logits, 0.95) < 0.97


def test_sets_from_few_rows_cover_on_average():
    rng = np.random.default_rng(0)
    logits, _ = draw(rng, 2000)
    models = [Given().fit(*draw(rng, 25)) for _ in range(150)]
    assert 0.9 <= np.mean([true_coverage(model, logits, 0.9) for model in models]) < 0.94
    logits[:, 0] = -np.inf
    assert_array_equal(models[0].predict_set(logits, 0.99), np.isfinite(logits))


def test_a_lucky_threshold_is_rarely_picked():
    """No threshold has the accuracy asked for, but every one nearly does."""
    rng = np.random.default_rng(0)
    n_granted = 0
    for _ in range(200):
        logits = np.c_[np.zeros(1000), 1 + rng.random(1000)]
        model = Given().fit(logits, (rng.random(1000) < 0.899).astype(int))
        n_granted += not np.isnan(true_accuracy(model, logits, 0.9))
    assert n_granted <= 10


def test_a_refusal_says_what_the_rows_support():
    model = Given().fit(np.tile([0.0, 3.0], (50, 1)), (np.arange(50) > 1).astype(int))
    most = binomtest(48, 50, alternative="greater").proportion_ci(0.95).low
    assert model.confidence_threshold(most - 1e-6) < softmax([0, 3])[1]
    with pytest.raises(ValueError, match=f"can't support.* {np.floor(most * 1e4) / 1e4}"):
        model.confidence_threshold(most + 1e-6)


def test_tied_rows_cross_a_cut_together():
    rng = np.random.default_rng(0)
    cells = np.c_[np.zeros(3), [0.5, 1.5, 4.0]]
    refit = cells[np.arange(30_000) % 3]
    y = (refit + rng.gumbel(size=refit.shape)).argmax(axis=1)
    by_fold = refit * np.repeat([0.96, 0.98, 1.0, 1.02, 1.04], 6000)[:, None]
    model = Given().fit(by_fold, y, refit=refit)
    for level in np.arange(0.6, 0.97, 0.01):
        assert true_coverage(model, cells, level) > level - 0.005
        assert true_accuracy(model, cells, level) >= level


def test_whole_weights_are_repeated_rows_at_any_scale():
    rng = np.random.default_rng(0)
    logits, y = draw(rng, 600)
    counts = rng.integers(0, 4, 600)
    repeated = Given().fit(logits.repeat(counts, axis=0), y.repeat(counts))
    for scale in (1, 0.001, 1e200):
        weighted = Given().fit(logits, y, counts * scale, size=counts.sum())
        assert weighted.confidence_threshold(0.9) == repeated.confidence_threshold(0.9)
        for coverage in (0.8, 0.95):
            assert_array_equal(*(m.predict_set(logits, coverage) for m in (weighted, repeated)))


def test_a_few_heavy_rows_are_little_evidence():
    rng = np.random.default_rng(0)
    logits, y = np.tile([0.0, 3.0], (2000, 1)), np.ones(2000, int)
    assert Given().fit(logits, y).confidence_threshold(0.99) < 1
    with pytest.raises(ValueError, match="can't support"):
        Given().fit(logits, y, rng.lognormal(0, 3, 2000)).confidence_threshold(0.99)


@pytest.mark.parametrize("tally", [1, 5])
def test_class_weights_are_not_more_rows(tally):
    y = (np.arange(2000) < 20).astype(int)
    counts = 1 + np.arange(2000) % tally
    logits = 3 * np.eye(2)[y]
    assert Given().fit(logits, y, counts, size=counts.sum()).confidence_threshold(0.99) < 1
    balanced = Given().fit(logits, y, counts * np.where(y, 99, 1), size=counts.sum())
    with pytest.raises(ValueError, match="can't support"):
        balanced.confidence_threshold(0.99)


@pytest.mark.parametrize("value", [0, 1, 95, np.nan, "0.9", None])
def test_a_request_must_be_a_share(value):
    logits, y = draw(np.random.default_rng(0), 50)
    model = Given().fit(logits, y)
    with pytest.raises(ValueError, match="coverage must be"):
        model.predict_set(logits, value)
    with pytest.raises(ValueError, match="accuracy must be"):
        model.confidence_threshold(value)


def test_an_unfitted_model_says_so():
    with pytest.raises(NotFittedError):
        Given().confidence_threshold()


@pytest.mark.parametrize("seed", range(4))
def test_the_search_covers_a_table_of_categories(seed):
    rng = np.random.default_rng(seed)
    cells, cell = np.eye(4), rng.integers(0, 4, 4000)
    truth = softmax(2 * rng.normal(size=(4, 3)))
    y = (np.log(truth[cell]) + rng.gumbel(size=(4000, 3))).argmax(axis=1)
    model = SoftmaxRegressionCV().fit(cells[cell], y)
    for coverage in np.arange(0.6, 0.98, 0.02):
        assert (truth * model.predict_set(cells, coverage)).sum(axis=1).mean() > coverage - 0.02


@pytest.mark.parametrize("class_weight", [None, {0: 1, 1: 5, 2: 0.3}])
def test_the_search_covers_its_weighted_population_with_masks_and_an_absent_class(class_weight):
    rng = np.random.default_rng(0)
    X, offset = rng.normal(size=(23_000, 3)), np.zeros((23_000, 4))
    offset[::3, 0] = -np.inf
    truth = softmax(2 * X + offset[:, :3])
    y = (2 * X + offset[:, :3] + rng.gumbel(size=X.shape)).argmax(axis=1)
    model = SoftmaxRegressionCV(classes=[0, 1, 2, 3], class_weight=class_weight)
    model.fit(X[:3000], y[:3000], offset=offset[:3000])
    sets = model.predict_set(X, 0.9, offset=offset)
    truth *= list(class_weight.values()) if class_weight else 1
    assert abs((truth * sets[:, :3]).sum() / truth.sum() - 0.9) < 0.02
    assert not sets[::3, 0].any()
    assert not sets[:, 3].any()
    with pytest.raises(ValueError, match="offset"):
        model.predict_set(X)


def test_the_model_keeps_no_rows():
    rng = np.random.default_rng(0)
    small, large = (SoftmaxRegressionCV(Cs=[1]).fit(*draw(rng, n)) for n in (100, 5000))
    assert abs(len(pickle.dumps(small)) - len(pickle.dumps(large))) < 100


def test_new_class_shares_refuse_the_old_quantiles_until_a_refit():
    X, y = draw(np.random.default_rng(0), 300)
    model = SoftmaxRegressionCV().fit(X, y)
    adjusted = pickle.loads(pickle.dumps(adjust_priors(model, priors=[4, 3, 2, 1])))
    with pytest.raises(ValueError, match=r"predict_set .* adjust_priors"):
        adjusted.predict_set(X)
    with pytest.raises(ValueError, match="adjust_priors"):
        adjusted.confidence_threshold(0.8)
    assert_array_equal(adjusted.fit(X, y).predict_set(X), model.predict_set(X))


def test_a_model_saved_in_format_1_asks_for_a_refit():
    saved = pickle.loads((Path(__file__).parent.parent / "saved/format_1.pickle").read_bytes())
    model, X = saved["cv"]["model"], np.ones((1, 4))
    for call in model.predict_set, model.confidence_threshold, lambda X: adjust_priors(model, X):
        with pytest.raises(ValueError, match="Refit"):
            call(X)
