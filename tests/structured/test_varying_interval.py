import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import signal

import pysmooth as ps

GRID = np.linspace(0, 1, 11)


def draw(rng, rows=1000):
    """The noise grows with x and with the regressor."""
    x, z = rng.random(rows), rng.normal(size=rows)
    return x, 1 + (2 + np.sin(6 * x)) * z + rng.normal(0, 0.2 + x * np.abs(z)), z


@pytest.mark.parametrize("degree", [0, 1])
def test_the_limits_hold_to_the_ends(rng, degree):
    truth, hits, errors = np.c_[np.ones(11), 2 + np.sin(6 * GRID)], [], []
    for _ in range(40):
        limits = ps.varying_coefficients(*draw(rng), degree=degree).interval(GRID)
        hits.append((limits.lower < truth) & (truth < limits.upper))
        errors.append((limits.center - truth) / limits.standard_error)
    assert np.mean(hits, axis=(0, 1)).min() > 0.93 and np.mean(hits, axis=0)[[0, -1]].min() >= 0.9
    assert 0.85 < np.std(errors) < 1.15


@pytest.mark.parametrize("clustered", [False, True])
def test_an_infinite_window_gives_the_sandwich_of_a_quadratic(rng, clustered):
    x, y, z = draw(rng)
    weights, clusters = rng.uniform(1, 3, 1000), np.arange(1000) // (5 if clustered else 1)
    options = {"weights": weights, "clusters": clusters if clustered else None}
    limits = ps.varying_coefficients(x, y, z, bandwidth=np.inf, **options).interval(0.3)
    design = np.column_stack([(x - 0.3) ** k * v for k in range(3) for v in (1, z)])
    solver = np.linalg.solve(design.T * weights @ design, design.T * weights)
    scores = solver[:2] * (y - design @ solver @ y)
    sums = np.array([np.bincount(clusters, row) for row in scores])
    assert_allclose(limits.center, solver[:2] @ y)
    # The corrections for leverage add a little.
    ratios = limits.standard_error / np.linalg.norm(sums, axis=1)
    assert ((ratios > 1) & (ratios < 1.05)).all()


def test_shapes_groups_and_the_plot(rng):
    x, y, z = draw(rng, 300)
    x[0] = np.nan
    fit = ps.varying_coefficients(x, y, z, bandwidth=0.2, nan_policy="omit")
    assert_allclose(fit.interval().upper, fit.interval(x).upper)
    assert fit.interval(0.5).lower.shape == (2,) and np.isnan(fit.interval().lower[0]).all()
    assert (fit.interval(GRID, level=0.5).upper < fit.interval(GRID).upper).all()
    panel = fit.plot(Figure().subplots(2))[1]
    band, limits = panel.collections[0].get_paths()[0], fit.interval(panel.lines[0].get_xdata())
    assert band.vertices[:, 1].max() == pytest.approx(limits.upper[:, 1].max())
    fits = ps.varying_coefficients(x, y, z, bandwidth=0.2, nan_policy="omit", by=np.arange(300) % 2)
    assert_allclose(fits.interval(GRID).lower[1], fits[1].interval(GRID).lower)


def test_an_empty_window_has_no_limits(rng):
    fit = ps.varying_coefficients(*draw(rng, 300), bandwidth=0.3, kernel="biweight")
    with pytest.warns(ps.SmoothingWarning, match="intervals are NaN for 'intercept' at 1"):
        assert np.isnan(fit.interval([0.5, 9]).lower).tolist() == [[False] * 2, [True] * 2]


@pytest.mark.parametrize("noise", ["serial", "tied"])
def test_the_limits_allow_for_the_fits_noise(rng, noise):
    truth, hits = np.c_[np.ones(11), 2 + GRID], []
    for _ in range(60):
        if noise == "serial":
            x, draws = np.linspace(0, 1, 1000), rng.normal(size=(2, 1000))
            z, errors = signal.lfilter([0.7], [1, -0.7], draws)
        else:
            x, z, errors = (v.repeat(5) for v in (rng.random(200), *rng.normal(size=(2, 200))))
        fit = ps.varying_coefficients(x, 1 + (2 + x) * z + errors, z, bandwidth=0.2, noise=noise)
        limits = fit.interval(GRID)
        hits.append((limits.lower < truth) & (truth < limits.upper))
    assert np.mean(hits, axis=(0, 1)).min() > 0.92


def test_a_window_of_too_few_locations_drops_a_degree(rng):
    x, z = np.resize(np.linspace(0, 1, 21), 1500), rng.normal(size=1500)
    fit = ps.varying_coefficients(x, x * z + rng.normal(size=1500), z, bandwidth=0.012)
    assert_allclose(fit.interval(GRID).center, fit.coefficients(GRID), atol=0.01)


def test_the_limits_hold_in_a_gap_and_end_far_beyond_the_rows(rng):
    x, y, z = draw(rng, 3000)
    kept = np.abs(x - 0.26) > 0.12
    fit = ps.varying_coefficients(x[kept], y[kept], z[kept], bandwidth=0.04)
    with pytest.warns(ps.SmoothingWarning, match="intervals are NaN"):
        limits = fit.interval([0.26, 1.5])
    assert limits.lower[0, 1] < 3 < limits.upper[0, 1] and np.isnan(limits.lower[1]).all()
