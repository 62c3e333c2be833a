import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale

from multilogit import SoftmaxRegressionCV
from multilogit._data.table import LocalTable
from multilogit._selection.observations import Observations

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
y = (2 * X + rng.gumbel(size=(300, 3))).argmax(1)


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
        pipeline = make_pipeline(SoftmaxRegressionCV(cv=cv))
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


def one_hot(n_rows, *levels):
    rng = np.random.default_rng(n_rows)
    return np.hstack([np.eye(n)[rng.integers(n, size=n_rows)] for n in levels])


def labels_of(features):
    features, rng = sparse.csr_array(features).toarray(), np.random.default_rng(1)
    logits = scale(features) @ rng.normal(size=(features.shape[1], 3)) / features.shape[1] ** 0.5
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def count(features, labels, weights=None):
    table = LocalTable.checked(features, labels, weights)
    return Observations.of(table, table.moments()).sizes.sum()


CATEGORIES = {
    "two columns": one_hot(2000, 4, 6),
    "one column, scaled": scale(one_hot(1000, 40)),
    "redundant columns": np.tile(one_hot(2000, 4, 6), 2),
    "sites": rng.normal(size=(10, 20))[rng.integers(10, size=2000)],
    "ages": rng.integers(18, 80, size=(1000, 1)).astype(float),
    "sparse": sparse.csr_array(one_hot(9000, 3, 4, 5, 10)),
}
DISTINCT = {
    "measurements": rng.normal(size=(200, 2)),
    "one measurement": rng.normal(size=(200, 1)),
    "binary": rng.integers(2, size=(200, 30)),
    "one-hot": one_hot(200, *[5] * 10),
    "counts": sparse.csr_array(rng.poisson(0.05, size=(200, 300))),
}


@pytest.mark.parametrize("name", CATEGORIES)
def test_equal_rows_of_categories_are_separate_observations(name):
    features = CATEGORIES[name]
    labels = labels_of(features)
    n_rows, thrice = len(labels), np.arange(len(labels)).repeat(3)
    assert count(features, labels) == n_rows
    assert count(features[thrice], labels[thrice]) == n_rows
    assert count(features, labels, np.random.default_rng(0).integers(500, 5000, n_rows)) == n_rows


@pytest.mark.parametrize("name", DISTINCT)
def test_copies_are_one_observation(name):
    features, rng = DISTINCT[name], np.random.default_rng(0)
    labels = labels_of(features)
    resampled = rng.integers(200, size=1000)
    oversampled = np.r_[:200, rng.choice(np.flatnonzero(labels == 0)[:20], 300)]
    for rows in resampled, oversampled:
        assert count(features[rows], labels[rows]) == len(set(rows))
    assert count(features, labels, rng.integers(500, 5000, 200)) == 200


@pytest.mark.parametrize("levels", [(500, 4), (1000,), (300,), (80, 4)], ids=str)
@pytest.mark.parametrize("repeats", ["resampled", "weighted", "one class"])
def test_copies_are_found_among_rows_that_are_equal_by_chance(levels, repeats):
    features, rng = sparse.csr_array(one_hot(1000, *levels)), np.random.default_rng(0)
    labels = labels_of(features)
    weights = {
        "resampled": rng.poisson(4, 1000),
        "weighted": rng.integers(1, 8, 1000),
        "one class": np.where(labels == 0, (rng.random(1000) < 0.2) * rng.integers(5, 12, 1000), 1),
    }[repeats]
    found, rows = count(features, labels, weights), rng.permutation(np.arange(1000).repeat(weights))
    assert found == pytest.approx(np.count_nonzero(weights), rel=0.3)
    assert count(features[rows], labels[rows]) == found


@pytest.mark.parametrize("noise", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("skew", [0, 1])
def test_products_that_tell_their_class_are_not_copies(skew, noise):
    rng, popularity = np.random.default_rng(0), np.arange(1.0, 301) ** -skew
    products = rng.choice(300, 3000, p=popularity / popularity.sum())
    labels = np.where(rng.random(3000) < noise, rng.integers(3, size=3000), products % 3)
    assert count(sparse.eye_array(300, format="csr")[products], labels) == 3000


def test_rare_rows_may_be_purer_in_a_table_of_few_columns():
    rng = np.random.default_rng(0)
    features = rng.random((10_000, 8)) < 0.25
    labels = (2 * features.sum(axis=1) + rng.logistic(size=10_000) > 4).astype(int)
    assert count(features, labels) == 10_000


@pytest.mark.parametrize("n_rows", [1000, 50], ids=["resampled", "survey"])
def test_repeats_of_many_levels_leave_noise_at_chance(n_rows):
    rng = np.random.default_rng(0)
    features = sparse.csr_array(one_hot(n_rows + 1000, 200, 4))
    labels = rng.integers(3, size=n_rows)
    weights = rng.poisson(4, n_rows) if n_rows > 50 else rng.integers(500, 3000, n_rows)
    search = SoftmaxRegressionCV().fit(features[:n_rows], labels, weights)
    assert search.predict_proba(features[n_rows:]).max(axis=1).mean() < 0.45


def test_a_survey_of_a_few_of_the_levels_counts_each_row_once():
    weights = np.random.default_rng(0).integers(500, 3000, 20)
    assert count(np.eye(200)[:20], np.arange(20) % 3, weights) == 20


@pytest.mark.parametrize(
    ("n_products", "strays"), [(60, []), (60, [40, 7]), (15, [1, 2])], ids=["pure", "mixed", "grid"]
)
def test_a_tally_of_products_that_tell_their_class_counts_its_rows(n_products, strays):
    cells = np.r_[:60, : len(strays)]
    features = np.c_[np.eye(n_products)[cells % n_products], np.eye(4)[cells % 4]]
    labels = np.r_[:60, 1 : len(strays) + 1] % 3
    tallies = np.r_[np.random.default_rng(0).integers(100, 300, 60), strays]
    rows = np.arange(len(cells)).repeat(tallies.astype(int))
    assert count(features, labels, tallies) == count(features[rows], labels[rows]) > 10 * len(cells)


def test_soft_labels_are_one_observation():
    shares = np.random.default_rng(0).dirichlet([1, 1, 1], 300).ravel()
    assert count(X.repeat(3, axis=0), np.tile([0, 1, 2], 300), shares) == pytest.approx(300)


def test_a_tally_counts_its_rows():
    features = CATEGORIES["two columns"]
    cells, tallies = np.unique(np.c_[features, labels_of(features)], axis=0, return_counts=True)
    assert count(cells[:, :-1], cells[:, -1], tallies / 2000) == 2000


@pytest.mark.parametrize("groups", [None, np.arange(300) % 17])
@pytest.mark.parametrize("features", [X, one_hot(300, 3, 4)], ids=["measured", "categories"])
def test_only_the_weighted_set_of_rows_matters(features, groups):
    counts = np.random.default_rng(0).integers(0, 4, 300)
    rows = np.repeat(np.arange(300), counts)
    rows = rows[features[rows, 0].argsort()]
    search = SoftmaxRegressionCV(tol=1e-11)
    expected = search.fit(features, y, counts, groups).predict_proba(features)
    search.fit(sparse.csr_array(features), y, counts * 0.37, groups)
    assert_allclose(search.predict_proba(features), expected, atol=1e-5)
    search.set_params(cv=5).fit(
        features[rows], y[rows], groups=None if groups is None else groups[rows]
    )
    assert_allclose(search.predict_proba(features), expected, atol=1e-5)


def test_oversampling_does_not_inflate_confidence():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(2200, 100))
    labels = (1.5 * features[:, :3] + rng.gumbel(size=(2200, 3))).argmax(axis=1)
    rows = rng.integers(200, size=1000)
    proba = SoftmaxRegressionCV().fit(features[rows], labels[rows]).predict_proba(features[200:])
    assert abs(proba.max(axis=1).mean() - np.mean(proba.argmax(axis=1) == labels[200:])) < 0.08


def test_one_column_of_categories_is_learned():
    features = one_hot(6000, 5)
    labels = labels_of(features)
    ours, peer = (
        log_loss(
            labels[1000:], m.fit(features[:1000], labels[:1000]).predict_proba(features[1000:])
        )
        for m in (SoftmaxRegressionCV(), LogisticRegression())
    )
    assert ours < 1.005 * peer


def test_two_distinct_rows_are_enough():
    labels = np.arange(100) % 2
    search = SoftmaxRegressionCV().fit(np.eye(2)[labels], labels)
    assert search.predict_proba(np.eye(2)).diagonal().min() > 0.95


@pytest.mark.parametrize("cv", [GroupKFold(3), KFold(3), None])
def test_groups_are_routed_unasked(cv):
    params = {"groups": np.arange(300) // 10}
    with config_context(enable_metadata_routing=True):
        scores = cross_validate(SoftmaxRegressionCV(cv=cv), X, y, cv=GroupKFold(2), params=params)
    assert scores["test_score"].min() > 0.6
