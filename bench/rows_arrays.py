"""Rows S1 to S7: `ps.smooth` against SciPy's filters and bottleneck."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import Limit, Race, best_times, row
from scipy import ndimage, signal

import pysmooth as ps

# Errors are measured at so many entries, away from the edges, where the peers pad.
CHECKED, MARGIN = 50, 0.1


def make_values(*shape: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.sin(6 * np.linspace(0, 1, shape[-1])) + rng.normal(0, 0.3, shape)


def race(
    job: str,
    ours: Callable[[], Any],
    peer_name: str,
    peer: Callable[[], Any],
    exact: Callable[..., float],
    floor: float,
) -> Race:
    """`exact` gives the definition's value at an index."""
    (our_time, found), (peer_time, other) = best_times(ours, peer)
    shares = np.random.default_rng(1).uniform(MARGIN, 1 - MARGIN, (CHECKED, found.ndim))
    places = tuple((shares * found.shape).astype(int).T)
    truth = np.array([exact(*place) for place in zip(*places, strict=True)])
    our_error, peer_error = (np.abs(result[places] - truth).max() for result in (found, other))
    return Race(job, our_time, our_error, peer_name, peer_time, peer_error, floor)


def gaussian_mean(series: np.ndarray, at: int, sigma: float) -> float:
    near = np.arange(max(at - int(12 * sigma), 0), min(at + int(12 * sigma), len(series)))
    near = near[~np.isnan(series[near])]
    return np.average(series[near], weights=np.exp(-(((near - at) / sigma) ** 2) / 2))


def gaussian_race(sigma: float, floor: float) -> Race:
    values = make_values(1_000_000 if sigma < 100 else 200_000)
    return race(
        f"Gaussian mean of {len(values):,} values, σ = {sigma}",
        lambda: ps.smooth(values, bandwidth=sigma, degree=0),
        "gaussian_filter1d",
        lambda: ndimage.gaussian_filter1d(values, sigma, truncate=7),
        lambda i: gaussian_mean(values, i, sigma),
        floor,
    )


@row("S1")
def narrow_gaussian() -> Iterator[Race | Limit]:
    yield gaussian_race(2, 1.5)


@row("S2")
def savitzky_golay() -> Iterator[Race | Limit]:
    values = make_values(1_000_000)
    yield race(
        "quadratics in a uniform window of 11",
        lambda: ps.smooth(values, bandwidth=5, kernel="uniform", degree=2),
        "savgol_filter",
        lambda: signal.savgol_filter(values, 11, 2),
        lambda i: np.polyfit(np.arange(-5, 6), values[i - 5 : i + 6], 2)[-1],
        1.5,
    )


@row("S3")
def image() -> Iterator[Race | Limit]:
    values = make_values(1000, 1000)
    yield race(
        "Gaussian mean of a 1000 × 1000 image, σ = 2",
        lambda: ps.smooth(values, axis=(0, 1), bandwidth=2, degree=0),
        "gaussian_filter",
        lambda: ndimage.gaussian_filter(values, 2, truncate=7),
        lambda i, j: ndimage.gaussian_filter(
            values[i - 24 : i + 25, j - 24 : j + 25], 2, truncate=12
        )[24, 24],
        2,
    )


@row("S4")
def series_with_gaps() -> Iterator[Race | Limit]:
    values = make_values(10_000, 365)
    values[np.random.default_rng(2).random(values.shape) < 0.2] = np.nan

    def peer() -> np.ndarray:
        present = ~np.isnan(values)
        sums, weights = (
            ndimage.gaussian_filter1d(part, 8, mode="constant", truncate=7)
            for part in (np.where(present, values, 0), present.astype(float))
        )
        return sums / weights

    yield race(
        "10,000 series of 365, a fifth missing, σ = 8",
        lambda: ps.smooth(values, axis=1, bandwidth=8, degree=0),
        "two gaussian_filter1d",
        peer,
        lambda i, j: gaussian_mean(values[i], j, 8),
        2,
    )


@row("S5")
def running_median() -> Iterator[Race | Limit]:
    values = make_values(100_000)
    yield race(
        "running median of 1,001, 100,000 values",
        lambda: ps.smooth(values, bandwidth=500, kernel="uniform", degree=0, q=0.5),
        "median_filter",
        lambda: ndimage.median_filter(values, 1001),
        lambda i: np.median(values[i - 500 : i + 501]),
        0.8,
    )


@row("S6")
def trailing_mean() -> Iterator[Race | Limit]:
    import bottleneck

    values = make_values(1_000_000)
    yield race(
        "trailing mean of 101",
        lambda: ps.smooth(values, bandwidth=100, kernel="uniform", degree=0, side="past"),
        "bottleneck's move_mean",
        lambda: bottleneck.move_mean(values, 101, min_count=1),
        lambda i: values[i - 100 : i + 1].mean(),
        0.4,
    )


@row("S7")
def wide_gaussians() -> Iterator[Race | Limit]:
    yield gaussian_race(30, 2)
    yield gaussian_race(200, 2)
