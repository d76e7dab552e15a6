"""The selectors of a density's bandwidth, and the plug-in for regression."""

import numpy as np
import pytest
from reference import density_definitions as definitions
from reference.definitions import KERNELS, SHAPES, make_points
from scipy import optimize

import pysmooth as ps
from pysmooth._base.runtime import make_run
from pysmooth._densities.selection import cross_validation
from pysmooth._densities.selection.marginal import Marginal
from pysmooth._densities.selection.pair_sums import PairSums

SELECTORS = ("auto", "silverman", "scott", "sheather-jones", "cv", "lscv")


@pytest.fixture
def z(rng):
    return rng.normal(size=500)


def chosen(x, selector="auto", **options):
    return ps.kernel_density(x, bandwidth=selector, **options).bandwidth


@pytest.mark.parametrize("n", [2, 5, 203])
def test_rules_of_thumb(rng, n):
    x = np.column_stack([rng.standard_cauchy(n), rng.random(n), rng.normal(size=n)])
    spreads = np.array([definitions.spread(column) for column in x.T])
    for weights in (None, np.full(n, 0.3)):
        for name, factor in (("silverman", 0.9), ("scott", 1.06)):
            one = [chosen(column, name, weights=weights) for column in x.T]
            np.testing.assert_allclose(one, factor * spreads * n**-0.2, rtol=1e-12)
        for name in ("silverman", "scott"):
            expected = spreads * (0.8 / n) ** (1 / 7)
            np.testing.assert_allclose(chosen(x, name, weights=weights), expected, rtol=1e-12)


def test_weights_set_the_spread_and_the_effective_size(rng):
    x = rng.uniform(-8, 8, 40_000)
    weights = np.exp(-abs(x))
    rows = weights.sum() ** 2 / (weights**2).sum()
    laplace_spread = 2 * np.log(2) / 1.34
    expected = 1.06 * laplace_spread * rows**-0.2
    assert chosen(x, "scott", weights=weights) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("shape", SHAPES)
def test_pair_sums_equal_the_definition(rng, shape):
    x, weights = make_points(rng, shape, 900, 1), rng.exponential(size=900)
    pairs = PairSums(Marginal(x, weights, 0), 1.0, make_run(1))
    # The first bandwidth sets cells as wide as the next ones, which is the hardest case.
    for order, bandwidth in [(6, 2.0), (6, 0.25), (4, 0.3), (0, 0.25), (4, 0.001)]:
        actual = pairs.mean(order, bandwidth)
        expected = definitions.pair_sum(x[:, 0], order, bandwidth, weights)
        assert actual == pytest.approx(expected, rel=1e-9)


def test_sheather_jones_solves_its_equation(rng, instruction_set):
    x = np.append(rng.normal(size=300), rng.normal(4, 0.5, 150))
    expected = definitions.sheather_jones(x)
    assert chosen(x) == chosen(x, "sheather-jones") == pytest.approx(expected, rel=1e-8)
    assert chosen(x, weights=np.full(len(x), 7)) == pytest.approx(expected, rel=1e-8)


def test_sheather_jones_nears_the_best_bandwidth(rng):
    assert chosen(rng.normal(size=200_000)) == pytest.approx(1.059 * 200_000**-0.2, rel=0.03)


@pytest.mark.parametrize("selector", ["cv", "lscv"])
@pytest.mark.parametrize("dim", [1, 2])
@pytest.mark.parametrize("weighted", [False, True])
def test_cross_validation_finds_the_lowest_score(rng, selector, dim, weighted):
    x = rng.normal(size=(120, dim)) * [1, 30][:dim]
    x[:50, 0] += 5
    x[-3:] = x[:3]
    weights = rng.uniform(0.3, 2, 120) if weighted else np.ones(120)

    def score(logs):
        return definitions.held_out_scores(x, np.exp(logs), weights)[selector]

    found = np.log(chosen(x, selector, weights=weights if weighted else None))
    start = min((found + shift for shift in np.linspace(-2, 2, 15)), key=score)
    best = optimize.minimize(score, start, method="Nelder-Mead", options={"fatol": 1e-9})
    assert score(found) <= best.fun + 1e-4 * abs(best.fun)


@pytest.mark.parametrize("selector", ["cv", "lscv"])
def test_scoring_a_subset_chooses_alike(rng, monkeypatch, selector):
    x = rng.normal(size=(1200, 2))
    whole = chosen(x, selector)
    monkeypatch.setattr(cross_validation, "_MOST_SCORED", 600)
    part = chosen(x, selector)
    assert (part != whole).any()
    np.testing.assert_allclose(part, whole, rtol=0.5)
    np.testing.assert_array_equal(chosen(x[::-1], selector), part)


@pytest.mark.parametrize("selector", SELECTORS)
def test_selectors_follow_the_units(z, selector):
    plain = chosen(z, selector)
    for scale, offset in [(1e-200, 0), (1e-9, 0), (1e9, 0), (1e200, 0), (1, 1.7e9), (-1, 0)]:
        assert chosen(z * scale + offset, selector) / abs(scale) == pytest.approx(plain, rel=1e-5)


@pytest.mark.parametrize("selector", ["scott", "cv", "lscv"])
def test_each_column_follows_its_units(z, selector):
    x, scales = z.reshape(-1, 2), np.array([1e-150, 1e170])
    np.testing.assert_allclose(
        chosen(x * scales, selector) / scales, chosen(x, selector), rtol=1e-6
    )


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("outlier", [1e6, -1e30])
def test_a_huge_outlier_changes_little(z, selector, outlier):
    fit = ps.kernel_density(np.append(z, outlier), bandwidth=selector)
    assert fit.bandwidth == pytest.approx(chosen(z, selector), rel=0.05)
    assert fit.pdf(0) == pytest.approx(0.4, abs=0.06)
    assert np.diff(fit.cdf([-2e30, -20, 20, 2e30]))[1] == pytest.approx(500 / 501)
    assert fit.cdf([-2e30, 2e30]).tolist() == [0, 1]


@pytest.mark.parametrize("selector", SELECTORS)
def test_zero_weights_delete_rows(z, selector):
    x, weights = np.append(z, z[:40] + 500), np.repeat([1, 0], [500, 40])
    fit, plain = ps.kernel_density(x, bandwidth=selector, weights=weights), chosen(z, selector)
    assert fit.bandwidth == pytest.approx(plain, rel=1e-7)
    assert fit.pdf()[500:].tolist() == [0] * 40


@pytest.mark.parametrize("selector", SELECTORS)
def test_few_or_equal_points(selector):
    assert 0.5 < chosen([1, 2, 4, 8, 9], selector) < 8
    assert 0 < chosen([1, 2], selector) < 3
    for x in (np.full(7, 0.1), [3.0]):
        with pytest.raises(ValueError, match=r"x is constant.*give bandwidth"):
            chosen(x, selector)
    with pytest.raises(ValueError, match="one row has all the weight"):
        chosen([1, 2, 3], selector, weights=[1, 1e-30, 1e-30])


@pytest.mark.filterwarnings("ignore::pysmooth.SmoothingWarning")
@pytest.mark.parametrize("selector", SELECTORS)
def test_a_zero_interquartile_range(z, selector):
    x = np.append(np.full(400, 0.3), z[:100])
    x[:200] = 0.1 + 0.2
    assert 1e-3 < chosen(x, selector) < 1
    assert 1e-3 < chosen(np.append(x, 1e6), selector) < 1
    if selector == "silverman":
        assert chosen(x, selector) == pytest.approx(0.9 * x.std(ddof=1) * 500**-0.2)


def test_rounded_data(rng, z):
    for selector in ("cv", "lscv"):
        with pytest.warns(ps.SmoothingWarning, match="rounded"):
            assert chosen(np.round(z[:100]), selector) == pytest.approx(0.5)
    counts = rng.poisson(4, (20_000, 2))
    assert chosen(counts[:, 0]) == pytest.approx(0.5)
    assert chosen(counts).tolist() == pytest.approx([0.5, 0.5])
    noisy = (counts[:, 0] + counts[:, 1]) * 0.1 - counts[:, 1] * 0.1
    assert chosen(noisy) == pytest.approx(0.05)
    with pytest.warns(ps.SmoothingWarning, match="comb of spikes"):
        assert chosen(counts[:, 0], "sheather-jones") < 0.5


def test_ties_do_not_hide_a_true_minimum(z):
    assert chosen(np.append(z, z[:40]), "lscv") > chosen(z, "lscv") / 3


def test_a_resample_as_weights_keeps_the_bandwidth(rng):
    for x in rng.normal(size=(10, 300)):
        values, counts = np.unique(rng.choice(x, 1500), return_counts=True)
        assert 0.5 < chosen(values, weights=counts) / chosen(x) < 2


def test_an_equation_without_a_root():
    # The steps must be tiny too, or half a step ends the search.
    x, weights = [0, 1, *(2 + 1e-15 * np.arange(4))], [1] + [1e-9] * 5
    with pytest.warns(ps.SmoothingWarning, match="no root"):
        assert chosen(x, weights=weights) == chosen(x, "scott", weights=weights)
    with pytest.raises(ValueError, match="no root"):
        chosen(x, "sheather-jones", weights=weights)


def test_selectors_name_what_they_cannot_do(z):
    with pytest.raises(ValueError, match="needs one column"):
        chosen(z.reshape(-1, 2), "sheather-jones")
    with pytest.raises(ValueError, match="column 2 of x is constant"):
        ps.kernel_density([[0, 1, 7], [1, 2, 7], [0, 4, 7]], categorical=[0])
    with pytest.raises(ValueError, match="column 1 of x is constant"):
        chosen(np.column_stack([z, np.ones(500)]))
    with pytest.raises(ValueError, match="change its units"):
        chosen([-1e308, 0, 1e308])


@pytest.mark.parametrize("kernel", KERNELS)
def test_other_kernels_smooth_equally(z, kernel):
    u = np.linspace(-9, 9, 180_000) if kernel == "gaussian" else np.linspace(-1, 1, 180_000)
    k = definitions.density([0], u, 1.0, kernel) * (u[1] - u[0])
    canonical = (k @ k / (u[1] - u[0]) / (k @ u**2) ** 2 * 2 * np.sqrt(np.pi)) ** 0.2
    assert chosen(z, kernel=kernel) / chosen(z) == pytest.approx(canonical, rel=1e-4)


def test_epanechnikov_in_two_columns(z):
    # Silverman (1986), table 4.1: the constants are 2.40 and 1.
    x = z.reshape(-1, 2)
    np.testing.assert_allclose(chosen(x, kernel="epanechnikov") / chosen(x), 2.40, rtol=1e-3)


def noisy_sine(rng, n):
    x = rng.random(n)
    return x, np.sin(9 * x) + rng.normal(0, 0.3, n)


def plugin(x, y, **options):
    return ps.local_polynomial(x, y, bandwidth="plugin", **options).bandwidth


@pytest.mark.parametrize(("n", "digits"), [(30, 9), (230, 9), (333, 2)])
def test_plugin_equals_the_definition(rng, n, digits):
    x, y = noisy_sine(rng, n)
    x = x.round(digits)
    expected = definitions.plugin_bandwidth(x, y)
    assert plugin(x, y) == pytest.approx(expected, rel=1e-7)
    assert plugin(x, y, weights=np.full(n, 3)) == pytest.approx(expected, rel=1e-7)
    assert plugin(x * 1e-90, y * 1e200 + 1e203) == pytest.approx(expected * 1e-90, rel=1e-7)
    assert plugin(x, y, kernel="epanechnikov") == pytest.approx(2.2138 * expected, rel=1e-4)


def test_plugin_nears_the_best_bandwidth_with_weights(rng):
    x, y = noisy_sine(rng, 40_000)
    weights = rng.exponential(size=40_000)
    best = (0.3**2 / (2 * np.sqrt(np.pi) * 9**4 / 2 * 20_000)) ** 0.2
    assert plugin(x, y, weights=weights) == pytest.approx(best, rel=0.07)


def test_plugin_names_what_it_cannot_do(rng):
    x, y = noisy_sine(rng, 200)
    for arguments, options, message in [
        ((x, y), {"degree": 2}, "degree 1"),
        ((np.column_stack([x, y]), y), {}, "one column"),
        ((x, np.column_stack([y, y])), {}, "one response"),
        ((x.round(), y), {}, "five distinct"),
        ((x[:5], y[:5]), {}, "six rows"),
        ((x, 2 * x), {}, "no noise"),
        ((x, 0 * x), {}, "no noise"),
    ]:
        with pytest.raises(ValueError, match=message):
            plugin(*arguments, **options)


def test_rounded_data_given_as_counts_keeps_half_its_step():
    assert ps.kernel_density([0, 1, 2, 3, 4], weights=[3715, 1107, 158, 18, 2]).bandwidth >= 0.5
    assert ps.kernel_density([0, 1, 2], weights=[1, 100, 1]).bandwidth >= 0.5


@pytest.mark.parametrize("selector", ["cv", "lscv"])
@pytest.mark.parametrize("dim", [1, 2, 3])
def test_cross_validation_ends_at_the_optimum(rng, selector, dim):
    def score(logs):
        return definitions.held_out_scores(x, np.exp(logs), np.ones(len(x)))[selector]

    for _ in range(3):
        x = rng.normal(size=(100, dim)) @ rng.normal(size=(dim, dim))
        found = np.log(np.atleast_1d(chosen(x, selector)))
        options = {"xatol": 1e-4, "fatol": 1e-12}
        best = optimize.minimize(score, found + 0.01, method="Nelder-Mead", options=options)
        np.testing.assert_allclose(found, best.x, rtol=0, atol=0.002)


@pytest.mark.parametrize("dim", [1, 2])
def test_cross_validated_regression_ends_at_the_optimum(rng, dim):
    def score(logs):
        kernel = np.exp(-np.square((x[:, None] - x) / np.exp(logs)).sum(axis=2) / 2)
        np.fill_diagonal(kernel, 0)
        return np.mean((kernel @ y / kernel.sum(axis=1) - y) ** 2)

    for x in rng.random((4, 150, dim)):
        y = np.sin(5 * x.sum(axis=1)) + rng.normal(0, 0.3, 150)
        found = np.log(np.atleast_1d(ps.kernel_regression(x, y, bandwidth="cv").bandwidth))
        options = {"xatol": 1e-4, "fatol": 1e-12}
        best = optimize.minimize(score, found + 0.01, method="Nelder-Mead", options=options)
        np.testing.assert_allclose(found, best.x, rtol=0, atol=0.002)


@pytest.mark.parametrize("decimals", [1, 4, 5, 12])
def test_the_typical_step_is_the_median_of_evenly_spaced_gaps(rng, decimals):
    x = rng.normal(size=(60_000, 1)).round(decimals)
    gaps = np.diff(np.unique(x))
    expected = np.quantile(gaps[:: len(gaps) // 20_000 + 1], 0.5, method="lower")
    assert Marginal(x, None, 0).step == pytest.approx(expected, rel=1e-9)
