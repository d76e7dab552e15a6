"""Random draws follow their stated laws."""

import numpy as np
import pytest
from reference.definitions import KERNELS
from scipy import integrate, stats

import pysmooth as ps

MATRIX = np.array([[0.2, 0.07], [-0.1, 0.3]])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("bounds", [None, (0, 1.5), (0, None), (None, 1)], ids=str)
def test_draws_follow_the_distribution(kernel, bounds):
    x, weights = [0.1, 0.2, 1], [1, 2, 5]
    fit = ps.kernel_density(x, bandwidth=1.7, kernel=kernel, bounds=bounds, weights=weights)
    draws = fit.sample(20_000, rng=1)
    assert stats.kstest(draws, fit.cdf).pvalue > 1e-3
    assert (fit.pdf(draws) > 0).all()


@pytest.mark.parametrize("kernel", KERNELS)
def test_draws_in_several_columns_follow_the_density(kernel):
    fit = ps.kernel_density([[1.0, 2.0]], bandwidth=MATRIX, kernel=kernel)
    units = np.linalg.solve(MATRIX, (fit.sample(20_000, rng=2) - [1, 2]).T)
    radii = np.linspace(0, 8 if kernel == "gaussian" else 1 - 1e-9, 2000)
    heights = fit.pdf(np.add([1, 2], np.outer(radii, MATRIX[:, 0]))) * np.linalg.det(MATRIX)
    shares = integrate.cumulative_trapezoid(2 * np.pi * radii * heights, radii, initial=0)
    assert stats.kstest(np.interp(np.hypot(*units), radii, shares), "uniform").pvalue > 1e-3
    assert stats.kstest(np.arctan2(*units) / np.pi, "uniform", (-1, 2)).pvalue > 1e-3


def test_sphere_samples_are_uniform():
    points = ps.sample_sphere(5000, 3, rng=0)
    np.testing.assert_allclose(np.linalg.norm(points, axis=1), 1)
    # Archimedes: the height along any axis is uniform.
    for axis in ([1, 0, 0], np.ones(3) / np.sqrt(3)):
        assert stats.kstest(points @ axis, "uniform", (-1, 2)).pvalue > 0.01


def test_subspaces_have_the_haar_law(rng):
    bases = np.array([ps.random_subspace(6, 2, rng=rng) for _ in range(2000)])
    for direction in (np.eye(6)[0], np.ones(6) / np.sqrt(6)):
        cosines = direction @ bases
        assert stats.kstest((cosines**2).sum(axis=1), "beta", (1, 2)).pvalue > 0.001
        for cosine in cosines.T:  # Unsigned Householder QR fails this.
            assert stats.kstest((cosine + 1) / 2, "beta", (2.5, 2.5)).pvalue > 0.001
    traces = [np.trace(ps.random_subspace(5, 5, rng=rng)) for _ in range(2000)]
    assert abs(np.mean(traces)) < 0.08
    assert abs(np.var(traces) - 1) < 0.11


@pytest.mark.parametrize("method", ["orthonormal", "unit", "gaussian", "hadamard"])
@pytest.mark.parametrize("dim", [64, 127])
def test_simulated_failures_stay_within_the_stated_probability(method, dim, rng):
    # With one pair the union bound is tight. Few equal entries are the Hadamard's hardest case.
    k = ps.jl_dimension(2, 0.5, failure=0.1, dim=None if method in ("unit", "gaussian") else dim)
    difference = (np.arange(dim) < 4) / 2
    draws = (ps.random_projection(dim, k, method=method, rng=rng) for _ in range(1000))
    failures = sum(abs((p.transform(difference) ** 2).sum() - 1) > 0.5 for p in draws)
    assert 50 < failures <= stats.binom.ppf(0.999, 1000, 0.1)
