"""The pilot spline, and the search for the window that comes closest to it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pysmooth as ps
from pysmooth import _core


def distance(fit, pilot, at):
    leverages = fit._uncertainty(at[:, None], _core.Run(1))
    return np.mean((fit.predict(at) - pilot(at)) ** 2 + 0.3 * pilot.dispersion * leverages**2)


@given(st.integers(0, 2**32 - 1), st.integers(3, 300), st.sampled_from([0.1, 1, 3]))
def test_a_pilot_follows_a_change_of_units_and_an_added_line(seed, count, skew):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.lognormal(0, skew, count))
    y = np.sin(3 * np.log(x) / skew) + rng.normal(0, 0.3, count)
    # The longest gaps of very skewed rows are shortened, which bends a line.
    line = 1 + (skew < 1) * x / x.max()
    moved = _core.Pilot(7 * x, 3 * y + line, None)(7 * x)
    np.testing.assert_allclose((moved - line) / 3, _core.Pilot(x, y, None)(x), atol=1e-4)


@pytest.mark.parametrize("count", [200, 20_000])
def test_a_pilot_finds_the_noise(count):
    rng = np.random.default_rng(0)
    x, weights = np.sort(rng.random(count)), rng.uniform(1, 4, count)
    pilot = _core.Pilot(x, np.sin(9 * x) + rng.normal(0, 0.2, count) / weights**0.5, weights)
    assert pilot.dispersion == pytest.approx(0.04, rel=5 / count**0.5)
    assert np.mean((pilot(x) - np.sin(9 * x)) ** 2) < 2 * pilot.freedom * 0.04 / weights.sum()


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_the_scores_are_distances_from_the_pilot(kernel, instruction_set):
    rng = np.random.default_rng(0)
    x = np.sort(rng.beta(1, 3, 150))
    y = np.sin(9 * x) + rng.normal(0, 0.2, 150)
    pilot = _core.Pilot(x, y, None)
    at = _core.probe_places(x, pilot.freedom, True)
    curve = ps.local_polynomial(x, y, kernel=kernel, min_neighbors=6).cv_curve
    for length, score in zip(curve.candidates, curve.scores, strict=True):
        fit = ps.local_polynomial(x, y, kernel=kernel, bandwidth=length, min_neighbors=6)
        assert score == pytest.approx(distance(fit, pilot, at) + pilot.dispersion, rel=1e-6)


def test_steps_that_underflow_do_not_stop_the_search():
    x = np.r_[np.arange(60) * 5e-324, np.linspace(0.01, 1, 200) * 1e-200]
    y = np.sin(5e200 * x)
    np.testing.assert_allclose(ps.local_polynomial(x, y).predict(), y, atol=0.01)


def test_the_chosen_pair_has_the_score_that_was_pieced_together(instruction_set):
    rng = np.random.default_rng(0)
    x = np.sort(rng.lognormal(0, 1, 1000))
    y = np.log(x) + rng.normal(0, 0.3, 1000)
    pilot, fit = _core.Pilot(x, y, None), ps.local_polynomial(x, y)
    at = _core.probe_places(x, pilot.freedom, True)
    assert fit.min_neighbors != 10
    assert fit.cv_score - pilot.dispersion == pytest.approx(distance(fit, pilot, at), rel=1e-5)


def test_more_neighbors_leave_some_windows_to_the_bandwidth():
    """Fifty neighbours would be perfect if they widened every window, at any size below 1."""
    distances, radii, own = np.empty(20), np.empty(20), np.arange(1.0, 21)

    def of_size(size):
        distances[:], radii[:] = 1 + np.log(size / 0.1) ** 2, size
        return 0

    def of_neighbors(_):
        distances[:], radii[:] = 0, own
        return 0

    size, neighbors, *_ = _core.closest_window(
        of_size, of_neighbors, distances, radii, 0.01, 30, [10, 50]
    )
    assert neighbors == 10 or size >= own[1]


def test_many_neighbors_are_tried_only_where_they_are_affordable(rng):
    moderate, large = (
        max(_core.neighbor_candidates(10, 2, 1, _core.Locations(rng.random((n, 1)), _core.Run())))
        for n in (3000, 100_000)
    )
    assert moderate > 300 and large == 10
