"""Densities on cycles, the sphere and levels: their mass, draws and selectors."""

import numpy as np
import pandas as pd
import pytest
from reference.geometry_definitions import EARTH, Columns, frames
from scipy import stats

import pysmooth as ps

KERNELS = ["gaussian", "uniform", "epanechnikov", "tricube"]


def gauss_nodes(low, high, count):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return low + (high - low) * (nodes + 1) / 2, weights * (high - low) / 2


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bandwidth", [4.0, 100.0, 1000.0])
def test_a_cycle_has_mass_one_and_counts_from_zero(kernel, bandwidth, rng):
    # On the grid below, so that the midpoint rule is exact across the jumps of the uniform kernel.
    winds = np.degrees(rng.vonmises(0, 3, 200)).round(2)
    fit = ps.kernel_density(winds, bandwidth=bandwidth, kernel=kernel, period=360)
    grid = np.linspace(0, 360, 36_001)
    masses = np.append(0, np.cumsum(fit.pdf(grid[:-1] + 0.005)) / 100)
    np.testing.assert_allclose(fit.cdf(grid[::500]), masses[::500], atol=2e-5)
    assert (fit.cdf(0), fit.cdf(360), fit.pdf(0)) == (0, 1, fit.pdf(360))
    assert fit.cdf(-10) == fit.cdf(350)
    shares = np.array([0, 1e-6, 0.3, 0.5, 0.9, 1])
    np.testing.assert_allclose(fit.cdf(quantiles := fit.ppf(shares)), shares, atol=1e-11)
    draws = fit.sample(3000, rng=1)
    assert min(draws.min(), quantiles.min()) >= 0
    assert max(draws.max(), quantiles.max()) < 360
    assert stats.kstest(draws, fit.cdf).pvalue > 1e-3


@pytest.mark.parametrize("kernel", ["gaussian", "triweight"])
@pytest.mark.parametrize("degrees", [25.0, 180.0])
@pytest.mark.parametrize(("metric", "radius"), [("sphere", 180 / np.pi), ("earth", EARTH)])
def test_the_sphere_has_mass_one(kernel, degrees, metric, radius):
    places, bandwidth = [[88, 10], [-20, 179], [0, 0]], radius * np.radians(degrees)
    fit = ps.kernel_density(places, bandwidth=bandwidth, kernel=kernel, metric=metric)
    lat, weights = gauss_nodes(-90, 90, 120)
    grid = np.stack(np.meshgrid(lat, np.arange(0, 360, 2.0), indexing="ij"), axis=-1)
    masses = (
        fit.pdf(grid) * (2 * weights * np.cos(np.radians(lat)) * np.radians(radius) ** 2)[:, None]
    )
    assert masses.sum() == pytest.approx(1, abs=2e-5)
    draws = fit.sample(20_000, rng=0)
    directions = frames(grid.reshape(-1, 2))[:, 0]
    for power in 1, 2:
        expected = masses.ravel() @ directions**power
        np.testing.assert_allclose((frames(draws)[:, 0] ** power).mean(axis=0), expected, atol=0.02)


def test_the_gaussian_on_the_sphere_is_von_mises_fishers():
    at, concentration = [[10, 20], [-60, 170]], 1 / (2 * np.sin(np.radians(50) / 2)) ** 2
    expected = stats.vonmises_fisher([0, 0, 1], concentration).pdf(frames(at)[:, 0])
    found = ps.kernel_density([[90, 0]], bandwidth=50, metric="sphere").pdf(at)
    np.testing.assert_allclose(found, expected * np.radians(1) ** 2, 1e-12)


@pytest.mark.parametrize("bounds", [None, (-4, None)])
@pytest.mark.filterwarnings("ignore:no row has the level")
def test_levels_share_each_rows_weight(bounds, rng):
    sizes = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)
    frame = pd.DataFrame({"x": rng.normal(size=60), "kind": rng.choice(list("abc"), 60)})
    frame["size"] = pd.Series(rng.choice(["S", "L"], 60), dtype=sizes)
    fit = ps.kernel_density(frame, bandwidth=[1.5, 0.3, 0.6], bounds=bounds)
    nodes, weights = gauss_nodes(-4 if bounds else -14, 14, 80)
    cells = pd.MultiIndex.from_product([list("abc"), sizes.categories], names=["kind", "size"])
    grid = cells.to_frame(index=False).merge(pd.DataFrame({"x": nodes}), how="cross")
    masses = fit.pdf(grid).reshape(12, -1) @ weights
    kinds = 0.3 ** (frame["kind"].to_numpy()[:, None] != list("abc"))
    steps = 0.6 ** abs(frame["size"].cat.codes.to_numpy()[:, None] - np.arange(4))
    expected = (kinds / kinds.sum(1, keepdims=True)).T @ (steps / steps.sum(1, keepdims=True)) / 60
    np.testing.assert_allclose(masses, expected.ravel(), 1e-8)
    assert fit.pdf([0.0, "z", "S"]) == fit.pdf([0.0, "a", "XS"]) == 0
    assert fit.logpdf([0.0, "z", "S"]) == -np.inf
    draws = pd.DataFrame(fit.sample(20_000, rng=0)[:, 1:]).value_counts().reindex(cells)
    assert stats.chisquare(draws, 20_000 * expected.ravel()).pvalue > 1e-3


@pytest.mark.filterwarnings("ignore:no row has the level")
def test_a_level_of_deleted_rows_is_unseen():
    fit = ps.kernel_density(list("aaabbc"), weights=[1, 1, 1, 1, 1, 0], bandwidth=0.5)
    np.testing.assert_allclose(fit.pdf(list("abc")), [8 / 15, 7 / 15, 0])
    assert set(fit.sample(50, rng=0)) == {"a", "b"}


@pytest.mark.parametrize("selector", ["auto", "scott", "sheather-jones", "cv", "lscv"])
def test_selectors_do_not_see_where_a_cycle_starts(selector, rng):
    winds = np.degrees(rng.vonmises(0, 8, 400))
    chosen = [
        ps.kernel_density(winds + turn, bandwidth=selector, period=360).bandwidth
        for turn in (0, 77, 180)
    ]
    np.testing.assert_allclose(chosen, ps.kernel_density(winds, bandwidth=selector).bandwidth, 0.02)
    np.testing.assert_allclose(chosen, chosen[0], 2e-3)


def test_an_even_cycle_is_drawn_flat(rng):
    heights = ps.kernel_density(rng.uniform(0, 24, 5000), period=24).pdf(np.arange(24.0))
    np.testing.assert_allclose(heights, 1 / 24, 0.12)


@pytest.mark.parametrize("selector", ["auto", "cv"])
def test_selectors_do_not_see_the_date_line_or_the_poles(selector, rng):
    places = rng.normal(0, 3, (300, 2))
    x, y, z = frames(places)[:, 0].T
    polar = np.degrees(np.c_[np.arcsin(x), np.arctan2(y, z)])
    fits = (
        ps.kernel_density(p, bandwidth=selector, metric="sphere")
        for p in (places, np.add(places, [0, 180]), polar)
    )
    chosen = np.array([fit.bandwidth for fit in fits])
    np.testing.assert_allclose(chosen, chosen[0, 0], 5e-3)
    assert chosen[0, 0] == pytest.approx(ps.kernel_density(places).bandwidth.mean(), rel=0.3)


def test_lambda_maximises_the_held_out_likelihood(rng):
    columns, codes = Columns((None, "category")), rng.integers(6, size=90)
    x = np.c_[rng.normal(0.4 * codes, 1), codes]

    def likelihood(share):
        sums = columns.sums(x, x, np.ones(90), [0.5, share], "gaussian") - 1
        return np.log(sums / (1 + 5 * share)).sum()

    length, share = ps.kernel_density(x, bandwidth=0.5, categorical=1).bandwidth
    assert length == 0.5
    assert likelihood(share) >= max(map(likelihood, np.linspace(0.01, 1, 34))) - 1e-3
