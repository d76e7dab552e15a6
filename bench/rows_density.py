"""Densities: given bandwidths, the default and adaptive calls, and the distribution.

Row H9 needs Rscript, with ks.
"""

from collections.abc import Iterator

import numpy as np
from harness import Limit, Race, best_time, best_times, fastest_first, make_data, row
from peers_in_r import in_r

import pysmooth as ps

ROWS, CHECKED = 1_000_000, 40


def _error(values: np.ndarray, x: np.ndarray, bandwidth: float) -> float:
    """The largest relative error at the first few rows."""
    points = x.reshape(len(x), -1) / bandwidth
    sums = [np.exp(-np.square(points - a).sum(axis=1) / 2).mean() for a in points[:CHECKED]]
    exact = np.array(sums) / (np.sqrt(2 * np.pi) * bandwidth) ** points.shape[1]
    return float(np.abs(values[:CHECKED] / exact - 1).max())


def _binned(x: np.ndarray, bandwidth: float | str) -> tuple[np.ndarray, float]:
    from KDEpy import FFTKDE
    from scipy.ndimage import map_coordinates

    fit = FFTKDE(bw=bandwidth).fit(x)
    if x.ndim == 1:
        return np.interp(x, *fit.evaluate(1024)), fit.bw
    grid, heights = fit.evaluate(256)
    places = (x - grid[0]) * (255 / (grid[-1] - grid[0]))
    return map_coordinates(heights.reshape(256, 256), places.T, order=1), fit.bw


def _by_kernsmooth(x: np.ndarray, bandwidth: float) -> np.ndarray:
    """On grids as fine as those of `_binned`."""
    from r2py_kernsmooth import bkde, bkde2D
    from scipy.ndimage import map_coordinates

    if x.ndim == 1:
        grid = bkde(x, bandwidth=bandwidth, gridsize=1024)
        return np.interp(x, grid["x"], grid["y"])
    grid = bkde2D(x, bandwidth=bandwidth, gridsize=(256, 256))
    low, high = (np.array([grid["x1"][end], grid["x2"][end]]) for end in (0, -1))
    return map_coordinates(grid["fhat"], ((x - low) * (255 / (high - low))).T, order=1)


def _races_at_given_bandwidth(dim: int, floor: float) -> list[Race]:
    x, _ = make_data(ROWS, dim)
    ours, values = best_time(lambda: ps.kernel_density(x, bandwidth=0.02).pdf())
    job = f"{dim}-D Gaussian density", ours, _error(values, x, 0.02)
    peers = {
        "KDEpy FFTKDE": best_time(lambda: _binned(x, 0.02)[0]),
        "KernSmooth": best_time(lambda: _by_kernsmooth(x, 0.02)),
    }
    return fastest_first(
        Race(*job, f"{name} + linear interpolation", time, _error(binned, x, 0.02), floor)
        for name, (time, binned) in peers.items()
    )


@row("D1")
def one_column() -> Iterator[Race]:
    yield from _races_at_given_bandwidth(1, floor=3)


@row("D2")
def two_columns() -> Iterator[Race]:
    yield from _races_at_given_bandwidth(2, floor=1)


@row("D3")
def default_call() -> Iterator[Race]:
    """Each side chooses its own bandwidth, and its error is against the definition at that one."""
    from r2py_kernsmooth import dpik
    from scipy.stats import gaussian_kde

    x, _ = make_data(ROWS)

    def default() -> tuple[np.ndarray, float]:
        fit = ps.kernel_density(x)
        return fit.pdf(), fit.bandwidth

    ours, (values, bandwidth) = best_time(default)
    job = "kernel_density(x).pdf()", ours, _error(values, x, bandwidth)
    peers = {
        'KDEpy FFTKDE(bw="ISJ")': best_time(lambda: _binned(x, "ISJ")),
        "KernSmooth dpik + bkde": best_time(lambda: (_by_kernsmooth(x, h := dpik(x)), h)),
    }
    yield from fastest_first(
        Race(*job, f"{name} + np.interp", time, _error(values, x, bandwidth))
        for name, (time, (values, bandwidth)) in peers.items()
    )
    fit = gaussian_kde(x)
    peer, values = best_time(lambda: fit(x[:CHECKED]), repeats=1)
    name, bandwidth = (
        f"SciPy gaussian_kde (scaled from {CHECKED} queries)",
        fit.covariance.item() ** 0.5,
    )
    yield Race(*job, name, peer * ROWS / CHECKED, _error(values, x, bandwidth))


@row("D4")
def distribution_function() -> Iterator[Race]:
    from scipy.special import ndtr
    from scipy.stats import gaussian_kde

    x, _ = make_data(ROWS)
    exact = np.array([ndtr((a - x) / 0.02).mean() for a in x[:10]])
    ours, values = best_time(lambda: ps.kernel_density(x, bandwidth=0.02).cdf(x))
    fit = gaussian_kde(x, 0.02 / x.std(ddof=1))
    peer, theirs = best_time(lambda: [fit.integrate_box_1d(-np.inf, a) for a in x[:10]], repeats=1)
    our_error, peer_error = (np.abs(v / exact - 1).max() for v in (values[:10], theirs))
    name = "SciPy integrate_box_1d (scaled from 10 queries)"
    yield Race("Gaussian cdf", ours, our_error, name, peer * ROWS / 10, peer_error)


@row("D5")
def plugin_bandwidth() -> Iterator[Race]:
    """The errors are against `dpill` on a grid fifty times finer than its default."""
    from r2py_kernsmooth import dpill

    x, y = make_data(ROWS)
    ours, bandwidth = best_time(lambda: ps.local_polynomial(x, y, bandwidth="plugin").bandwidth)
    peer, theirs = best_time(lambda: dpill(x, y))
    fine = dpill(x, y, gridsize=20_001, truncate=False)
    errors = abs(bandwidth / fine - 1), abs(theirs / fine - 1)
    yield Race('bandwidth="plugin"', ours, errors[0], "KernSmooth dpill", peer, errors[1])


def _correlated(rows: int, dim: int = 2) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sqrt(0.1) * rng.normal(size=(rows, dim)) + np.sqrt(0.9) * rng.normal(size=(rows, 1))


@row("H9")
def default_in_two_columns() -> Iterator[Race]:
    """Each side chooses its own matrix, and its error is against the definition at that one."""
    from kde_diffusion import kde2d
    from scipy.ndimage import map_coordinates

    x = _correlated(100_000)

    def error(values: np.ndarray, covariance: np.ndarray) -> float:
        root = np.linalg.cholesky(covariance)
        return _error(values * np.linalg.det(root), np.linalg.solve(root, x.T).T, 1.0)

    def default() -> tuple[np.ndarray, np.ndarray]:
        fit = ps.kernel_density(x)
        return fit.pdf(), fit.correlation * np.outer(fit.bandwidth, fit.bandwidth)

    def by_diffusion() -> tuple[np.ndarray, np.ndarray]:
        """Its kernel follows the axes. Its grid holds the lower edges of its cells."""
        heights, grid, lengths = kde2d(*x.T, n=256)
        places = [(c - e[0]) / (e[1] - e[0]) - 0.5 for c, e in zip(x.T, grid, strict=True)]
        return map_coordinates(heights, places, order=1), np.diag(lengths**2)

    ours, result = best_time(default)
    job = "default 2-D density", ours, error(*result)
    call = "{H <- Hpi(data); c(H, predict(kde(data, H, binned = TRUE), x = data))}"
    peer, values = in_r("ks", call, *x.T, repeats=3)
    by_ks = Race(*job, "ks Hpi, binned kde", peer, error(values[4:], values[:4].reshape(2, 2)), 1)
    peer, result = best_time(by_diffusion)
    yield from fastest_first([by_ks, Race(*job, "KDE-diffusion", peer, error(*result))])


@row("D6")
def adaptive() -> Iterator[Limit]:
    for dim in 1, 2:
        x = _correlated(ROWS, dim)
        (fixed, _), (adapted, _) = best_times(
            lambda x=x: ps.kernel_density(x).pdf(),
            lambda x=x: ps.kernel_density(x, bandwidth="adaptive").pdf(),
            repeats=3,
        )
        yield Limit(f"the default density, {dim}-D normal", fixed, "s", most=3)
        yield Limit("adaptive over that", adapted / fixed, most=10)
