"""The sandwich variances of varying coefficients and likelihoods, on each of their routes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference.definitions import SHAPES, assert_within, kernel_weights, make_points, monomials
from reference.geometry_definitions import CASES
from reference.iterative_definitions import MEANS, local_glm
from scipy import special

import pysmooth as ps
from pysmooth._base import runtime
from pysmooth._base.runtime import make_run
from pysmooth._models.likelihood.model import Extra
from pysmooth._windows.sums import forced_route

UNEVEN = ("clustered", "skewed", "rounded")
ROWS = 300


def on_each_instruction_set(route, job):
    for name in runtime.available_instruction_sets():
        with runtime.forced_instruction_set(name), forced_route(route) as served:
            result = job()
        yield result, served


def draw(rng, shape, dim):
    """Rows, weights, crowded queries and a bandwidth."""
    x = make_points(rng, shape, ROWS, dim)
    at = np.median(x, axis=0) + rng.uniform(-0.05, 0.05, (12, dim))
    return x, rng.uniform(0.5, 2, ROWS), at, np.ptp(x) / 3


def quadratic(offsets):
    return np.column_stack([offsets[:, t].prod(axis=1) for t in monomials(offsets.shape[1], 2)])


def sandwich(scores, shares, clusters):
    """The variance and its degrees of freedom."""
    scores, shares = np.bincount(clusters, scores), np.bincount(clusters, shares) / shares.sum()
    variance = np.sum(scores**2 / np.maximum(1 - np.abs(shares), 0.05))
    return variance, np.sum(shares**2) ** 2 / np.sum(shares**4) - 1


def coefficient_limits(x, y, z, w, clusters, at, bandwidth):
    """The standard errors and half-widths at `at` of an intercept and a slope that vary."""

    def solver(a):
        design = np.column_stack([term * v for term in quadratic(x - a).T for v in (1, z)])
        kernel = kernel_weights(x, a[None], bandwidth, "gaussian")[0] * w
        polynomials = np.linalg.solve(design.T * kernel @ design, design.T)[:2]
        return polynomials * kernel, polynomials**2 * kernel

    hat = np.array([[1, own] @ solver(a)[0] for a, own in zip(x, z, strict=True)])
    leverages = np.minimum(hat.diagonal(), 0.99)
    residuals, found = (y - hat @ y) / np.sqrt(1 - leverages), []
    for a in at:
        for weights, shares in zip(*solver(a), strict=True):
            if clusters is None:
                typical = np.sqrt(np.average(leverages**2, weights=weights**2))
                found.append([weights**2 @ residuals**2 / (1 - typical), 1 / typical])
            else:
                found.append(sandwich(weights * residuals, shares, clusters))
    variances, freedoms = np.reshape(found, (len(at), 2, 2)).transpose(2, 0, 1)
    errors = np.sqrt(variances)
    return errors, errors * special.stdtrit(np.maximum(freedoms, 1), 0.975)


def check_coefficients(rng, shape, dim, clusters, route):
    """Returns the queries that each route answered, for each instruction set."""
    (x, w, at, bandwidth), z = draw(rng, shape, dim), rng.normal(2, 1, ROWS)
    y = z * np.sin(3 * x[:, 0]) + rng.normal(0, 0.3, ROWS)
    options = {"clusters": clusters} if clusters is not None else {"noise": "independent"}
    fit = ps.varying_coefficients(x, y, z, weights=w, degree=1, bandwidth=bandwidth, **options)
    errors, widths = coefficient_limits(x, y, z, w, clusters, at, bandwidth)

    def before_widening_in_gaps():
        return fit._sandwiches.at(at, 0.05, make_run(1))

    before_widening_in_gaps()
    counts = []
    for fields, served in on_each_instruction_set(route, before_widening_in_gaps):
        assert_within(fields[..., 1], errors, errors)
        assert_within(fields[..., 3] - fields[..., 0], widths, widths)
        counts.append(served)
    return counts


@pytest.mark.parametrize(
    ("dim", "route"), [(1, "series"), (2, "series"), (2, "direct"), (2, "careful")]
)
@pytest.mark.parametrize("shape", UNEVEN)
def test_limits_of_coefficients_come_from_moments(rng, shape, dim, route):
    for served in check_coefficients(rng, shape, dim, None, route):
        # The centres and the three sums count once each. Five tight clusters hardly determine a
        # quadratic surface, so the series may refuse those.
        if route != "careful" and (shape, dim) != ("clustered", 2):
            assert served[route] >= 4 * 12


@pytest.mark.parametrize(("dim", "size"), [(1, 1), (1, 3), (2, 3), (1, 25), (2, 25)])
@pytest.mark.parametrize("shape", UNEVEN)
def test_sandwiches_of_coefficients_are_interpolated(rng, shape, dim, size):
    """With the largest clusters, each one's sums are interpolated."""
    for served in check_coefficients(rng, shape, dim, np.arange(ROWS) // size, "interpolated"):
        # In one column, the centres alone account for one count of each query.
        assert served["interpolated"] >= 12 * (2 if dim == 1 else 1)


@pytest.mark.parametrize("shape", UNEVEN)
def test_sandwiches_of_coefficients_take_one_pass(rng, shape):
    for served in check_coefficients(rng, shape, 2, np.arange(ROWS) // 3, "direct"):
        assert served["careful"] == 0 or shape == "clustered"


@pytest.mark.parametrize(
    ("dim", "size", "route"),
    [(1, 3, "interpolated"), (2, 25, "interpolated"), (2, 3, "interpolated"), (2, 3, "direct")],
)
@pytest.mark.parametrize(
    ("shape", "family"), [("clustered", "gamma"), ("skewed", "binomial"), ("rounded", "poisson")]
)
def test_the_sandwich_of_a_link(rng, shape, family, dim, size, route):
    (x, w, at, bandwidth), clusters = draw(rng, shape, dim), np.arange(ROWS) // size
    mean = MEANS[family](np.sin(x.sum(axis=1)))
    y = {"gamma": rng.gamma(3, mean / 3), "poisson": rng.poisson(mean)}.get(
        family, 1.0 * (rng.random(ROWS) < mean)
    )
    kernels, expected = kernel_weights(x, at, bandwidth, "gaussian") * w, []
    polynomials = local_glm(x, y, 1, at, kernels, family, 2)[0]
    for a, kernel, polynomial in zip(at, kernels, polynomials, strict=True):
        mean = MEANS[family](quadratic(x - a) @ polynomial)
        information = {"gamma": 1, "poisson": mean, "binomial": mean * (1 - mean)}[family]
        scores, design = (y - mean) / (mean if family == "gamma" else 1), quadratic(x - a)
        weights = np.linalg.solve(design.T * (kernel * information) @ design, design.T)[0] * kernel
        expected.append(
            [polynomial[0], *sandwich(weights * scores, weights * information, clusters)]
        )
    links, variances, freedoms = np.transpose(expected)
    options = {"family": family, "weights": w, "bandwidth": bandwidth, "clusters": clusters}
    model = ps.local_likelihood(x, y, **options)._models[0]
    unit = links[0] - model.evaluate(at[:1], make_run(1), degree=2)[0][0, 0]
    for found, served in on_each_instruction_set(
        route, lambda: model.evaluate(at, make_run(1), Extra.VARIANCE, 2)[0]
    ):
        assert served[route] >= len(at)
        assert served["careful"] == 0 or (shape, dim) == ("clustered", 2)
        assert_within(found[:, 0] + unit, links, 1)
        # On a line, the variance of many small clusters is interpolated across its faint kinks.
        tolerance = 1e-6 if dim == 1 else 1e-9
        assert_within(np.sqrt(found[:, 2]), np.sqrt(variances), np.sqrt(variances), tolerance)
        assert_within(found[:, 3], freedoms, freedoms**2, tolerance)


def assert_as_from_each_windows_rows(job):
    with forced_route("careful"):
        expected = job()
    with forced_route("direct") as served:
        found = job()
    for values, truth in zip(found, expected, strict=True):
        np.testing.assert_allclose(values, truth, 1e-8)
    return served


@pytest.mark.parametrize("case", CASES)
def test_cycles_places_and_categories(rng, case):
    columns, lengths = CASES[case]
    x, z, clusters = (
        columns.draw(rng, 200, levels=2),
        rng.normal(size=(200, 2)),
        np.arange(200) % 20,
    )
    y, options = rng.poisson(3, 200), {"bandwidth": lengths, "degree": 0, **columns.options()}
    x, at = columns.given(x), columns.given(x[:20])

    def job():
        clustered = ps.varying_coefficients(x, y, z, clusters=clusters, **options)
        counts = ps.local_likelihood(x, y, family="poisson", clusters=clusters, **options)
        plain = ps.varying_coefficients(x, y, z[:, 0], **options)
        return clustered.standard_errors(at), counts.interval(at).upper, plain.interval(at).upper

    assert_as_from_each_windows_rows(job)


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(SHAPES),
    kernel=st.sampled_from(["gaussian", "tricube", "uniform"]),
    window=st.sampled_from([{"bandwidth": 0.08}, {"bandwidth": 0.5}, {"span": 0.4}]),
    giant=st.sampled_from([0, 1e6]),
    intercept=st.booleans(),
)
def test_one_pass_gives_what_each_windows_rows_do(seed, shape, kernel, window, giant, intercept):
    rng = np.random.default_rng(seed)
    x, z, y = make_points(rng, shape, 150, 2), rng.normal(size=150), rng.normal(size=150)
    y[0] += giant
    options = {"kernel": kernel, "intercept": intercept, "clusters": np.arange(150) // 4, **window}
    fit = ps.varying_coefficients(x, y, z, **options)
    fit.predict()
    assert_as_from_each_windows_rows(lambda: [fit.standard_errors()])


def test_many_queries_ignore_the_threads_and_the_batches(rng, monkeypatch):
    x, z, y = rng.random((1500, 2)), rng.normal(size=1500), rng.poisson(2, 1500)
    options, clusters = {"bandwidth": 0.2}, np.arange(1500) % 100

    def job(workers):
        fits = (
            ps.varying_coefficients(x, y, z, workers=workers, **options),
            ps.varying_coefficients(x, y, z, workers=workers, clusters=clusters, **options),
            ps.local_likelihood(
                x, y, family="poisson", workers=workers, clusters=clusters, **options
            ),
        )
        return [fit.interval().upper for fit in fits]

    expected = job(1)
    for found, truth in zip(job(2), expected, strict=True):
        np.testing.assert_array_equal(found, truth)
    monkeypatch.setattr("pysmooth._models.varying.limits._MOST_HELD", 10_000)
    assert_within(ps.varying_coefficients(x, y, z, **options).interval().upper, expected[0], 1)
