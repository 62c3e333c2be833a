"""Sampling weights, clusters and Wald tests."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from inference_cases import encoder, sample, summarize, survey
from scipy import sparse
from scipy.special import softmax


def clustered_peer(X, y, cluster):
    """statsmodels' covariance, with Stata's factor in place of its own."""
    options = {"groups": cluster, "use_correction": False}
    peer = sm.MNLogit(y, sm.add_constant(X)).fit(disp=False, cov_type="cluster", cov_kwds=options)
    count = len(set(cluster))
    return peer.params.T.ravel(), peer.cov_params() * count / (count - 1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
@pytest.mark.parametrize(("n_classes", "n_rows", "n_clusters"), [(2, 400, 25), (4, 400, 200)])
def test_clusters_match_statsmodels(n_classes, n_rows, n_clusters, kind, container):
    X, y = sample(n_classes, n_rows=n_rows)
    rng = np.random.default_rng(1)
    cluster = rng.integers(n_clusters, size=n_rows)
    counts = rng.integers(4, size=n_rows) * (cluster != 3) if kind else np.ones(n_rows, int)
    options = {"cluster": [f"school {each}" for each in cluster], "weight_kind": kind}
    result = summarize(
        container(X), y, options=options | {"sample_weight": counts if kind else None}
    )

    rows = np.arange(n_rows).repeat(counts)
    coef, covariance = clustered_peer(X[rows], y[rows], cluster[rows])
    np.testing.assert_allclose(result.covariance, covariance, rtol=1e-6, atol=1e-10)
    slopes = np.flatnonzero(np.arange(len(coef)) % 4)
    statistic = coef[slopes] @ np.linalg.solve(covariance[np.ix_(slopes, slopes)], coef[slopes])
    assert result.wald_test()[:2] == (pytest.approx(statistic), len(slopes))
    assert f"Wald chi2({len(slopes)}) = {statistic:.2f}" in repr(result)
    assert np.isnan([result.lr_statistic, result.lr_p_value]).all()


def test_clusters_that_span_pieces_and_threads():
    X, y = sample(3, n_rows=60_000)
    cluster = np.random.default_rng(1).zipf(1.5, 60_000)
    result = summarize(X, y, options={"cluster": cluster})
    np.testing.assert_allclose(result.covariance, clustered_peer(X, y, cluster)[1], atol=1e-11)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_sampling_weights_match_statsmodels_at_any_scale():
    X, y = sample(2)
    weights = np.random.default_rng(1).lognormal(size=400) * (np.arange(400) >= 10)
    peer = sm.GLM(y[10:], sm.add_constant(X[10:]), sm.families.Binomial(), var_weights=weights[10:])
    peer = peer.fit(cov_type="HC0", tol=1e-12)
    results = [
        summarize(X, y, options={"sample_weight": weights * scale, "weight_kind": "sampling"})
        for scale in (1e-6, 1, 2000)
    ]
    for result in results:
        np.testing.assert_allclose(result.covariance, peer.cov_params(), rtol=1e-6)
        assert result.wald_test().statistic == pytest.approx(
            peer.wald_test(np.eye(4)[1:], scalar=True).statistic
        )
        assert result.n_observations == 390
        assert np.isnan([result.lr_p_value, result.aic, result.bic]).all()
        assert repr(result) == repr(results[0])


def test_wald_test_of_a_category_matches_statsmodels():
    frame, y = survey()
    design = sm.add_constant(encoder().fit_transform(frame))
    peer = sm.MNLogit(y, design).fit(disp=False)
    result = summarize(frame, y, encoder(), options={"reference": 2})
    dummies = [f"cat__region_{level}" for level in ("north", "south", "west")]
    for terms, columns in [
        ("region", [1, 2, 3]),
        (dummies, [1, 2, 3]),
        (["remainder__age", "region", dummies[0]], [1, 2, 3, 4]),
        ("intercept", [0]),
    ]:
        restrictions = np.kron(np.eye(2), np.eye(6)[columns])
        expected = peer.wald_test(restrictions, scalar=True)
        expected = [expected.statistic, len(restrictions), expected.pvalue]
        np.testing.assert_allclose(result.wald_test(terms), expected, rtol=1e-6)
    complete = summarize(frame, y, encoder(drop=None), fit_intercept=False)
    np.testing.assert_allclose(complete.wald_test("region"), result.wald_test("region"), rtol=1e-6)


def test_too_few_clusters_for_one_test_leaves_the_others():
    X, y = sample(5)
    result = summarize(X, y, options={"cluster": np.arange(400) % 12})
    assert "Too few clusters" in repr(result)
    assert result.wald_test(["x0", "x1"]).df == 8
    with pytest.raises(ValueError, match=r"too few clusters.*at least 13"):
        result.wald_test(["x0", "x1", "x2"])


def test_refuses_the_clusters_own_dummies():
    X, y = sample(2)
    cluster = np.arange(400) % 12
    dummies = pd.get_dummies(cluster, prefix="school", drop_first=True)
    with pytest.raises(ValueError, match=r"too few clusters.*'school_1'"):
        summarize(dummies, y, options={"cluster": cluster})
    result = summarize(dummies.assign(x=X[:, 0]), y, options={"cluster": cluster})
    with pytest.raises(ValueError, match=r"singular.*too few clusters"):
        result.wald_test(["school_1", "school_2"])


TRUTH = np.array([[0, 0.3, -0.4], [0, 0.6, -0.3], [0, -0.5, 0.4]])  # terms × classes


def draw(rng, design):
    """Rows whose own law is `TRUTH`, and the options that describe how they were drawn."""
    n_rows = 1600 if design == "sampled" else 600
    X, noise, options = rng.normal(size=(n_rows, 2)), rng.gumbel(size=(n_rows, 3)), {}
    if design == "clustered":
        cluster = options["cluster"] = rng.integers(100, size=n_rows)
        X = 0.6 * X + 0.8 * rng.normal(size=(100, 2))[cluster]
        noise = np.where(rng.random((n_rows, 1)) < 0.8, rng.gumbel(size=(100, 3))[cluster], noise)
    y = (TRUTH[0] + X @ TRUTH[1:] + noise).argmax(axis=1)
    if design == "sampled":
        chance = np.where((y == 1) | (X[:, 0] < -1), 0.9, 0.2)
        taken = rng.random(n_rows) < chance
        X, y = X[taken], y[taken]
        options = {"sample_weight": 1000 / chance[taken], "weight_kind": "sampling"}
    return X, y, options


@pytest.mark.parametrize("design", ["independent", "clustered", "sampled"])
def test_intervals_cover(design, n_draws=100):
    rng, cases = np.random.default_rng(0), np.array([[0.0, 0], [2, -1], [-1, -2]])
    p = softmax(TRUTH[0] + cases @ TRUTH[1:], axis=1)
    slopes = (p[:, None] * (TRUTH[1:] - (p @ TRUTH[1:].T)[..., None])).mean(axis=0)
    covered = []
    for _ in range(n_draws):
        X, y, options = draw(rng, design)
        result = summarize(X, y, options=options | {"level": 0.9})
        tables = result.coefficients, result.marginal_effects(cases), result.predict_interval(cases)
        truths = TRUTH[:, 1:].T.ravel(), slopes.T.ravel(), p
        covered.append(
            [
                np.mean((table["ci_lower"] < truth) & (truth < table["ci_upper"]))
                for table, truth in zip(tables, truths, strict=True)
            ]
        )
    # Three standard errors of the simulation. Ignoring the clusters gives about 0.63.
    np.testing.assert_allclose(np.mean(covered, axis=0), 0.9, atol=0.05)
