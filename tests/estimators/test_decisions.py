import numpy as np
from sklearn.base import BaseEstimator

from multilogit import log_softmax
from multilogit._data.targets import Targets
from multilogit._estimators.decisions import Decisions


class Given(Decisions, BaseEstimator):
    """A model whose features are its logits."""

    def fit(self, logits, y, weights=None, size=None, refit=None):
        self.classes_ = np.arange(logits.shape[1])
        self._keep_held_out(logits, Targets(y, weights), size or len(y), refit)
        return self

    def predict_log_proba(self, logits):
        return log_softmax(logits)


def draw(rng, n_rows, n_classes=4, spread=3):
    logits = spread * rng.normal(size=(n_rows, n_classes))
    return logits, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def test_sets_and_thresholds_hold_on_new_rows():
    rng = np.random.default_rng(0)
    model = Given().fit(*draw(rng, 20_000))
    logits, y = draw(rng, 50_000)
    for coverage in (0.5, 0.9, 0.99):
        assert (
            abs(model.predict_set(logits, coverage)[np.arange(len(y)), y].mean() - coverage) < 0.01
        )
    answered = np.exp(log_softmax(logits).max(axis=1)) > model.confidence_threshold(0.95)
    assert 0.95 <= (logits.argmax(axis=1) == y)[answered].mean() < 0.965
