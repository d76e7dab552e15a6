"""The routes that keep dense data linear: patches, grids, spreading, sweeps and tilts."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.definitions import (
    SHAPES,
    assert_within,
    kernel_weights,
    least_squares,
    make_points,
    monomials,
)
from reference.geometry_definitions import Columns
from reference.iterative_definitions import MEANS, local_glm, local_programme
from scipy import special

import pysmooth as ps
from pysmooth._base import runtime
from pysmooth._base.runtime import make_run
from pysmooth._core import Sample
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.kernels import GAUSSIAN
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import Windows, forced_route, log_totals

UNEVEN = ("clustered", "skewed", "rounded")
PLACES = Columns(("lat", "lon"))


def on_each_instruction_set(route):
    """So that one reference serves them all."""
    for name in runtime.available_instruction_sets():
        with runtime.forced_instruction_set(name), forced_route(route) as served:
            yield served


def counted(route, name, job):
    """The job's results on each instruction set, each with the queries that a route answered."""
    results = [(job(), served) for served in on_each_instruction_set(route)]
    return [(result, served[name]) for result, served in results]


def responses(rng, family, link):
    if family == "binomial":
        return (rng.random(len(link)) < MEANS[family](link)).astype(float)
    return rng.poisson(np.exp(link)) if family == "poisson" else rng.gamma(3, np.exp(link) / 3)


def assert_same_limits(found, expected):
    """At as many of the first queries as are expected."""
    for name in "center", "standard_error":
        values = getattr(expected, name)
        assert_within(getattr(found, name)[: len(values)], values, values)


@pytest.mark.parametrize(
    ("shape", "family", "degree", "offset"),
    [
        ("clustered", "binomial", 1, 0),
        ("skewed", "poisson", 1, 0),
        ("rounded", "gamma", 2, 0),
        ("outlier", "binomial", 2, 0),
        ("uniform", "poisson", 0, 1.7e6),
    ],
)
def test_a_likelihood_on_patches_equals_its_definition(rng, shape, family, degree, offset):
    x = make_points(rng, shape, 2500, 2)
    y, w = responses(rng, family, np.sin(2 * x.sum(axis=1))), rng.uniform(0.5, 2, len(x))
    x, lengths = x + offset, np.array([0.25, 0.3])
    at = x[np.argsort(np.abs(x - np.median(x, axis=0)).max(axis=1))[:800:50]]
    weights = kernel_weights(x, at, lengths, "gaussian") * w
    links = local_glm(x, y, 1, at, weights, family, degree)[0][:, 0]
    fit = ps.local_likelihood(x, y, weights=w, family=family, degree=degree, bandwidth=lengths)
    for means, interpolated in counted("interpolated", "interpolated", lambda: fit.predict(at)):
        assert interpolated >= len(at) - 2
        assert_within(means, MEANS[family](links), means)


@pytest.mark.parametrize("slope", [1, 12])
def test_crowded_rows_are_gridded_as_finely_as_the_link_needs(rng, slope):
    """A coarse grid is far off for the steep link, which the check must notice."""
    x = rng.random((6000, 2))
    y, at = responses(rng, "binomial", slope * (x[:, 0] - 0.5)), rng.uniform(0.4, 0.45, (2000, 2))
    fit = ps.local_likelihood(x, y, family="binomial", bandwidth=0.3)
    with forced_route(None) as served:
        means, gradients, limits = fit.predict(at), fit.gradient(at), fit.interval(at)
    assert served["interpolated"] >= 3 * len(at)
    weights = kernel_weights(x, at[:5], 0.3, "gaussian")
    terms = local_glm(x, y, 1, at[:5], weights, "binomial", 1)[0]
    expected = MEANS["binomial"](terms[:, :1])
    assert_within(means[:5], expected[:, 0], means[:5])
    assert_within(gradients[:5], expected * (1 - expected) * terms[:, 1:], 1)
    assert_same_limits(limits, fit.interval(at[:5]))


@pytest.mark.parametrize("shape", UNEVEN)
def test_each_level_has_its_own_patches(rng, shape):
    x = np.c_[make_points(rng, shape, 1200, 1), rng.integers(3, size=1200)]
    y = responses(rng, "poisson", np.sin(3 * x[:, 0]) + x[:, 1] / 2)
    at = x[x[:, 0] < 1][:60]
    weights = kernel_weights(x[:, 0], at[:, 0], 0.2, "gaussian")
    weights *= np.where(x[:, 1] == at[:, 1:], 1, 0.3)
    expected = np.exp(local_glm(x[:, :1], y, 1, at[:, 0], weights, "poisson", 1)[0][:, 0])
    fit = ps.local_likelihood(x, y, family="poisson", bandwidth=[0.2, 0.3], categorical=[1])
    with forced_route("direct"):
        limits = fit.interval(at)
    found = counted("interpolated", "interpolated", lambda: (fit.predict(at), fit.interval(at)))
    for (means, interpolated_limits), interpolated in found:
        assert interpolated > len(at)
        assert_within(means, expected, expected)
        assert_same_limits(interpolated_limits, limits)


@pytest.mark.parametrize("corner", [(40, 5), (-10, 175), (80, -20)])
def test_patches_on_the_earth(rng, corner):
    """In Europe, across the date line, and up to the pole."""
    x = rng.random((500, 2)) * 10 + corner
    y = responses(rng, "poisson", np.sin(x[:, 0] / 3))
    fits = (
        ps.local_likelihood(x, y, family="poisson", bandwidth=400, metric="earth"),
        ps.local_polynomial(x, y, bandwidth=400, metric="earth"),
    )
    for fit in fits:
        with forced_route("direct"):
            expected = fit.predict()
        with forced_route("interpolated") as served:
            assert_within(fit.predict(), expected, y.mean())
        assert served["interpolated"] > len(x) / 2


@pytest.mark.parametrize("metric", ["euclidean", "earth"])
@pytest.mark.parametrize(("shape", "degree"), [("clustered", 0), ("skewed", 0), ("rounded", 1)])
def test_varying_coefficients_are_interpolated(rng, shape, degree, metric):
    x = make_points(rng, shape, 600, 1 if metric == "euclidean" else 2)
    z, at = rng.normal([0, 50], 1, (len(x), 2)), x[:80]
    y = z[:, 0] * np.sin(3 * x[:, 0]) + z[:, 1] + rng.normal(0, 0.3, len(x))
    options = {"bandwidth": 0.4 if metric == "euclidean" else 45, "metric": metric}

    def results():
        fit = ps.varying_coefficients(x, y, z, degree=degree, **options)
        return fit.coefficients(), fit.standard_errors(at), fit.predict(), fit.effective_df

    with forced_route("direct"):
        expected = results()
    for found, interpolated in counted("interpolated", "interpolated", results):
        assert interpolated > (len(np.unique(x, axis=0)) + len(at)) / 2
        for values, truth in zip(found, expected, strict=True):
            assert_within(values, truth, np.abs(truth).max(axis=0))


def test_variances_that_differ_widely_share_a_patch(rng):
    x = rng.random((2000, 2))
    y, at = responses(rng, "poisson", 12 * x[:, 0]), rng.uniform(0.25, 0.75, (100, 2))
    fit = ps.local_likelihood(x, y, family="poisson", bandwidth=0.3, noise="independent")
    with forced_route("direct"):
        expected = fit.interval(at)
    assert np.ptp(np.log(expected.standard_error / expected.center)) > np.log(50) / 2
    with forced_route("interpolated") as served:
        assert_same_limits(fit.interval(at), expected)
    assert served["interpolated"] >= len(at)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("shape", SHAPES)
def test_spreading_equals_the_definition(rng, shape, degree):
    x, lengths = make_points(rng, shape, 700, 3), np.array([0.3, 0.25, 0.4])
    y, w = np.sin(3 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), rng.uniform(0.5, 2, len(x))
    at = x[np.argsort(np.abs(x - np.median(x, axis=0)).max(axis=1))[:250:10]]
    weights = kernel_weights(x, at, lengths, "gaussian") * w
    expected, sizes, conditions = least_squares(x, y, at, weights, degree)
    sound = conditions < 300
    fit = ps.local_polynomial(x, y, weights=w, degree=degree, bandwidth=lengths)
    for fitted, spread in counted("spread", "spread", lambda: fit.predict(at)):
        # Five tight clusters hardly determine a slope, so the route must refuse those fits.
        assert spread > len(at) / 2 or (shape == "clustered" and degree > 0)
        assert_within(fitted[sound], expected[sound, 0], sizes[sound])


@settings(max_examples=10)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    bandwidth=st.floats(0.15, 3),
    unit=st.sampled_from([1e-100, 1.0, 3e7]),
)
def test_spread_moments_stay_accurate_away_from_the_rows(seed, shape, bandwidth, unit):
    rng = np.random.default_rng(seed)
    x, at = make_points(rng, shape, 300, 3) * unit, rng.uniform(-1, 2, (40, 3)) * unit
    values, run = np.c_[np.ones(len(x)), rng.standard_cauchy(len(x))], make_run(1)
    space = make_space(x, np.full(3, bandwidth * unit), GAUSSIAN, None)
    windows = Windows(GAUSSIAN, at, space.squared_radius)
    with forced_route("spread"):
        moments = Sample(space, None, values, weighted=False).moments(windows, run, degree=4)
    weights = kernel_weights(x, at, bandwidth * unit, "gaussian")
    fourths = ((x[:, 2] - at[:, 2:]) * space.scale[2]) ** 4
    assert_within(moments[:, :, 0], weights @ values, weights @ np.abs(values))
    sizes = (weights * (fourths + space.squared_radius**2)) @ np.abs(values)
    assert_within(moments[:, :, -1], (weights * fourths) @ values, sizes)


@pytest.mark.parametrize("degree", range(5))
@pytest.mark.parametrize("shape", UNEVEN)
def test_each_cells_series_gives_every_moment(rng, shape, degree):
    """The queries fill runs of cells, which share planes of nodes, and leave gaps between them."""
    x, run = make_points(rng, shape, 400, 3), make_run(1)
    at = x[:90] + rng.uniform(-0.1, 0.1, (90, 3))
    at[:30] = at[0] + np.outer(np.linspace(-0.3, 0.3, 30), [0, 0, 1])
    values, space = rng.normal(size=(400, 2)), make_space(x, np.full(3, 0.2), GAUSSIAN, None)
    windows, radius = Windows(GAUSSIAN, at, space.squared_radius), np.sqrt(space.squared_radius)
    offsets, weights = (x - at[:, None]) * space.scale, kernel_weights(x, at, 0.2, "gaussian")
    terms = np.stack([offsets[..., t].prod(axis=2) for t in monomials(3, degree)], axis=2)
    expected = np.einsum("qn,nc,qnt->qct", weights, values, terms)
    sizes = (weights @ np.abs(values))[..., None] * [radius ** len(t) for t in monomials(3, degree)]

    def job():
        return Sample(space, None, values, weighted=False).moments(windows, run, degree=degree)

    for moments, spread in counted("spread", "spread", job):
        assert spread > len(at) / 2
        assert_within(moments, expected, sizes, 1e-11)


def test_spreading_is_chosen_for_dense_rows_and_ignores_the_threads(rng):
    x = rng.random((9000, 3))
    y = np.sin(3 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x))
    options = {"degree": 2, "bandwidth": 0.12}
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, workers=1, **options).predict()
    assert served["spread"] > len(x) / 2
    np.testing.assert_array_equal(fitted, ps.local_polynomial(x, y, workers=2, **options).predict())
    expected, sizes, _ = least_squares(x, y, x[:20], kernel_weights(x, x[:20], 0.12, "gaussian"), 2)
    assert_within(fitted[:20], expected[:, 0], sizes)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("shape", UNEVEN)
def test_a_swept_quantile_solves_its_linear_programme(rng, shape, degree):
    x = make_points(rng, shape, 1500, 1)
    y, w = np.sin(6 * x[:, 0]) + rng.standard_t(2, len(x)) / 3, rng.uniform(0.5, 2, len(x))
    at = np.linspace(*np.quantile(x, [0.02, 0.9]), 600)
    fit = ps.local_quantile(x, y, weights=w, q=0.8, degree=degree, bandwidth=0.15)
    some = at[77::200]
    weights = kernel_weights(x, some, 0.15, "gaussian") * w
    expected = local_programme(x, y, some, weights, 0.8, degree)
    with forced_route("direct") as served:
        one_by_one = fit.predict(at)
    assert served["sliding"] == 0
    for quantiles, swept in counted("sliding", "sliding", lambda: fit.predict(at)):
        assert swept > len(at) / 2
        assert_within(quantiles[77::200], expected, 1)
        assert_within(quantiles, one_by_one, 1)


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["counts", "steps", "even", "offset", "cycle", "levels"]),
    degree=st.integers(0, 3),
    bandwidth=st.floats(0.02, 2),
)
def test_a_sweep_ends_where_each_query_alone_would(seed, kind, degree, bandwidth):
    """Ties in y make vertices degenerate, and even rows make several of them optimal."""
    rng = np.random.default_rng(seed)
    x = np.arange(601) / 600 if kind == "even" else rng.random(601)
    y = {
        "counts": rng.poisson(2 * x),
        "steps": 1e12 * (x < 0.5) + np.sin(40 * x),
        "even": x**2,
        "offset": 1e6 + rng.normal(size=len(x)),
    }.get(kind, np.sin(6 * x) + rng.normal(size=len(x)))
    at = (x[1:] + x[:-1]) / 2 if kind == "even" else None
    options = {"bandwidth": bandwidth, "period": 1 if kind == "cycle" else None}
    if kind == "levels":
        x = np.c_[x, rng.integers(2, size=len(x))]
        options = {"bandwidth": [bandwidth, 0.2], "categorical": [1]}
    fit = ps.local_quantile(x, y, q=[0.1, 0.5], degree=degree, **options)
    with forced_route("direct"):
        expected = fit.predict(at)
    assert_within(fit.predict(at), expected, 1 + np.abs(expected))


@pytest.mark.parametrize("shape", UNEVEN)
def test_interpolated_variances_sum_the_squared_weights(rng, shape):
    x, run = make_points(rng, shape, 2000, 1), make_run(1)
    w, values = rng.uniform(0.5, 2, len(x)), rng.exponential(size=(len(x), 2))
    at = np.linspace(*np.quantile(x, [0.01, 0.9]), 8000)[:, None]
    space = make_space(x, np.array([0.1]), GAUSSIAN, None)
    fitted, summed = Sample(space, w, values), Sample(space, None, values, weighted=False)
    windows, expected = Windows(GAUSSIAN, at, space.squared_radius), []
    for a, weights in zip(at[::401], kernel_weights(x, at[::401], 0.1, "gaussian"), strict=True):
        root = np.sqrt(weights * w)
        equivalent = np.linalg.pinv(root[:, None] * (x - a) ** np.arange(3))[0] * root / w
        expected.append(equivalent**2 @ values)

    def variances():
        return LocalFits.for_sums(fitted, 2, windows, run).power_sums(summed, run)

    for sums, interpolated in counted(None, "interpolated", variances):
        # The fits alone could account for one count of each query.
        assert interpolated > 1.25 * len(at)
        assert_within(sums[::401], np.array(expected), sums[::401], 2e-9)


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_far_rows_stay_out_of_the_condensed_cells(rng, instruction_set, order):
    x = np.r_[rng.lognormal(size=20_000), -40, -40.3, 1e9, 1e9 + 0.1, -1e30]
    x = np.sort(x) if order == "sorted" else rng.permutation(x)
    y, ranks = rng.normal(size=len(x)), np.argsort(x)
    some = ranks[np.r_[:8, 8:-150:1000, -150:0]]
    weights = kernel_weights(x, x[some], 0.3, "gaussian")
    sums = ps.kernel_sum(x, values=y, bandwidth=0.3)
    assert_within(sums[some], weights @ y, weights @ np.abs(y))
    expected, sizes, conditions = least_squares(x, y, x[some], weights, 1)
    fitted = ps.local_polynomial(x, y, bandwidth=0.3).predict()[some]
    assert_within(fitted[conditions < 300], expected[conditions < 300, 0], sizes[conditions < 300])
    assert fitted[0] == y[ranks[0]]


def test_a_far_row_without_a_value_still_sees_the_others(rng):
    x, values = np.r_[rng.random(20_000), 30][:, None], np.r_[np.ones(20_000), 0][:, None]
    space = make_space(x, np.array([0.1]), GAUSSIAN, None)
    windows = Windows(GAUSSIAN, None, space.squared_radius)
    found = log_totals(Sample(space, None, values, weighted=False), windows, make_run(1))
    expected = special.logsumexp(-(((x[:-1] - 30) / 0.1) ** 2) / 2)
    assert_within(found[-1, 0], expected, abs(expected))


def on_the_earth(rng, shape, n, corner):
    """Most lie within 6° north and east of the corner."""
    return np.minimum(make_points(rng, shape, n, 2), 1.5) * 6 + corner


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize(
    ("shape", "corner"),
    [("clustered", (40, 5)), ("skewed", (-2, 178)), ("rounded", (-66, -183))],
)
def test_the_grid_on_the_earth_equals_the_definition(rng, shape, corner, degree):
    """In Europe, and across the date line at the equator and far south."""
    x = on_the_earth(rng, shape, 900, corner)
    y, w = np.sin(x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), rng.uniform(0.5, 2, len(x))
    at = x[np.argsort(np.abs(x - np.median(x, axis=0)).max(axis=1))[:300:20]]
    bandwidth = 8 if shape == "clustered" else 70
    expected, sizes, _ = PLACES.fits(x, y, at, [bandwidth] * 2, "gaussian", degree, w)
    options = {"weights": w, "degree": degree, "bandwidth": bandwidth, "metric": "earth"}

    def fitted():
        return ps.local_polynomial(x, y, **options).predict(at)

    for found, gridded in counted("sphere", "sphere", fitted):
        assert gridded > len(at) / 2
        assert_within(found, expected[:, 0], sizes)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(UNEVEN),
    latitude=st.sampled_from([-90, -75, -3, 50, 81]),
    longitude=st.sampled_from([-4, 176, 355]),
    bandwidth=st.floats(30, 450),
)
def test_sums_on_the_earth_stay_accurate_away_from_the_rows(
    seed, shape, latitude, longitude, bandwidth
):
    rng = np.random.default_rng(seed)
    x = on_the_earth(rng, shape, 200, (latitude, longitude))
    at = np.r_[x[:10], rng.uniform(-3, 9, (20, 2)) + np.array([latitude, longitude])]
    at[:, 0], values = at[:, 0].clip(-90, 90), rng.standard_cauchy(len(x))
    with forced_route("sphere"):
        sums = ps.kernel_sum(x, at=at, values=values, bandwidth=bandwidth, metric="earth")
    expected = PLACES.sums(x, at, np.c_[values, np.abs(values)], [bandwidth] * 2, "gaussian")
    assert_within(sums, *expected.T)


def test_the_grid_on_the_earth_serves_slopes_held_out_rows_and_widened_windows(rng):
    x = on_the_earth(rng, "skewed", 700, (-40, 177))
    y = np.sin(x) @ [1, 2] + rng.normal(0, 0.3, len(x))

    def results():
        fit = ps.local_polynomial(x, y, bandwidth=60, min_neighbors=12, metric="earth")
        density = ps.kernel_density(x, bandwidth=60, metric="earth")
        return fit.predict(), fit.gradient(x), density.pdf(exclude_self=True)

    with forced_route("direct"):
        expected = results()
    with forced_route("sphere") as served:
        found = results()
    assert served["sphere"] > 2 * len(x)
    for values, truth in zip(found, expected, strict=True):
        assert_within(values, truth, np.abs(truth).mean())


def test_the_grid_closes_around_the_whole_earth(rng):
    """It serves the lower latitudes, and leaves the others to the tree."""
    x = PLACES.draw(rng, 3000)
    y = np.sin(np.radians(3 * x[:, 1])) + rng.normal(0, 0.3, len(x))
    at = np.r_[[[90, 0], [-90, 10], [0, 180], [1, -180], [-1, 0]], x[:25]]
    with forced_route("sphere") as served:
        fitted = ps.local_polynomial(x, y, bandwidth=300, metric="earth").predict(at)
    assert served["sphere"] > len(at) / 2
    expected, sizes, _ = PLACES.fits(x, y, at, [300, 300], "gaussian", 1)
    assert_within(fitted, expected[:, 0], sizes)


def test_dense_places_choose_the_grid_and_ignore_the_threads(rng):
    x, z = on_the_earth(rng, "uniform", 9000, (40, 177)), rng.normal(size=9000)
    y = np.sin(x[:, 0]) + z + rng.normal(0, 0.3, len(x))

    def results(workers):
        options = {"bandwidth": 50, "metric": "earth", "workers": workers}
        limits = ps.local_polynomial(x, y, **options).interval(x[:20])
        coefficients = ps.varying_coefficients(x, y, z, **options).coefficients()
        return limits.center, limits.standard_error, coefficients

    with forced_route(None) as served:
        found = results(1)
    assert served["sphere"] > 1.8 * len(x)
    with forced_route("direct"):
        expected = results(2)
    for values, threaded, truth in zip(found, results(2), expected, strict=True):
        np.testing.assert_array_equal(values, threaded)
        assert_within(values, truth, np.abs(truth).mean(axis=0))


@pytest.mark.parametrize("elsewhere", [0, 400])
@pytest.mark.parametrize("corner", [(5, 179.99), (-35, -140)])
def test_the_grid_allows_for_the_rounding_of_angles(rng, corner, elsewhere):
    """In a tight cluster, a fit is so sensitive to its query that a nanometre matters. With most
    rows `elsewhere`, the grid measures the clusters' angles from far away."""
    bandwidth, degrees = 0.22, 0.22 / 111
    offsets = rng.normal(size=(4, 60, 2))
    offsets -= offsets.mean(axis=1, keepdims=True)
    centres = corner + 12 * degrees * np.arange(4)[:, None, None]
    x = np.r_[(centres + 0.004 * degrees * offsets).reshape(-1, 2), rng.random((elsewhere, 2)) / 50]
    y = np.r_[offsets.sum(axis=2).ravel(), np.ones(elsewhere)]
    at = (centres + 2e-6 * degrees * offsets).reshape(-1, 2)
    fit = ps.local_polynomial(x, y, bandwidth=bandwidth, metric="earth")
    with forced_route("careful"):
        expected = fit.predict(at)
    for fitted, gridded in counted("sphere", "sphere", lambda: fit.predict(at)):
        assert gridded > len(at) / 2 or elsewhere
        assert_within(fitted, expected, 1)


STEEP = {
    "along a column": lambda x: np.exp(-30 * x[:, 0]),
    "slanting": lambda x: np.exp(14 * x[:, 0] - 20 * x[:, -1]),
    "curved": lambda x: np.exp(-50 * ((x - 0.3) ** 2).sum(axis=1)),
}


@pytest.mark.parametrize("trend", STEEP)
@pytest.mark.parametrize("shape", ["uniform", *UNEVEN])
def test_a_tilted_fit_equals_its_definition(rng, shape, trend):
    """Most windows rest on heavy rows several bandwidths away."""
    x, at = make_points(rng, shape, 2000, 2), rng.random((100, 2))
    y, w = np.sin(4 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), STEEP[trend](x.clip(0, 2))
    weights = kernel_weights(x, at, 0.2, "gaussian") * w
    for degree in 0, 1:
        expected, sizes, conditions = least_squares(x, y, at, weights, degree)
        sound = conditions < 1000
        fit = ps.local_polynomial(x, y, weights=w, degree=degree, bandwidth=0.2)
        for fitted, tilted in counted("tilted", "tilted", partial(fit.predict, at)):
            # Five tight clusters hardly determine a slope, so the route must refuse those fits.
            assert tilted > 0.8 * len(at) or (shape == "clustered" and degree > 0)
            assert_within(fitted[sound], expected[sound, 0], sizes[sound])


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    route=st.sampled_from(["series", "tilted"]),
    shape=st.sampled_from(SHAPES),
    dim=st.integers(1, 2),
    bandwidth=st.floats(0.02, 0.5),
    slope=st.floats(0, 200),
    offset=st.sampled_from([0, 1.7e6]),
)
def test_moments_of_steep_values_stay_accurate(seed, route, shape, dim, bandwidth, slope, offset):
    """The second column falls in another direction than the first, which chooses the tilt."""
    rng, run = np.random.default_rng(seed), make_run(1)
    x, at = make_points(rng, shape, 400, dim), rng.uniform(-0.5, 1.5, (60, dim)) + offset
    values = np.exp(slope * x.clip(0, 1) @ rng.uniform(-1, 1, (dim, 2)))
    values[:, 1] *= rng.standard_cauchy(len(x))
    x += offset
    space = make_space(x, np.full(dim, bandwidth), GAUSSIAN, None)
    windows = Windows(GAUSSIAN, at, space.squared_radius)
    with forced_route(route):
        moments = Sample(space, None, values, weighted=False).moments(windows, run, degree=3)
    weights = kernel_weights(x, at, bandwidth, "gaussian")
    seen = weights.max(axis=1) > 1e-100
    cubes = ((x[:, -1] - at[:, -1:]) * space.scale[-1]) ** 3
    sizes = (weights * (np.abs(cubes) + space.squared_radius**1.5)) @ np.abs(values)
    assert_within(moments[seen, :, 0], (weights @ values)[seen], (weights @ np.abs(values))[seen])
    assert_within(moments[seen, :, -1], ((weights * cubes) @ values)[seen], sizes[seen])


@pytest.mark.parametrize("period", [None, [None, 1]])
def test_a_tilt_serves_slopes_limits_held_out_rows_and_a_giant(rng, period):
    x = rng.random((1200, 2))
    y, w = np.sin(4 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), np.exp(-30 * x[:, 0])
    options = {"weights": w, "bandwidth": 0.1, "period": period}

    def results():
        fit = ps.local_polynomial(x, y, **options)
        density = ps.kernel_density(x, **options).pdf(exclude_self=True)
        spoilt = ps.local_polynomial(x, np.r_[1e20, y[1:]], degree=0, **options).predict()
        errors = fit.interval(x[:50]).standard_error
        return fit.predict(), fit.gradient(x) / 10, np.log(density), spoilt, np.log(errors)

    with forced_route("direct"):
        expected = results()
    with forced_route("tilted") as served:
        found = results()
    assert served["tilted"] > 2 * len(x)
    for values, truth in zip(found, expected, strict=True):
        assert_within(values, truth, 1 + np.abs(truth))


@pytest.mark.parametrize(
    ("slope", "bandwidth", "route"), [(30, 0.05, "series"), (100, 0.05, "tilted")]
)
def test_steep_weights_stay_off_the_tree_and_ignore_the_threads(rng, slope, bandwidth, route):
    """The mild slope needs no tilt, but its errors must not be judged by the heaviest rows."""
    x = rng.random((20_000, 2))
    y, w = np.sin(4 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), np.exp(-slope * x[:, 0])
    options = {"weights": w, "bandwidth": bandwidth}
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, workers=1, **options).predict()
    assert served[route] > 0.8 * len(x)
    np.testing.assert_array_equal(fitted, ps.local_polynomial(x, y, workers=2, **options).predict())
    weights = kernel_weights(x, x[:30], bandwidth, "gaussian") * w
    expected, sizes, _ = least_squares(x, y, x[:30], weights, 1)
    assert_within(fitted[:30], expected[:, 0], sizes)
