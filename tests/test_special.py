import mpmath
import numpy as np
import pytest
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from multilogit.special import log_softmax, softmax

both_functions = pytest.mark.parametrize("function", [softmax, log_softmax])
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def layouts(row):
    """The row alone, and repeated in each layout that takes its own path."""
    table = np.tile(row, (300, 1))
    return [row, table[:2], np.asfortranarray(table[:2]), table, np.asfortranarray(table)]


def exact_log_softmax(row):
    with mpmath.workdps(400):
        values = [mpmath.mpf(float(value)) for value in row]
        normalizer = mpmath.log(mpmath.fsum(mpmath.exp(value) for value in values))
        return np.array([float(value - normalizer) for value in values])


@both_types
@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.integers(-2000, 2000) | st.sampled_from([0, 2000]), min_size=1, max_size=40),
    st.sampled_from([0, 1000, -10_000]),
)
def test_every_entry_has_full_relative_precision(dtype, sixty_fourths, offset):
    row = (np.array(sixty_fourths) / 64 + offset).astype(dtype)
    expected = exact_log_softmax(row)
    tolerance = 16 * np.finfo(dtype).eps
    for x in layouts(row):
        assert_allclose(log_softmax(x), np.broadcast_to(expected, x.shape), rtol=tolerance)
        assert_allclose(softmax(x), np.broadcast_to(np.exp(expected), x.shape), rtol=4 * tolerance)


@pytest.mark.parametrize(
    "row", [[1000, 1001, 1002], [7.0], [0, -1000], [0, -40], [3, 3, 3], [0, -1e-20, -50]]
)
def test_hard_rows(row):
    expected = exact_log_softmax(row)
    for x in layouts(np.array(row)):
        assert_allclose(log_softmax(x), np.broadcast_to(expected, x.shape), rtol=1e-15)
        assert_allclose(softmax(x), np.broadcast_to(np.exp(expected), x.shape), rtol=1e-14)


@both_functions
@pytest.mark.parametrize("shape", [(5,), (20_000, 3), (700, 100), (4, 50, 6), (1, 400)])
def test_matches_scipy_along_every_axis_and_leaves_the_input_alone(function, shape):
    values = np.random.default_rng(0).normal(size=shape).round(1)
    for x in (values, np.asfortranarray(values), values[::-2], np.broadcast_to(values[:1], shape)):
        x.flags.writeable = False
        for axis in range(-x.ndim, x.ndim):
            expected = getattr(scipy.special, function.__name__)(x, axis=axis)
            assert_allclose(function(x, axis=axis), expected, rtol=1e-11)


@both_types
def test_logits_whose_difference_overflows(dtype):
    largest = np.finfo(dtype).max
    for x in layouts(np.array([largest, -largest, -np.inf], dtype=dtype)):
        with np.errstate(all="raise"):
            assert (softmax(x) == [1, 0, 0]).all()
            assert (log_softmax(x) == [0, -largest, -np.inf]).all()


def test_a_masked_candidate_is_as_if_absent():
    for x in layouts(np.array([1.0, -np.inf, 2.5])):
        assert_allclose(log_softmax(x)[..., ::2], scipy.special.log_softmax(x[..., ::2], axis=-1))
        assert (log_softmax(x)[..., 1] == -np.inf).all()
        assert (softmax(x)[..., 1] == 0).all()


@both_functions
@pytest.mark.parametrize("dtype", ["f2", "f4", ">f4", "f8", "i1", "u8", "?", "O"])
def test_only_float32_stays_float32(function, dtype):
    result = function(np.array([1, 0], dtype=dtype))
    assert result.dtype == (np.float32 if "f4" in dtype else np.float64)
    assert_allclose(result, function([1.0, 0.0]), rtol=1e-6)


@both_functions
def test_no_rows(function):
    assert_array_equal(function(np.empty((0, 3))), np.empty((0, 3)), strict=True)


@both_functions
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, np.nan, 1], "NaN"),
        ([0, np.inf], r"\+inf"),
        ([-np.inf, -np.inf], "fully masked"),
        ([], "empty"),
        ([1j, 0], "real numbers"),
        (["1", "2"], "real numbers"),
    ],
)
def test_bad_logits(function, row, message):
    for x in layouts(np.array(row)):
        with pytest.raises(ValueError, match=message):
            function(x)
