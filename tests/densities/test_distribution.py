"""`cdf` and `ppf` of a density in one column."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference.definitions import KERNELS, SHAPES, assert_within, make_points
from reference.density_definitions import density, distribution, mirror_images

import pysmooth as ps


def make_case(rng, shape, kernel, bandwidth):
    """Queries in both tails, in gaps, and in crowds that share an expansion."""
    x = make_points(rng, shape, 700, 1)[:, 0]
    reach = bandwidth * (37 if kernel == "gaussian" else 1)
    depths = reach * np.append(1 - np.geomspace(1e-4, 1, 20), np.linspace(0.99, 0.999, 20))
    inner = np.append(rng.uniform(-0.1, 1.1, 60), x[0] + bandwidth * rng.normal(0, 0.1, 40))
    return x, np.concatenate([x.min() - depths, inner, x[:9], x.max() + depths / 6])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("bandwidth", [0.002, 0.05, 3.0])
def test_cdf_equals_the_definition_in_both_tails(rng, kernel, shape, bandwidth):
    x, at = make_case(rng, shape, kernel, bandwidth)
    weights = np.exp(rng.normal(0, 9, len(x))) if shape == "skewed" else None
    actual = ps.kernel_density(x, bandwidth=bandwidth, kernel=kernel, weights=weights).cdf(at)
    below, above = (distribution(s * x, s * at, bandwidth, kernel, weights) for s in (1, -1))
    assert_within(actual, below, below)
    # Floats near 1 are 1e-16 apart.
    assert_within(1 - actual, above, above + 1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("offset", [1.7e9, -1e14])
def test_an_offset_costs_no_digits(rng, kernel, offset):
    x, at = offset + 90 * rng.random(400), offset + rng.uniform(-2, 92, 90)
    x[0] = -1e20
    expected = distribution(x, at, 1.3, kernel)
    assert_within(ps.kernel_density(x, bandwidth=1.3, kernel=kernel).cdf(at), expected, expected)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bounds", [(0, 1), (0, None), (None, 1), (0, 1.5)], ids=str)
@pytest.mark.parametrize("bandwidth", [0.06, 1.3])
def test_bounded_cdf_is_the_integral_of_the_density(rng, kernel, bounds, bandwidth):
    # The last two put the edge and the centre of a kernel right beside the wall.
    x = np.append(rng.random(4), [bandwidth * (1 + 2e-5) % 1, 3e-6])
    fit = ps.kernel_density(x, bandwidth=bandwidth, kernel=kernel, bounds=bounds)
    start = -12 * bandwidth if bounds[0] is None else 0
    at = np.append(np.geomspace(1e-14, 1, 30), rng.random(20))
    corners = np.ravel(mirror_images(x[:, None] + bandwidth * np.arange(-1, 2), *bounds, 2))
    knots = np.concatenate([at, corners, np.linspace(start, 1, 100)])
    knots = np.unique(knots[(knots >= start) & (knots <= 1)])
    nodes, factors = np.polynomial.legendre.leggauss(8)
    points = knots[:-1, None] + np.diff(knots)[:, None] * (nodes + 1) / 2
    heights = density(x, points.ravel(), bandwidth, kernel, bounds=[bounds]).reshape(-1, 8)
    masses = np.append(0, np.cumsum(heights @ factors / 2 * np.diff(knots)))
    expected = masses[knots.searchsorted(at)]
    assert_within(fit.cdf(at), expected, expected)
    assert fit.cdf([-99, 99]).tolist() == [0, 1]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shape", SHAPES)
def test_ppf_inverts_cdf_in_both_tails(rng, kernel, shape):
    x = make_points(rng, shape, 500, 1)[:, 0]
    fit = ps.kernel_density(x, bandwidth=0.03, kernel=kernel)
    small = np.geomspace(1e-300, 0.5, 40)
    shares = np.concatenate([small, rng.random(40), 1 - np.geomspace(1e-16, 0.5, 20)])
    points = fit.ppf(shares)
    lower, slack = shares <= 0.5, 4 * np.spacing(abs(points) + 0.03)
    for sign, tail, chosen in ((1, shares, lower), (-1, 1 - shares, ~lower)):
        least, most = (
            distribution(sign * x, sign * points + s, 0.03, kernel) for s in (-slack, slack)
        )
        assert ((least <= tail * (1 + 1e-9)) & (tail * (1 - 1e-9) <= most))[chosen].all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_ppf_beside_a_wall(rng, kernel):
    fit = ps.kernel_density(rng.random(50), bandwidth=0.2, kernel=kernel, bounds=(0, 1))
    shares = np.geomspace(1e-300, 0.999, 50)
    assert_within(fit.cdf(fit.ppf(shares)), shares, shares)
    assert fit.ppf([0, 1]).tolist() == [0, 1]


def test_ppf_ends_and_gaps():
    fit = ps.kernel_density([0, 10, 20, 30], bandwidth=1, kernel="uniform")
    np.testing.assert_allclose(fit.ppf([0, 0.25, 0.5, 0.75, 1]), [-1, 1, 11, 21, 31], rtol=1e-11)
    assert ps.kernel_density([0, 1]).ppf([0, 1]).tolist() == [-np.inf, np.inf]


@given(
    st.lists(st.floats(-5, 5), min_size=1, max_size=40),
    st.floats(0.01, 20),
    st.sampled_from(list(KERNELS)),
    st.sampled_from([None, (-5, 5), (-6, None), (None, 5)]),
)
def test_cdf_rises_and_ppf_undoes_it(x, bandwidth, kernel, bounds):
    fit = ps.kernel_density(x, bandwidth=bandwidth, kernel=kernel, bounds=bounds)
    assert (np.diff(fit.cdf(np.linspace(-8, 8, 101))) >= -1e-14).all()
    shares = np.linspace(0.01, 0.99, 15)
    assert_within(fit.cdf(fit.ppf(shares)), shares, shares)


@pytest.mark.parametrize("bandwidth", [100, 10_000])
def test_a_kernel_far_wider_than_its_bounds_is_flat(rng, bandwidth):
    fit = ps.kernel_density(rng.random(200), bandwidth=bandwidth, kernel="biweight", bounds=(0, 1))
    shares = np.array([0.04, 0.5, 0.9])
    np.testing.assert_allclose(fit.cdf(shares), shares, rtol=1e-7)
    np.testing.assert_allclose(fit.ppf(shares), shares, rtol=1e-7)


def test_quantiles_modes_and_regions_keep_the_zone():
    times = pd.Series(pd.date_range("2024-06-01 06:00", periods=13, freq="h", tz="Asia/Tokyo"))
    fit = ps.kernel_density(times, bandwidth=np.timedelta64(3, "h"))
    for noon in fit.ppf(0.5), fit.modes()[0]:
        assert str(noon.tzinfo) == "Asia/Tokyo" and abs(noon - times[6]).total_seconds() < 1
    assert [end.hour for end in fit.region(0.1)[0]] == [11, 12]
    assert fit.ppf(1) is None
    np.testing.assert_allclose(fit.cdf(fit.ppf([0.1, 0.9])), [0.1, 0.9])
    fits = ps.kernel_density(times, by=np.arange(13) % 2)
    assert [moment.tzname() for moment in fits.ppf(0.3)] == ["JST", "JST"]
