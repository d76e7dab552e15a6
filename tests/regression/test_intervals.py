import dataclasses
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.definitions import KERNELS, make_points
from reference.interval_definitions import band, moderated, pointwise, smoother_matrix
from scipy import stats

import pysmooth as ps
from pysmooth._fit.critical_values import critical_values
from pysmooth._models.polynomial import limits as polynomial_limits
from pysmooth._windows.sums import ROUTES, forced_route

GRID = np.linspace(0, 1, 41)


def peak(x):
    return np.sin(2 * np.pi * x) + np.exp(-100 * (x - 0.5) ** 2)


def sample(rng, n=300):
    x = rng.random(n)
    return x, peak(x) + rng.normal(0, 0.2 + 0.6 * x)


def fields(limits):
    return np.array(dataclasses.astuple(limits))


def assert_defined(limits, expected):
    center, error, width = expected
    assert_allclose(limits.center, center, rtol=1e-9, atol=1e-9)
    assert_allclose(limits.standard_error, error, rtol=1e-9)
    assert_allclose([limits.upper - center, center - limits.lower], [width, width], rtol=1e-7)


@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(list(KERNELS)),
    shape=st.sampled_from(["uniform", "rounded", "clustered"]),
    size=st.sampled_from([(1, 0), (1, 1), (1, 2), (2, 0), (2, 1), (3, 1)]),
    weighted=st.booleans(),
    route=st.sampled_from([None, *ROUTES]),
    level=st.sampled_from([0.5, 0.95, 0.999]),
)
def test_intervals_equal_their_definition(seed, kernel, shape, size, weighted, route, level):
    rng, (dim, degree) = np.random.default_rng(seed), size
    x = make_points(rng, shape, 200, dim)
    y, at = np.sin(5 * x.sum(axis=1)) + rng.exponential(0.3, 200), x[:20] + 0.003
    weights = rng.uniform(0.1, 3, 200) if weighted else None
    if seed % 2:
        y += 0.3 * np.sin(1e4 * x.sum(axis=1))
    h = rng.uniform(0.4, 0.5, dim) * dim / (3 if kernel == "gaussian" else 1)
    with forced_route(route):
        fit = ps.local_polynomial(x, y, degree=degree, kernel=kernel, bandwidth=h, weights=weights)
        limits = fit.interval(at, level=level)
    assert_defined(limits, pointwise(x, y, at, h, kernel, degree, weights, level))


@pytest.mark.parametrize("kernel", ["gaussian", "tricube"])
def test_wide_windows_and_one_rare_tie(rng, instruction_set, kernel):
    x, y = sample(rng, 700)
    x[1], y[:2] = x[0], 9
    limits = ps.local_polynomial(x, y, degree=0, bandwidth=0.6, kernel=kernel).interval()
    assert_defined(limits, pointwise(x, y, x, 0.6, kernel, 0))


def test_forms_that_would_cancel_in_a_huge_window(rng):
    x, y = sample(rng)
    limits = ps.local_polynomial(x, y, bandwidth=1e4).interval(GRID)
    assert_defined(limits, pointwise(x, y, GRID, 1e4, "gaussian", 1))


def test_forms_that_would_cancel_many_bandwidths_from_the_rows(rng):
    (x, y), at = sample(rng), np.array([-1.0, -0.5, 1.7])
    x, y = np.r_[x, x - 5, x + 5], np.tile(y, 3)
    limits = ps.local_polynomial(x, y, bandwidth=0.1).interval(at)
    center, error, width = pointwise(x, y, at, 0.1, "gaussian", 1)
    assert_allclose([limits.center, limits.standard_error], [center, error], rtol=1e-9)
    assert (limits.upper - center > width).all()


def test_span_and_matrix_bandwidth(rng):
    x, y = sample(rng)

    def radii(at):
        return np.sort(np.abs(at - x), axis=1)[:, 89, None, None]

    limits = ps.lowess(x, y, span=0.3, iterations=0).interval(GRID)
    assert_defined(limits, pointwise(x, y, GRID, radii, "tricube", 1))
    x, matrix = np.column_stack([x, rng.random(300)]), np.array([[0.3, 0.1], [-0.1, 0.2]])
    limits = ps.local_polynomial(x, y, bandwidth=matrix).interval(x[:9])
    assert_defined(limits, pointwise(x, y, x[:9], matrix, "gaussian", 1))


@pytest.mark.parametrize(("dim", "degree"), [(1, 5), (6, 1)])
def test_estimated_degrees_of_freedom_keep_their_documented_accuracy(rng, dim, degree):
    x, y = rng.random((400, dim)), rng.normal(size=400)
    limits = ps.local_polynomial(x, y, degree=degree, bandwidth=0.5).interval(x[:30])
    center, error, width = pointwise(x, y, x[:30], 0.5, "gaussian", degree)
    assert_allclose(limits.standard_error, error, rtol=1e-9)
    assert_allclose(limits.upper - center, width, rtol=0.15)


def test_queries_in_chunks(rng):
    x, y, at = rng.random((60, 5)), rng.normal(size=60), rng.uniform(0.2, 0.8, (12_000, 5))
    fit = ps.local_polynomial(x, y, bandwidth=2.0)
    assert_allclose(fields(fit.interval(at))[:, -50:], fields(fit.interval(at[-50:])), rtol=1e-8)


@pytest.mark.parametrize("tail", [0.9, 0.05, 1e-3, 1e-9])
def test_student_quantiles(tail):
    freedom = np.geomspace(1, 1e6, 400)
    assert_allclose(critical_values(tail, freedom, 0), stats.t.isf(tail / 2, freedom), rtol=1e-9)


@pytest.mark.parametrize(
    ("kernel", "h", "reach"), [("epanechnikov", 0.15, 0.3), ("gaussian", 0.05, 0.1 * 5**0.5)]
)
def test_band_equals_its_definition(rng, kernel, h, reach):
    (x, y), weights, grid = sample(rng, 500), rng.uniform(0.5, 2, 500), np.linspace(0.1, 1, 300)
    fit = ps.local_polynomial(x, y, bandwidth=h, kernel=kernel, weights=weights)
    limits = fit.interval(grid, simultaneous=True)
    error, width = band(x, y, grid, h, kernel, reach, weights)
    assert_allclose(limits.standard_error, error, rtol=1e-9)
    # The two lengths come from different grids.
    assert_allclose(limits.upper - limits.center, width, rtol=2e-3)
    # Only the range of the queries matters.
    ends = fit.interval([1, 0.1], simultaneous=True)
    assert_allclose(ends.upper, limits.upper[[-1, 0]], rtol=1e-12)
    assert fit.interval(1, simultaneous=True).upper < ends.upper[0]


def test_ties_that_fill_a_span():
    x, y = np.repeat([0, 1, 2], 10), np.tile(np.arange(10), 3)
    fit = ps.lowess(x, y, span=0.3, iterations=0)
    assert_allclose(fit.interval([0, 1, 2]).standard_error, np.std(y) * 10**0.5 / 9)
    assert (fit.interval(simultaneous=True).upper > 6).all()


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("simultaneous", [False, True])
def test_a_lone_row_spoils_only_its_own_queries(rng, kernel, simultaneous):
    x, y = sample(rng)
    fit = ps.local_polynomial(np.r_[x, 1e6], np.r_[y, 5], bandwidth=0.2, kernel=kernel)
    with pytest.warns(ps.SmoothingWarning, match="1 of 42 intervals") as caught:
        limits = fit.interval(np.r_[GRID, 1e6], simultaneous=simultaneous)
    assert len(caught) == 1
    assert_allclose(fields(limits)[:, -1], [5, np.nan, np.nan, np.nan])
    without = ps.local_polynomial(x, y, bandwidth=0.2, kernel=kernel)
    expected = without.interval(GRID, simultaneous=simultaneous).standard_error
    assert_allclose(limits.standard_error[:-1], expected, rtol=1e-9)


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize(
    ("x", "y", "at"),
    [
        (GRID, 0 * GRID, 0.5),
        (GRID, 3 * GRID - 1.5, 0.5),
        ([0.0], [1.0], 0),
        ([0, 0.1, 0.2], [1, 5, 2], 0.1),
        (GRID, np.sin(99 * GRID), 7),
        ([0, 0, 0, 0, 5], [1, 2, 4, 3, 0], 0.2),
    ],
    ids=["constant", "noise-free", "one row", "interpolated", "empty", "elsewhere"],
)
def test_no_support_gives_nan_and_never_zero(x, y, at, simultaneous):
    fit = ps.local_polynomial(x, y, bandwidth=0.3, kernel="biweight", fill_value=0.0)
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 intervals are NaN"):
        assert np.isnan(fields(fit.interval(at, simultaneous=simultaneous))[1:]).all()


def test_levels_that_the_fit_passes_through_keep_their_own_scatter(rng):
    y = rng.normal(size=(20, 8))
    fit = ps.local_polynomial(np.repeat(range(20), 8), y.ravel(), bandwidth=1.2, kernel="biweight")
    assert_allclose(fit.interval(np.arange(20)).standard_error, y.std(axis=1) * 8**0.5 / 7)


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize(("step", "start", "unit"), [(1e-9, 0, 1e200), (1, 1.7e9, 1e-200)])
def test_units_and_offsets(rng, step, start, unit, simultaneous):
    x, y = np.arange(80.0), rng.normal(size=80)
    expected = ps.local_polynomial(x, y, bandwidth=3.1).interval(simultaneous=simultaneous)
    fit = ps.local_polynomial(x * step + start, y * unit, bandwidth=3.1 * step)
    assert_allclose(fields(fit.interval(simultaneous=simultaneous)) / unit, fields(expected), 1e-5)


def test_a_huge_response_or_a_redundant_column_changes_nothing_else(rng):
    x, y = sample(rng)
    options = {"bandwidth": 0.1, "kernel": "epanechnikov"}
    expected = ps.local_polynomial(x, y, **options).interval(GRID)
    both = ps.local_polynomial(np.r_[x, x + 5], np.r_[y, 1e30, y[1:]], **options).interval(GRID)
    assert_allclose(both.standard_error, expected.standard_error, rtol=1e-9)
    for factor in 0, 2:
        options["bandwidth"] = 0.1 * np.hypot(1, factor)
        fit = ps.local_polynomial(np.c_[x, factor * x], y, **options)
        assert_allclose(fields(fit.interval(np.c_[GRID, factor * GRID])), fields(expected), 1e-7)


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize("iterations", [0, 2])
def test_dates_frames_and_omitted_rows(rng, simultaneous, iterations):
    days, y, weights = np.arange(90.0), rng.normal(size=(90, 2)), np.r_[0, np.ones(89)]
    dates = pd.Series(pd.date_range("2024-01-01", periods=90)).mask(days == 40)
    fit = ps.local_polynomial(
        dates,
        pd.DataFrame(y),
        bandwidth=np.timedelta64(9, "D"),
        iterations=iterations,
        weights=7 * weights,
        nan_policy="omit",
    )
    limits, kept = fields(fit.interval(simultaneous=simultaneous)), (days != 40) & (weights > 0)
    assert limits.shape == (4, 90, 2)
    for c in range(2):
        plain = ps.local_polynomial(days[kept], y[kept, c], bandwidth=9, iterations=iterations)
        expected = plain.interval(np.where(days == 40, np.nan, days), simultaneous=simultaneous)
        assert_allclose(limits[:, :, c], fields(expected), rtol=1e-4 if simultaneous else 1e-8)
    assert fit.interval(dates[3], simultaneous=simultaneous).lower.shape == (2,)
    assert fit.interval(dates[:0], simultaneous=simultaneous).lower.shape == (0, 2)


@pytest.mark.parametrize("simultaneous", [False, True])
def test_same_bits_for_any_threads_and_after_pickling(rng, simultaneous):
    x, y = sample(rng, 30_000)
    one, three = (ps.local_polynomial(x, y, bandwidth=0.01, workers=count) for count in (1, 3))
    expected = fields(one.interval(simultaneous=simultaneous))
    for fit in three, pickle.loads(pickle.dumps(one)), one:
        assert_array_equal(fields(fit.interval(simultaneous=simultaneous)), expected)


def test_a_million_rows_need_few_arrays(rng):
    """tracemalloc sees only NumPy's share. test_concurrency.py measures the whole process."""
    x, y = sample(rng, 10**6)
    fit = ps.local_polynomial(x, y, bandwidth=0.05, kernel="epanechnikov")
    tracemalloc.start()
    limits = fit.interval([0.2, 0.5, 0.8])
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert most < 150 * len(x)
    near = np.abs(x - 0.5) < 0.05
    w = smoother_matrix(x[near], [0.5], 0.05, "epanechnikov", 2)[0][0]
    assert_allclose(limits.standard_error[1], np.linalg.norm(w * (0.2 + 0.6 * x[near])), rtol=0.02)


def test_bad_arguments(rng):
    fit = ps.local_polynomial(rng.random((40, 2)), rng.random(40), bandwidth=1)
    for level in 0, 1, 95, np.nan:
        with pytest.raises(ValueError, match="level must lie in"):
            fit.interval(level=level)
    with pytest.raises(TypeError, match="simultaneous must be True or False"):
        fit.interval(simultaneous="yes")
    with pytest.raises(ValueError, match="needs one column"):
        fit.interval(simultaneous=True)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.interval().lower = 0
    with pytest.raises(ValueError, match="861 terms"):
        ps.local_polynomial(rng.random((50, 40)), rng.random(50), bandwidth=1).interval()


@pytest.mark.parametrize("simultaneous", [False, True])
@pytest.mark.parametrize("kernel", ["gaussian", "uniform"])
@pytest.mark.parametrize(("usual", "event"), [(0, 1), (1, 0), (7, 257)])
def test_a_window_without_events_allows_a_few(rng, usual, event, kernel, simultaneous):
    x = rng.random(4000)
    y = np.where(rng.random(4000) < np.maximum(x - 0.7, 0), event, usual)
    fit = ps.local_polynomial(x, y, bandwidth=0.04, kernel=kernel)
    limits = fit.interval([0.2, 0.3], simultaneous=simultaneous)
    rows = 1 / (smoother_matrix(x, [0.2, 0.3], 0.04, kernel, 2)[0] ** 2).sum(axis=1)
    allowed = (limits.upper - limits.center) * rows / abs(event - usual)
    assert (allowed > 3).all() and (allowed < 7).all()


@given(
    seed=st.integers(0, 10**6),
    kernel=st.sampled_from(["gaussian", "epanechnikov", "tricube"]),
    size=st.sampled_from([(1, 1, 1), (1, 2, 1), (1, 2, 2), (2, 1, 1), (2, 2, 2)]),
    slanted=st.booleans(),
    route=st.sampled_from([None, *ROUTES]),
)
def test_derivatives_equal_their_definition(seed, kernel, size, slanted, route):
    rng, (dim, degree, order) = np.random.default_rng(seed), size
    x, weights = rng.random((200, dim)) * [3, 40][:dim], rng.uniform(0.1, 3, 200)
    y, at = np.sin(x[:, 0]) + rng.exponential(0.3, 200), x[:10] + 0.003
    h = np.array([1.5, 20])[:dim] * dim / (3 if kernel == "gaussian" else 1)
    h = h[:, None] * np.array([[1, -0.3], [0.2, 1]])[:dim, :dim] if slanted else h
    with forced_route(route):
        fit = ps.local_polynomial(x, y, degree=degree, kernel=kernel, bandwidth=h, weights=weights)
        limits = fields(fit.interval(at, derivative=order))
    for along in np.ndindex((dim,) * order):
        expected = pointwise(x, y, at, h, kernel, order + 1, weights, along=along)
        center, error, _, upper = limits[:, :, *along]
        assert_allclose([center, error, upper - center], expected, rtol=1e-6)


@pytest.mark.parametrize("x", [GRID, GRID[:, None], np.c_[GRID, np.cos(99 * GRID)]])
@pytest.mark.parametrize("responses", [(), (3,)])
def test_derivatives_are_shaped_like_gradient_and_hessian(rng, x, responses):
    fit = ps.local_polynomial(x, rng.normal(size=(41, *responses)), degree=2, bandwidth=1)
    for at in None, x[3], x[:0]:
        assert fit.interval(at, derivative=1).lower.shape == fit.gradient(at).shape
        assert fit.interval(at, derivative=2).lower.shape == fit.hessian(at).shape


def test_derivatives_that_cannot_be_had(rng):
    x, y = sample(rng)
    fit = ps.local_polynomial(np.c_[x, 0 * x], y, bandwidth=0.1)
    with pytest.warns(ps.SmoothingWarning, match="1 of 1 intervals are NaN"):
        limits = fields(fit.interval([0.5, 0], derivative=1))
    alone = ps.local_polynomial(x, y, bandwidth=0.1).interval(0.5, derivative=1)
    assert_allclose(limits, np.c_[fields(alone), [np.nan] * 4], rtol=1e-7)
    with pytest.raises(ValueError, match="derivative=2 needs degree 2 or more"):
        fit.interval(derivative=2)
    with pytest.raises(ValueError, match="derivative must be from 0 to 2"):
        fit.interval(derivative=3)


def test_independent_ties_do_not_inflate_an_error_but_an_effect_does(rng):
    x = np.r_[np.zeros(5000), rng.random(500)]
    y = peak(x) + rng.normal(0, 0.5, 5500)
    errors = [
        ps.local_polynomial(x, y + shift * (x == 0), noise=noise).interval(0).standard_error
        for shift, noise in [(0, "auto"), (2, "independent"), (2, "auto")]
    ]
    assert_allclose(errors[:2], 0.5 / 5000**0.5, rtol=0.05)
    assert errors[2] > 0.5


def test_a_point_mass_does_not_decide_the_bandwidth(rng):
    x, y = sample(rng, 500)
    rest = ps.local_polynomial(np.r_[0, x], np.r_[0.2, y])
    fit = ps.local_polynomial(np.r_[np.zeros(5000), x], np.r_[np.tile([0, 0.4], 2500), y])
    away = x[x > 0.15]
    assert np.std(fit.predict(away) - rest.predict(away)) < 0.05 * np.std(rest.residuals)


def test_a_rounded_measurement_is_not_taken_for_events(rng):
    days = np.tile(np.arange(0, 22, 2), 20)
    grams = np.round(41 + 9 * days + rng.normal(0, 0.45 + days))
    assert np.mean(grams == 41) >= 0.05
    rounded, jittered = (
        ps.local_polynomial(days, y, bandwidth=2).interval(0).standard_error
        for y in (grams, grams + rng.normal(0, 1e-9, len(days)))
    )
    np.testing.assert_allclose(rounded, jittered, 1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("bandwidth", [1.5, 3.5])
def test_a_variance_from_few_rows_borrows_from_those_nearby(rng, bandwidth, weighted):
    x, at = np.arange(80) + rng.uniform(-0.1, 0.1, 80), rng.uniform(2, 77, 50)
    y = np.sin(x / 9) + rng.normal(0, 0.1 + x / 100)
    weights = rng.uniform(1, 2, 80) if weighted else np.ones(80)
    options = {"weights": weights if weighted else None, "noise": "independent"}
    limits = ps.local_polynomial(x, y, bandwidth=bandwidth, min_neighbors=2, **options).interval(at)
    errors, widths = moderated(x, y, at, bandwidth, weights)
    assert_allclose(limits.standard_error, errors, rtol=1e-6)
    assert_allclose(limits.upper - limits.center, widths, rtol=1e-6)


@pytest.mark.parametrize("responses", [1, 5])
def test_limits_at_many_rows_are_those_at_the_same_queries(rng, responses):
    """With five responses, the rows are also answered in chunks."""
    x = rng.random(20_000 if responses == 1 else 200_000)
    y = peak(x)[:, None] + rng.normal(size=(len(x), responses))
    fit, some = ps.local_polynomial(x, y, bandwidth=0.05), slice(None, None, len(x) // 40)
    assert_allclose(fields(fit.interval())[:, some], fields(fit.interval(x[some])), 1e-8, 1e-9)


@pytest.mark.parametrize("iterations", [0, 2])
def test_blocks_of_queries_change_no_bit(rng, monkeypatch, iterations):
    x = rng.random(600).round(2)
    shared, events = np.sin(900 * x) + rng.normal(size=600), rng.random(600) < x**4
    y = shared if iterations else np.c_[shared, events]
    fit = ps.local_polynomial(x, y, bandwidth=0.05, iterations=iterations)
    whole = fields(fit.interval(GRID))
    monkeypatch.setattr(polynomial_limits, "_CACHED", 7)
    assert_array_equal(fields(fit.interval(GRID)), whole)
