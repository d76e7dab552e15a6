"""Every route, forced, against the definition."""

import numpy as np
import pytest
from reference.definitions import (
    KERNELS,
    SHAPES,
    assert_within,
    kernel_weights,
    least_squares,
    make_points,
)

import pysmooth as ps
from pysmooth._base import runtime
from pysmooth._base.runtime import make_run
from pysmooth._core import Sample
from pysmooth._windows import kernels
from pysmooth._windows.equivalent import LocalFits
from pysmooth._windows.space import make_space
from pysmooth._windows.sums import ROUTES, Windows, forced_route


def every_way():
    """Each route on each instruction set, so that one reference serves them all."""
    for name in runtime.available_instruction_sets():
        for route in (None, *ROUTES):
            with runtime.forced_instruction_set(name), forced_route(route) as served:
                yield route, served


def make_case(rng, shape, dim, kernel, n=3000):
    x = make_points(rng, shape, n, dim)
    # Data points, gaps, edges, and a crowd that fills whole tiles.
    crowd = x[0] + rng.normal(0, 0.004, (24, dim))
    at = np.vstack([x[:30], rng.uniform(-0.2, 1.2, (31, dim)), crowd])
    bandwidth = 0.047 * dim if kernel == "gaussian" else 0.137 * dim
    return x, at, bandwidth


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("dim", [1, 2, 3, 5])
def test_sums_equal_the_definition(rng, dim, kernel, shape):
    x, at, bandwidth = make_case(rng, shape, dim, kernel)
    values = rng.normal(size=(len(x), 1 + dim % 2 * 2))
    weights = kernel_weights(x, at, bandwidth, kernel)
    for _ in every_way():
        sums = ps.kernel_sum(x, at, values=values, bandwidth=bandwidth, kernel=kernel)
        assert_within(sums, weights @ values, weights @ np.abs(values))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("dim", "degree"), [(1, 0), (1, 1), (1, 2), (1, 5), (2, 1), (2, 2), (3, 1), (4, 1)]
)
def test_fits_equal_the_definition(rng, dim, degree, kernel, shape):
    x, at, bandwidth = make_case(rng, shape, dim, kernel, n=1500 if dim == 3 else 3000)
    if (dim, kernel) == (3, "gaussian"):
        at, bandwidth = at[-40:], 2 * bandwidth
    y, w = np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), rng.uniform(0.5, 2, len(x))
    weights = kernel_weights(x, at, bandwidth, kernel, rescale=True) * w
    expected, sizes, conditions = least_squares(x, y, at, weights, degree)
    sound = conditions < 300
    assert sound.sum() >= 10
    space = make_space(x, np.full(dim, bandwidth), kernels.GAUSSIAN, None)
    windows = Windows(kernels.KERNELS[kernel], at, space.squared_radius)
    for _ in every_way():
        sample = Sample(space, w, y[:, None])
        values, degrees = sample.solve(windows, make_run(1), degree=degree)
        assert_within(values[sound, 0, 0], expected[sound, 0], sizes[sound])
        np.testing.assert_array_equal(degrees < 0, np.isnan(sizes))
        assert (degrees[sound] == degree).all()
        if degree > 0:
            slopes = sample.solve(windows, make_run(1), degree=degree, order=1)[0]
            truth = expected[sound, 1 : dim + 1]
            assert_within(slopes[sound, 0], truth, sizes[sound, None] / bandwidth + np.abs(truth))


@pytest.mark.parametrize(
    ("dim", "kernel", "route"),
    [(dim, "gaussian", route) for dim in (1, 2, 3) for route in ("series", "proxies")]
    + [(1, kernel, "sliding") for kernel in KERNELS if kernel != "gaussian"]
    + [(1, kernel, "proxies") for kernel in KERNELS]
    + [(dim, kernel, "proxies") for dim in (2, 3) for kernel in ("uniform", "epanechnikov")]
    + [(2, "biweight", "proxies"), (2, "triweight", "proxies")],
)
def test_a_forced_route_answers_by_itself(rng, instruction_set, dim, kernel, route):
    x = rng.random((40_000, dim))
    at = 0.5 + rng.normal(0, 0.002, (40, dim))
    y = 2 + np.sin(6 * x.sum(axis=1))
    bandwidth = 0.45 if dim < 3 or kernel != "gaussian" else 1.5
    weights = kernel_weights(x, at, bandwidth, kernel)
    with forced_route(route) as served:
        sums = ps.kernel_sum(x, at, values=y, bandwidth=bandwidth, kernel=kernel)
    assert served[route] == len(at)
    assert_within(sums, weights @ y, weights @ y)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform", "epanechnikov", "tricube"])
@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("trap", ["huge value", "zeros", "offset"])
def test_nothing_distant_spoils_a_window(rng, dim, kernel, trap):
    x, at, bandwidth = make_case(rng, "uniform", dim, kernel, n=6000)
    bandwidth /= 2
    values = rng.normal(size=len(x))
    if trap == "huge value":
        values[5] = 1e30
    elif trap == "zeros":
        values[x[:, 0] < 0.7] = 0
    else:
        x, at = x + 1.7e9, at + 1.7e9
    weights = kernel_weights(x, at, bandwidth, kernel)
    for _ in every_way():
        sums = ps.kernel_sum(x, at, values=values, bandwidth=bandwidth, kernel=kernel)
        assert_within(sums, weights @ values, weights @ np.abs(values))


@pytest.mark.parametrize("dim", [1, 2, 3])
@pytest.mark.parametrize("shared", [True, False])
def test_second_moments_of_the_weights_alone(rng, dim, shared):
    x, at, bandwidth = make_case(rng, "clustered", dim, "gaussian", n=501)
    lengths = bandwidth * (np.ones(dim) if shared else rng.uniform(1, 2, dim))
    space, w = make_space(x, lengths, kernels.GAUSSIAN, None), rng.uniform(0.5, 2, len(x))
    u, (rows, columns) = (x - at[:, None]) * space.scale, np.triu_indices(dim)
    weights = w * np.exp(-np.square((x - at[:, None]) / lengths).sum(axis=2) / 2)
    terms = np.dstack([np.ones(weights.shape), u, u[..., rows] * u[..., columns]])
    expected = np.einsum("qi,qim->qm", weights, terms)
    sizes = np.einsum("qi,qim->qm", weights, np.maximum(np.abs(terms), 1))
    windows = Windows.of_bandwidth(kernels.GAUSSIAN, space, at)
    for name in runtime.available_instruction_sets():
        with runtime.forced_instruction_set(name), forced_route("direct"):
            found = Sample(space, w, None).moments(windows, make_run(1), degree=2)
        assert_within(found[:, 0], expected, sizes)


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
@pytest.mark.parametrize(("dim", "degree"), [(1, 1), (1, 3), (2, 0), (2, 1), (3, 0)])
def test_crowded_cells_of_the_series(rng, instruction_set, dim, degree, order):
    """Many queries to a cell have their polynomials trimmed, and sorted rows move in batches."""
    x = rng.random((12_000, dim))
    x = x[np.argsort(x[:, 0])] if order == "sorted" else x
    y, w = np.sin(6 * x.sum(axis=1)) + rng.normal(0, 0.3, len(x)), rng.uniform(0.5, 2, len(x))
    some, bandwidth = np.arange(0, len(x), 199), 0.03 * dim**1.5
    with forced_route("series") as served:
        fitted = ps.local_polynomial(x, y, weights=w, degree=degree, bandwidth=bandwidth).predict()
    assert served["series"] > 0.9 * len(x)
    weights = kernel_weights(x, x[some], bandwidth, "gaussian") * w
    expected, sizes, _ = least_squares(x, y, x[some], weights, degree)
    assert_within(fitted[some], expected[:, 0], sizes)


@pytest.mark.parametrize("kernel", ["gaussian", "uniform", "epanechnikov", "tricube"])
@pytest.mark.parametrize("unit", [2.0**-200, 2.0**-22, 2.0**-17, 2.0**48, 2.0**55])
def test_the_direct_loop_with_and_without_its_scale(rng, instruction_set, kernel, unit):
    """Moderate units leave the scale out of the loop. Points lie exactly on the edges."""
    x = np.unique(rng.integers(0, 40, (600, 2)), axis=0).astype(float)
    y = rng.normal(size=len(x))
    expected, sizes, _ = least_squares(x, y, x, kernel_weights(x, x, 10.0, kernel), 1)
    with forced_route("direct"):
        fitted = ps.local_polynomial(x * unit, y, bandwidth=10 * unit, kernel=kernel).predict()
    assert_within(fitted, expected[:, 0], sizes)


@pytest.mark.parametrize("kernel", ["gaussian", "epanechnikov"])
def test_equivalent_kernels_rebuild_the_fit_and_its_sums_of_powers(rng, kernel):
    x, y, w = rng.random((2000, 1)), rng.normal(size=2000), rng.uniform(1, 9, 2000)
    space, run = make_space(x, np.array([0.07]), kernels.GAUSSIAN, None), make_run(1)
    at = np.array([[0.5], [0.0], [1.06], [1.5]])
    windows = Windows(kernels.KERNELS[kernel], at, space.squared_radius)
    for _ in every_way():
        fits = LocalFits.solve(Sample(space, w, y[:, None]), 2, windows, run)
        each = fits.on_line(np.tile(x.T, (len(at), 1)))
        np.testing.assert_allclose(each @ (w * y), np.nan_to_num(fits.estimates[:, 0]), rtol=1e-8)
        values = Sample(space, None, w[:, None], weighted=False)
        for power, tolerance in (2, 1e-8), (4, 1e-5):
            sums = fits.power_sums(values, run, power)[:, 0]
            np.testing.assert_allclose(sums, each**power @ w, rtol=tolerance)


def test_leverages_are_the_same_on_every_route(rng):
    x = rng.random(200)
    trace = np.trace(ps.local_polynomial(x, np.eye(200), degree=3, bandwidth=0.1).predict())
    for _ in every_way():
        fit = ps.local_polynomial(x, x, degree=3, bandwidth=0.1)
        assert fit.effective_df == pytest.approx(trace, rel=1e-9)
