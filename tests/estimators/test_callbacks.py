"""scikit-learn's callbacks see each iteration, and can stop the fit."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_callback_support

from multilogit import SoftmaxRegression
from multilogit.metrics import neg_log_loss_scorer


class Stopper(FitCallback):
    def __init__(self, last=np.inf):
        self.last, self.models, self.n_teardowns = last, [], 0

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        if context.parent is not None and fitted_estimator is not None:
            self.models.append(fitted_estimator)
        return len(self.models) >= self.last

    def teardown(self, estimator, context):
        self.n_teardowns += 1


@pytest.mark.parametrize("max_iter", [10_000, 10**9])
def test_scikit_learn_s_own_check(max_iter):
    check_callback_support("SoftmaxRegression", SoftmaxRegression(max_iter=max_iter))


@pytest.mark.parametrize("shape", [(200, 5, 3), (30_000, 8, 2), (30, 100, 4)], ids=str)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_monitor_follows_the_fit_and_changes_nothing(make_data, shape, l1_ratio):
    X, y = make_data(*shape)
    X, y = pd.DataFrame(X + 50).add_prefix("x"), np.array(list("abcd"))[y]
    weights = np.random.default_rng(1).exponential(size=len(y))
    monitor = ScoringMonitor(scoring_train="neg_log_loss")
    model = SoftmaxRegression(l1_ratio=l1_ratio).set_callbacks(monitor).fit(X, y, weights)
    assert_array_equal(model.coef_, SoftmaxRegression(l1_ratio=l1_ratio).fit(X, y, weights).coef_)
    whole, *steps = (row["neg_log_loss"] for row in monitor.get_logs().train_scores)
    assert whole == pytest.approx(-log_loss(y, model.predict_proba(X), sample_weight=weights))
    assert len(steps) == model.n_iter_[0]
    assert steps[0] < steps[-1] == pytest.approx(whole, rel=1e-3)


def test_validation_rows_get_their_own_weights_and_offsets(data):
    X, y = data
    rng = np.random.default_rng(1)
    weights, offset = rng.exponential(size=200), rng.normal(size=(200, 3))
    train = X[:100], y[:100], weights[:100], offset[:100]
    val = X[100:], y[100:], weights[100:], offset[100:]
    params = dict(zip(["X_val", "y_val", "sample_weight_val", "offset_val"], val, strict=True))
    with sklearn.config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(
            scoring_train=neg_log_loss_scorer,
            scoring_val=neg_log_loss_scorer.set_score_request(offset="offset_val"),
        )
        model = SoftmaxRegression().set_callbacks(monitor).fit(*train, **params)
    log = monitor.get_logs()
    assert log.train_scores[0]["score"] == neg_log_loss_scorer(model, *train)
    assert log.val_scores[0]["score"] == neg_log_loss_scorer(model, *val)
    assert len(log.val_scores) > 2


def test_a_callback_stops_the_fit_without_a_warning(data):
    stopper = Stopper(last=2)
    model = SoftmaxRegression(classes=range(5)).set_callbacks(stopper).fit(*data)
    assert model.n_iter_[0] == len(stopper.models) == 2
    assert model.suboptimality_ > model.tol
    assert model.coef_ == pytest.approx(stopper.models[-1].coef_)


def test_a_failed_fit_tears_down_and_leaves_no_trace(data):
    stopper = Stopper()
    model = SoftmaxRegression().set_callbacks(stopper)
    before = vars(model).copy()
    with pytest.raises(ValueError, match="NaN"):
        model.fit(data[0] * np.nan, data[1])
    assert stopper.n_teardowns == 1
    assert vars(model) == before


def test_extra_keywords_are_never_dropped(data):
    with pytest.raises(TypeError, match="sample_weights"):
        SoftmaxRegression().fit(*data, sample_weights=1)
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(TypeError, match="X_"):
        SoftmaxRegression().set_callbacks(Stopper()).fit(*data, X_val=data[0])


def test_progress_bar_reaches_us_through_a_search(data, capsys):
    pytest.importorskip("rich")
    pipeline = make_pipeline(StandardScaler(), SoftmaxRegression())
    search = GridSearchCV(pipeline, {"softmaxregression__C": [1]}, cv=2)
    for model in SoftmaxRegression(), search:
        model.set_callbacks(ProgressBar(max_propagation_depth=None)).fit(*data)
        lines = capsys.readouterr().out.splitlines()
        assert lines and all("100%" in line for line in lines)
    assert len(lines) > 6
