"""Cycles, the sphere and categories against their definitions, on every route."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import KERNELS, assert_within
from reference.geometry_definitions import CASES, Columns

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._core import Sample
from pysmooth._data.description import Description
from pysmooth._data.reader import read_rows
from pysmooth._noise.variances import ClusterSandwich
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.kernels import KERNELS as SHAPES
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import ROUTES, Windows, forced_route


def data(rng, columns, n=300, m=14, levels=3):
    x, at = columns.draw(rng, n, levels), columns.draw(rng, m, levels)
    return x, np.sin(x.sum(axis=1)) + rng.normal(size=n), at


def check_fit(columns, x, y, at, bandwidth, kernel, degree, weights=None, least=0.5):
    options = {"bandwidth": bandwidth, "kernel": kernel, "degree": degree, "weights": weights}
    fit = ps.local_polynomial(columns.given(x), y, fill_value=0, **options, **columns.options())
    expected, sizes, conditions = columns.fits(x, y, at, bandwidth, kernel, degree, weights)
    sound = conditions < 300
    assert sound.mean() >= least
    assert_within(fit.predict(columns.given(at))[sound], expected[sound, 0], sizes[sound])
    return fit, expected, sizes, sound


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov", "tricube"])
@pytest.mark.parametrize("case", CASES)
def test_fits_and_sums_on_every_route(case, kernel, instruction_set, rng):
    columns, bandwidth = CASES[case]
    x, y, at = data(rng, columns)
    degree = 1 + (len(columns.measured) < 3)
    sums, sizes = columns.sums(x, at, np.c_[y, abs(y)], bandwidth, kernel).T
    fits, scales, conditions = columns.fits(x, y, at, bandwidth, kernel, degree)
    sound, options = (
        conditions < 300,
        {"bandwidth": bandwidth, "kernel": kernel} | columns.options(),
    )
    assert sound.mean() > 0.5
    x, at = columns.given(x), columns.given(at)
    for route in (None, *ROUTES):
        with forced_route(route):
            assert_within(ps.kernel_sum(x, at, values=y, **options), sums, sizes)
            fit = ps.local_polynomial(x, y, degree=degree, fill_value=0, **options)
            assert_within(fit.predict(at)[sound], fits[sound, 0], scales[sound])


@pytest.mark.parametrize("case", CASES)
def test_many_rows_stay_on_the_fast_routes(case, rng):
    columns, bandwidth = CASES[case]
    x, y, _ = data(rng, columns, 3000 if len(columns.measured) > 1 else 20_000)
    fit = ps.local_polynomial(columns.given(x), y, bandwidth=bandwidth, **columns.options())
    with forced_route(None) as served:
        fitted = fit.predict()
    assert served["careful"] < 0.02 * len(x)
    expected, sizes, _ = columns.fits(x, y, x[:4], bandwidth, "gaussian", 1)
    assert_within(fitted[:4], expected[:, 0], sizes)


@pytest.mark.parametrize("case", ["cycle", "cycle and line", "torus"])
def test_a_cycle_of_many_queries_needs_no_images(case, instruction_set, rng):
    columns, bandwidth = CASES[case]
    x, y, at = data(rng, columns, 400, 200)
    route, kernel = ("sliding", "biweight") if case == "cycle" else ("series", "gaussian")
    at[:3] = np.nextafter(0, [[-1], [0], [1]]) * 1e300
    with forced_route(route) as served:
        check_fit(columns, x, y, at[:20], bandwidth, kernel, 1)
    assert served[route] >= 15
    assert served.total() < 25


@pytest.mark.filterwarnings("ignore:.*no point with weight")
@pytest.mark.parametrize("case", CASES)
def test_derivatives_follow_the_columns(case, rng):
    columns, bandwidth = CASES[case]
    x, y, at = data(rng, columns)
    fit, expected, sizes, sound = check_fit(columns, x, y, at, bandwidth, "gaussian", 2)
    measured, dim = columns.measured, len(columns.measured)
    lengths = columns.lengths(bandwidth)[measured]
    gradient, hessian = fit.gradient(columns.given(at)), fit.hessian(columns.given(at))
    assert np.isnan(np.delete(gradient, measured, axis=1)).all()
    assert np.isnan(np.delete(hessian, measured, axis=2)).all()
    errors = (gradient[:, measured] - expected[:, 1 : 1 + dim]) * lengths
    assert_within(errors[sound], 0, sizes[sound, None], 1e-8)
    first = hessian[:, measured[0], measured] / np.r_[2, np.ones(dim - 1)]
    errors = (first - expected[:, 1 + dim : 1 + 2 * dim]) * lengths * lengths[0]
    assert_within(errors[sound], 0, sizes[sound, None], 1e-8)
    assert (fit.local_degree(columns.given(at))[sound] == 2).all()


@pytest.mark.parametrize("order", [1, 2])
def test_limits_of_derivatives_follow_the_columns(order, rng):
    # On a small patch of the equator, with its levels apart, a fit is that of a plane.
    flat, y = rng.uniform(0, 1e-3, (900, 3)), rng.normal(size=(900, 2))
    x, at = np.c_[np.arange(900) % 2, flat], np.array([[0, 4e-4, 5e-4, 6e-4]])
    options = {"degree": 2, "noise": "independent"}
    fit = ps.local_polynomial(
        x, y, bandwidth=[0, 3e-4, 3e-4, 4e-4], metric="sphere", categorical=0, **options
    )
    plane = ps.local_polynomial(flat[::2], y[::2], bandwidth=[3e-4, 3e-4, 4e-4], **options)
    found, expected = (
        fit.interval(at, derivative=order),
        plane.interval(at[:, 1:], derivative=order),
    )
    assert np.isnan(found.upper[:, :, 0]).all()
    assert np.isnan(found.upper[..., 0]).all()
    measured = (..., *[slice(1, None)] * order)
    np.testing.assert_allclose(found.center[measured], expected.center, 1e-4)
    np.testing.assert_allclose(found.standard_error[measured], expected.standard_error, 1e-4)


def space_of(columns, x, bandwidth, kernel):
    description = Description(**columns.options())
    rows = read_rows(columns.given(x), None, "raise", description)
    return make_space(rows.x, np.array(bandwidth), SHAPES[kernel], rows.layout.geometry)


@pytest.mark.parametrize("kernel", ["gaussian", "biweight"])
@pytest.mark.parametrize("route", [None, "series", "direct", "careful"])
@pytest.mark.parametrize("case", CASES)
def test_a_held_out_row_leaves_with_its_copies(case, route, kernel, rng):
    columns, bandwidth = CASES[case]
    x, y, _ = data(rng, columns)
    # Rows that share a place but not their levels stay in each other's fits.
    if columns.measured != list(range(x.shape[1])):
        x[-8:, columns.measured] = x[:8, columns.measured]
    space, run = space_of(columns, x, bandwidth, kernel), make_run(1)
    windows = Windows(SHAPES[kernel], None, space.squared_radius, leave_out=np.ones(len(x), bool))
    with forced_route(route):
        found = Sample(space, None, y[:, None].copy()).solve(windows, run, degree=1)[0][:, 0, 0]
    checked = 0
    for i in range(8):
        others = np.arange(len(x)) != i
        expected, size, condition = columns.fit(
            x[others], y[others], x[i], columns.lengths(bandwidth), kernel, 1
        )
        if condition < 300:
            checked += 1
            assert_within(found[i], expected[0], size)
    assert checked >= 4


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("case", CASES)
def test_leverages_and_squared_weights_count_a_row_once(case, kernel, instruction_set, rng):
    columns, bandwidth = CASES[case]
    x, y, _ = data(rng, columns, 600)
    space, run, values = space_of(columns, x, bandwidth, kernel), make_run(1), np.c_[y**2]
    windows = Windows(SHAPES[kernel], None, space.squared_radius).some(np.arange(6), space)
    fits = LocalFits.solve(Sample(space, None, values), 1, windows, run)
    lengths = columns.lengths(bandwidth)
    weights = np.array([columns.equivalent(x, a, lengths, kernel, 1)[0] for a in x[:6]])
    np.testing.assert_allclose(fits.leverages, weights.diagonal(), 1e-8)
    squares = fits.power_sums(Sample(space, None, values, weighted=False), run)
    np.testing.assert_allclose(squares, weights**2 @ values, 1e-8)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
@pytest.mark.parametrize("case", CASES)
def test_the_sandwich_of_clusters_weighs_each_row_once(case, kernel, instruction_set, rng):
    columns, bandwidth = CASES[case]
    x, y, _ = data(rng, columns, 600)
    rows = read_rows(columns.given(x), None, "raise", Description(**columns.options()))
    space, run, clusters = space_of(columns, x, bandwidth, kernel), make_run(1), np.arange(600) % 40
    windows = Windows.of_bandwidth(SHAPES[kernel], space, rows.x[:5])
    fits = LocalFits.solve(Sample(space, None, np.c_[y]), 1, windows, run)
    lengths, members = columns.lengths(bandwidth), np.eye(40)[clusters]
    weights = np.array([columns.equivalent(x, a, lengths, kernel, 1)[0] for a in x[:5]])
    norms = np.square(weights).sum(axis=1, keepdims=True)
    expected = np.square((weights * y) @ members / (1 - weights**2 @ members / norms)).sum(axis=1)
    sandwich = ClusterSandwich(space, rows.x, clusters, None, np.c_[y], run)
    np.testing.assert_allclose(sandwich.variances(fits, norms, run)[0][:, 0], expected, 1e-8)


def test_a_place_and_a_line_are_too_many_axes_for_proxies(rng):
    columns = Columns(("lat", "lon", None))
    x, y, at = data(rng, columns, 5000, 4)
    check_fit(columns, x / [9, 9, 1], y, at / [9, 9, 1], [20_000, 20_000, 50], "epanechnikov", 1)
    check_fit(columns, x / [9, 9, 1], y, at / [9, 9, 1], [20_000, 20_000, 50], "uniform", 1)


def test_effective_df_counts_the_copies_of_a_row(rng):
    columns, bandwidth = CASES["wide cycle"]
    x, y, _ = data(rng, columns, 40)
    trace = sum(
        columns.equivalent(x, a, np.array(bandwidth), "gaussian", 1)[0][i] for i, a in enumerate(x)
    )
    fit = ps.local_polynomial(x, y, bandwidth=bandwidth, period=24)
    assert fit.effective_df == pytest.approx(trace, rel=1e-9)
    assert trace == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("levels", [40, 400])
@pytest.mark.parametrize("share", [0.0, 1e-3, 0.5])
@pytest.mark.filterwarnings("ignore:no row has the level")
def test_many_levels_and_unseen_ones(levels, share, rng):
    columns = Columns((None, "category", "category"))
    x, y, at = data(rng, columns, 1500, 30, levels)
    x[:, 2] %= 3
    x[:, 0] = x[:, 0].round(1 if levels == 40 else 9)
    at[:, 2] %= 4
    at[:3, 1] = -7
    expected, sizes = columns.sums(x, at, np.c_[y, abs(y)], [0.5, share, 0.3], "gaussian").T
    for route in None, "careful":
        with forced_route(route):
            found = ps.kernel_sum(x, at, values=y, bandwidth=[0.5, share, 0.3], categorical=[1, 2])
        assert_within(found, expected, sizes)
    check_fit(columns, x, y, at, [0.5, share, 0.3], "gaussian", 0, rng.random(1500))


def test_categories_alone(rng):
    columns = Columns(("category", "ordered"))
    x, y, at = data(rng, columns)
    expected = columns.sums(x, at, np.c_[y, y**0], [0.1, 0.5], "gaussian")
    for kernel in "gaussian", "tricube":
        options = {"bandwidth": [0.1, 0.5], "kernel": kernel, "categorical": [0, 1]}
        fit = ps.local_polynomial(columns.given(x), y, **options)
        np.testing.assert_allclose(fit.predict(columns.given(at)), np.divide(*expected.T), 1e-12)
    assert np.isnan(fit.gradient()).all()


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("centre", [(90, 0), (-89.9, 77), (10, 180), (0, 0)])
def test_the_poles_and_the_date_line_are_not_special(centre, degree, rng):
    columns = Columns(("lat", "lon"))
    x = rng.normal(centre, (0.5, 0.5 if abs(centre[0]) < 80 else 200), (400, 2))
    x[:, 0] = np.where(abs(x[:, 0]) > 90, np.sign(x[:, 0]) * 180 - x[:, 0], x[:, 0])
    at = np.vstack([x[:8], centre, (centre[0], centre[1] - 360), (centre[0], centre[1] + 0.1)])
    y = rng.normal(size=400)
    fit, expected, sizes, _ = check_fit(columns, x, y, at, [30, 30], "gaussian", degree, least=1)
    if degree:
        assert_within(30 * fit.gradient(at), 30 * expected[:, 1:3], sizes[:, None], 1e-8)


def test_places_along_a_great_circle_have_no_slope_across_it(rng):
    north = rng.uniform(10, 20, 200)
    y, at = rng.normal(size=200), np.linspace(11, 19, 9)
    fit = ps.local_polynomial(np.c_[north, np.full(200, 37.0)], y, bandwidth=1, metric="sphere")
    equator = ps.local_polynomial(np.c_[np.zeros(200), north], y, bandwidth=1, metric="sphere")
    queries = np.c_[at, np.full(9, 37.0)]
    np.testing.assert_allclose(fit.predict(queries), equator.predict(np.c_[0 * at, at]), atol=1e-10)
    assert np.isnan(fit.gradient(queries)[:, 1]).all()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("periods", [0.02, 0.5, 1.0, 4.3])
def test_a_cycle_is_its_data_repeated(kernel, periods, rng):
    x, y, at = rng.uniform(0, 24, 150), rng.normal(size=150), np.linspace(-3, 27, 11)
    copies = 24 * np.arange(-50, 51)[:, None]
    options = {"bandwidth": 24 * periods, "kernel": kernel, "fill_value": 0}
    repeated = ps.local_polynomial((x + copies).ravel(), np.tile(y, 101), **options)
    found = ps.local_polynomial(x, y, period=24, **options).predict(at)
    np.testing.assert_allclose(found, repeated.predict(at), atol=2e-9)


def test_a_query_far_from_a_cluster_sees_it_from_both_sides():
    x = np.random.default_rng(0).normal(1, 0.01, (50, 1))
    columns, at = Columns((2.0,)), np.array([[0.0], [1.999], [0.4]])
    expected = np.log(columns.sums(x, at, np.ones(50), [0.04], "gaussian") / 50 / 0.04)
    found = ps.kernel_density(x, bandwidth=0.04, period=2).logpdf(at)
    np.testing.assert_allclose(found, expected - np.log(2 * np.pi) / 2, 1e-11)


@pytest.mark.parametrize("case", ["cycle", "cycle and line", "category", "torus"])
@pytest.mark.parametrize("span", [0.1, 0.95])
def test_a_span_takes_each_row_once(case, span, rng):
    columns, bandwidth = CASES[case]
    x, y, at = data(rng, columns)
    lambdas = {j: bandwidth[j] for j in columns.of_kind("category")}
    fit = ps.local_polynomial(x, y, span=span, bandwidth=lambdas or "auto", **columns.options())
    assert fit.bandwidth == (lambdas or None)
    reach = np.sort(columns.distances(x, at), axis=1)[:, int(span * len(x)) - 1]
    for a, radius, found in zip(at[:5], reach, fit.predict(at), strict=False):
        lengths = np.array([lambdas.get(j, radius) for j in range(x.shape[1])])
        expected, size, _ = columns.fit(x, y, a, lengths, "tricube", 1)
        assert_within(found, expected[0], size)


@pytest.mark.parametrize("kernel", ["tricube", "biweight", "epanechnikov"])
def test_a_span_slides_across_the_seam(kernel, instruction_set, rng):
    columns, _ = CASES["cycle"]
    x, y, _ = data(rng, columns, 5000)
    with forced_route(None) as served:
        fitted = ps.local_polynomial(x, y, span=0.3, kernel=kernel, **columns.options()).predict()
    assert served["sliding"] > 0.99 * len(x)
    reach = np.sort(columns.distances(x, x[:12]), axis=1)[:, 1499]
    for a, radius, found in zip(x, reach, fitted, strict=False):
        expected, size, _ = columns.fit(x, y, a, np.array([radius]), kernel, 1)
        assert_within(found, expected[0], size)


def test_a_rare_level_widens_until_its_leverage_is_limited(rng):
    columns, x = Columns((None, "category")), np.c_[rng.uniform(0, 10, 400), np.arange(400) < 6]
    y, at = rng.normal(size=400), np.c_[np.linspace(0.5, 9.5, 7), np.ones(7)]
    fit = ps.local_polynomial(x, y, bandwidth=[0.2, 1e-3], min_neighbors=3, categorical=1)
    for a, found in zip(at, fit.predict(at), strict=True):

        def leverage(length, a=a):
            return columns.equivalent(x, a, np.array([length, 1e-3]), "gaussian", 1)[1]

        low, high, limit = 0.2, 50.0, 1 + 2 * leverage(1e6)
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (middle, high) if leverage(middle) > limit else (low, middle)
        expected, size, _ = columns.fit(x, y, a, np.array([high, 1e-3]), "gaussian", 1)
        assert_within(found, expected[0], size, 1e-8)
    apart = {"bandwidth": [0.2, 0], "kernel": "triweight", "min_neighbors": 3, "categorical": 1}
    assert np.isfinite(ps.local_polynomial(x, y, **apart).predict(at)).all()


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_widening_far_along_another_column_ends(kernel, rng):
    x = np.c_[rng.uniform(0, 24, 200), rng.normal(size=200)]
    fit = ps.local_polynomial(x, 3 * x[:, 1], kernel=kernel, period=[24, None])
    np.testing.assert_allclose(fit.predict([[5, 40], [23, -1e5]]), [120, -3e5], 1e-6)


def test_an_infinite_bandwidth_does_not_weigh_the_rows(rng):
    x, y, at = data(rng, Columns((None, None)))
    fit, *_ = check_fit(Columns((None, None)), x, y, at, [0.5, np.inf], "triangular", 1)
    assert fit.bandwidth.tolist() == [0.5, np.inf]
    cyclic = ps.local_polynomial(x, y, bandwidth=[0.5, np.inf], period=[None, 1])
    alone = ps.local_polynomial(x[:, 0], y, bandwidth=0.5)
    np.testing.assert_allclose(cyclic.predict(at), alone.predict(at[:, 0]), atol=1e-10)


@given(st.sampled_from(sorted(CASES)), st.integers(0, 2**32), st.floats(0.3, 1), st.integers(1, 60))
@pytest.mark.filterwarnings("ignore:no row has the level")
def test_sums_on_few_and_tied_rows(case, seed, shrink, n):
    (columns, bandwidth), rng = CASES[case], np.random.default_rng(seed)
    x, y, at = data(rng, columns, n, 5)
    x, bandwidth = x[rng.integers(n, size=n)], np.multiply(bandwidth, shrink)
    kernel, at = rng.choice(["gaussian", "triangular", "triweight"]), np.vstack([at, x[:2]])
    expected, sizes = columns.sums(x, at, np.c_[y, abs(y)], bandwidth, kernel).T
    options = {"values": y, "bandwidth": bandwidth, "kernel": str(kernel)} | columns.options()
    assert_within(ps.kernel_sum(columns.given(x), columns.given(at), **options), expected, sizes)


@pytest.mark.parametrize("case", ["torus", "earth", "ordered"])
def test_threads_do_not_change_the_bits(case, rng):
    columns, bandwidth = CASES[case]
    x, y, _ = data(rng, columns, 4000)
    options = {"bandwidth": bandwidth, "min_neighbors": 9} | columns.options()
    one, four = (ps.local_polynomial(columns.given(x), y, workers=w, **options) for w in (1, 4))
    np.testing.assert_array_equal(one.predict(), four.predict())
