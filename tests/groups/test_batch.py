"""The core's loop over groups gives the bits of single fits, and takes only what it knows."""

import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pysmooth as ps
from pysmooth import _core
from pysmooth._windows.kernels import KERNELS

SEARCHES = [
    {},
    {"degree": 0},
    {"degree": 2, "kernel": "epanechnikov"},
    {"bandwidth": "cv"},
    {"span": "auto"},
    {"min_neighbors": 3},
]
GIVEN = [
    {"bandwidth": 0.4, "kernel": "uniform", "fill_value": 7},
    {"bandwidth": 0.3, "degree": 2, "min_neighbors": 8},
    {"span": 0.7, "iterations": 3},
]


def make_groups(rng, sizes, dim=1):
    by = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.random((len(by), dim))
    return x, np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, len(by)), by


def heard(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return call(), [str(one.message) for one in caught]


def check_against_single_fits(x, y, by, weights=None, **options):
    at = np.linspace(-0.5, 1.5, 9)[:, None].repeat(x.shape[1], axis=1)
    fits, messages = heard(lambda: ps.local_polynomial(x, y, by=by, weights=weights, **options))
    warned = False
    with warnings.catch_warnings(action="ignore"):
        fitted, predicted = fits.predict(), fits.predict(at)
        for i, (label, fit) in enumerate(fits.items()):
            rows = by == label
            some = {"weights": None if weights is None else weights[rows]} | options
            plain, own = heard(lambda r=rows, some=some: ps.local_polynomial(x[r], y[r], **some))
            warned |= bool(own)
            assert_array_equal(fitted[rows], plain.predict())
            assert_array_equal(predicted[i], plain.predict(at))
            assert_array_equal(fit.predict(at), plain.predict(at))
            assert_array_equal(fit.bandwidth, plain.bandwidth)
            assert (fit.span, fit.min_neighbors) == (plain.span, plain.min_neighbors)
            assert fit.cv_score == plain.cv_score
            if plain.cv_curve:
                assert_array_equal(fit.cv_curve.candidates, plain.cv_curve.candidates)
    assert bool(messages) == warned
    return fits


@pytest.mark.parametrize("options", SEARCHES + GIVEN, ids=str)
def test_one_column(options, instruction_set, rng):
    x, y, by = make_groups(rng, [90, 80, 70, 60, 50, 1, 2, 9, 20])
    # Ties, few levels, a constant, and a constant but for rounding.
    x[by == 1], x[by == 2], x[by == 7] = x[by == 1].round(2), (3 * x[by == 2]).round() / 3, 0.5
    x[by == 8] = x[by == 8] * 0.7 / x[by == 8]
    served = check_against_single_fits(x, y, by, **options)._batch.served
    assert served[1:5].sum() >= 3 and not served[8]


@pytest.mark.parametrize("options", GIVEN, ids=str)
def test_several_columns_responses_and_weights(options, rng):
    x, y, by = make_groups(rng, [90, 80, 70], 2)
    weights = rng.integers(0, 5, len(y)) * 10.0 ** (5 * by)
    options = options | ({"bandwidth": [0.4, 0.6]} if "bandwidth" in options else {})
    fits = check_against_single_fits(x, np.c_[y, y**2], by, weights, **options)
    assert fits._batch.served[1:].all()


@given(st.integers(0, 2**32), st.sampled_from(SEARCHES + GIVEN), st.sampled_from([1, 2, 15]))
def test_small_awkward_groups(seed, options, digits):
    rng = np.random.default_rng(seed)
    x, y, by = make_groups(rng, [30, *rng.integers(1, 25, 3)])
    weights = rng.lognormal(0, 2, len(y)) if seed % 2 else None
    check_against_single_fits(x.round(digits), y.round(digits - 1), by, weights, **options)


def test_default_calls_make_no_fit_for_each_group(rng):
    x, y, by = make_groups(rng, [60] * 20)
    for estimator in ps.lowess, ps.local_polynomial, ps.kernel_regression:
        fits = heard(lambda estimator=estimator: estimator(x, y, by=by))[0]
        for copy in fits, pickle.loads(pickle.dumps(fits)):
            copy.predict(), copy.residuals, copy.predict([0.5]), copy.predict(x, by=by)
            assert len(copy._made) <= 3


@pytest.mark.parametrize(
    "options",
    [{"bandwidth": "plugin"}, {"bandwidth": "adaptive"}, {"iterations": 1}],
    ids=str,
)
def test_other_selectors_take_single_fits(options, rng):
    assert check_against_single_fits(*make_groups(rng, [90, 80]), **options)._batch is None


@pytest.mark.parametrize("noise", ["independent", "tied", "serial"])
def test_the_loop_keeps_the_kind_of_noise(noise, rng):
    x, y, by = make_groups(rng, [40, 30, 30])
    fits = check_against_single_fits(x, y, by, bandwidth=0.2, noise=noise)
    assert fits._batch.served.any() and set(fits.noise.values()) == {noise}
    assert check_against_single_fits(x, y, by, noise=noise)._batch is None


def test_large_groups_and_long_queries_mix_with_the_loop(rng):
    x, y, by = make_groups(rng, [2500, 2200, 50, 40])
    fits = check_against_single_fits(x, y, by, bandwidth=0.1)
    assert fits._batch.served.tolist() == [False, False, True, True]
    at, asked = rng.random(25_005), np.repeat([2, 3], [25_000, 5])
    expected = np.r_[fits[2].predict(at[:-5]), fits[3].predict(at[-5:])]
    assert_array_equal(fits.predict(at, by=asked), expected)


@pytest.mark.threaded
def test_threads_change_no_bit(rng):
    x, y, by = make_groups(rng, [40] * 60)
    for estimator in ps.lowess, ps.local_polynomial:
        with warnings.catch_warnings(action="ignore"):
            one, four = (estimator(x, y, by=by, workers=workers) for workers in (1, 4))
        assert_array_equal(one.predict(), four.predict())
        assert_array_equal(one.predict([0.3, 0.6]), four.predict([0.3, 0.6]))


@pytest.mark.threaded
@pytest.mark.parametrize("workers", [1, 3])
def test_an_interrupt_stops_the_loop_within_a_group(workers, rng):
    """Each group alone would take minutes."""
    x, y, _ = make_groups(rng, [8000], 8)
    starts, none, sizes = np.arange(5) * 2000, np.zeros(4, np.int64), np.ones((4, 1))
    tricube = KERNELS["tricube"]
    loop = _core.GroupSmoothers(x, y[:, None], None, starts, tricube, 2, none, 1000, True, sizes)

    def interrupt(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loop.fit(_core.Run(workers, interrupt))
