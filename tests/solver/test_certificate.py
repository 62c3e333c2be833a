"""Each of the certificate's guards, on a problem that ends in silence without it."""

import warnings
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from random_problems import random_case, varied_case
from reference import distance_from_optimum
from sklearn.exceptions import ConvergenceWarning
from sweep import assert_within_tol, limited_to, plain_case, verdict

from multilogit import SoftmaxRegression
from multilogit._solver.certificate import History


def twins(gap, **parameters):
    """The signal is in the small difference between two columns, which a diagonal can't see."""
    rng = np.random.default_rng(0)
    X, signal = rng.normal(size=(3000, 6)), rng.normal(size=3000)
    X[:, 1] = X[:, 0] + gap * signal
    y = X[:, 2] + 0.3 * signal + rng.logistic(size=3000) > 0
    return plain_case(X, y.astype(int), **parameters)


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_a_direction_hidden_from_the_diagonal_is_still_fitted(l1_ratio):
    with limited_to("diagonal"):
        assert_within_tol(twins(1e-3, C=1e6, l1_ratio=l1_ratio))


def test_an_outlier_hides_no_direction_from_newtons_step():
    assert_within_tol(varied_case(401, "float32"))


@pytest.mark.parametrize("rate", [0.5, 0.9, 0.98])
@pytest.mark.parametrize("understatement", [1, 30, 1000])
def test_history_covers_a_decrement_that_understates(rate, understatement):
    history, excesses = History(), rate ** np.arange(121.0)
    for before, after in pairwise(excesses):
        history.record(before / understatement, before - after)
    assert history.excess(excesses[-1] / understatement) >= excesses[-1]


@pytest.mark.parametrize("strongest", ["blocks", "diagonal"])
@pytest.mark.parametrize("seed", range(30))
def test_weak_preconditioners_never_claim_too_much(seed, strongest):
    """Very large problems get these. Only running out of iterations excuses a miss."""
    case = random_case(seed)
    with limited_to(strongest), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = case.fit(SoftmaxRegression(**case.parameters, max_iter=300))
    if caught:
        assert model.n_iter_[0] == 300
        assert "Raise max_iter" in str(caught[0].message)
    else:
        assert distance_from_optimum(model, case) <= model.tol


def test_a_tolerance_below_rounding_ends_as_stalled(make_data):
    case = plain_case(*make_data(3000))
    with pytest.warns(ConvergenceWarning, match="Rounding error hides any further progress"):
        model = case.fit(SoftmaxRegression(tol=1e-60))
    assert model.n_iter_[0] < 200
    assert distance_from_optimum(model, case) < 1e-9


def test_a_value_too_huge_to_see_past_is_never_passed_in_silence(make_data):
    X, y = make_data(1000, 5, 5)
    X[0, 0] = 1e9
    expected = assert_within_tol(plain_case(X, y)).predict_proba(X[1:])
    X[0, 0] = 1e30
    with pytest.warns(ConvergenceWarning, match="The fit stopped"):
        model = SoftmaxRegression().fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[1:]), expected, atol=1e-2)
    assert model.predict(X[:1]) == y[0]


def test_coefficients_too_large_for_the_users_units_are_warned_of():
    assert verdict(varied_case(6461, "small", "none"))[0] == "off and warned"


def test_a_slope_too_flat_to_measure_is_not_taken_for_the_optimum():
    assert verdict(varied_case(5715, "small", "none"))[0] in ("off and warned", "rightly warned")


def test_a_zero_that_is_held_still_can_not_end_the_lasso():
    assert_within_tol(varied_case(22623, "small", "lasso"))


def test_a_small_groups_curvature_hides_no_flat_direction():
    assert verdict(varied_case(20651, "float32", "grouped"))[0] in ("right", "off and warned")


def test_a_group_at_zero_may_want_another_direction_than_its_gradients():
    assert_within_tol(varied_case(23863, "small", "grouped"))


@pytest.mark.parametrize("is_sparse", [False, True])
def test_a_rare_level_without_a_column_is_judged_by_fresh_curvature(is_sparse):
    assert_within_tol(replace(varied_case(108574, "one-hot", "ridge"), is_sparse=is_sparse))


def test_newtons_step_ends_no_fit_before_it_knows_what_it_could_wake():
    assert_within_tol(varied_case(301866, "one-hot", "elastic-net"))


def test_a_zero_is_not_held_for_a_shift_that_a_bound_forbids():
    assert_within_tol(varied_case(400206, "small", "lasso", ["bounds", "offset"]))


@pytest.mark.parametrize(
    ("seed", "penalty"), [(1130344, "lasso"), (1230140, "ridge"), (1400624, "ridge")]
)
def test_class_blocks_do_not_hide_classes_that_could_move_together(seed, penalty):
    assert verdict(varied_case(seed, "small", penalty), "blocks")[0] == "right"
