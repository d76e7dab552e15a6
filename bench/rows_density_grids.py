"""Rows Q2 to Q4: densities of normal rows on a grid, against the packages that bin them.

Row D7 times a log-density on a grid that lies mostly far from the rows.

The races need Rscript, with KernSmooth. Each side is judged at its own bandwidth, by its largest
error at a sample of the grid's points, as a share of the density's peak. The floors are for R's own
functions, and not for their port to Python.
"""

from collections.abc import Iterator

import numpy as np
from harness import Limit, Race, best_time, best_times, fastest_first, row
from peers_in_r import in_r

import pysmooth as ps

ROWS, BANDWIDTH, CHECKED = 1_000_000, 0.15, 40


def normal_rows(dim: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(ROWS, dim))


def points_of(axes: list[np.ndarray]) -> np.ndarray:
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def grid_around(x: np.ndarray, margin: float, count: int) -> np.ndarray:
    return points_of([np.linspace(c.min() - margin, c.max() + margin, count) for c in x.T])


def error(values: np.ndarray, x: np.ndarray, at: np.ndarray, covariance: np.ndarray) -> float:
    values, inverse = values.ravel(), np.linalg.inv(np.linalg.cholesky(covariance))
    some = np.argsort(-values)[np.geomspace(1, len(at) - 1, CHECKED).astype(int)]
    points = inverse @ x.T
    sums = [np.exp(-np.square(points - inverse @ a[:, None]).sum(0) / 2).mean() for a in at[some]]
    exact = np.array(sums) * np.linalg.det(inverse) / (2 * np.pi) ** (x.shape[1] / 2)
    return float(np.abs(values[some] - exact).max() / exact.max())


@row("Q2")
def one_column() -> Iterator[Race]:
    """The grid is KernSmooth's own, which reaches four bandwidths beyond the rows."""
    from r2py_kernsmooth import bkde

    x = normal_rows(1)
    at, variance = grid_around(x, 4 * BANDWIDTH, 512), np.eye(1) * BANDWIDTH**2
    (ours, values), ported = best_times(
        lambda: ps.kernel_density(x, bandwidth=BANDWIDTH).pdf(at),
        lambda: bkde(x[:, 0], bandwidth=BANDWIDTH, gridsize=512)["y"],
        repeats=30,
    )
    call = f"bkde(x, bandwidth = {BANDWIDTH}, gridsize = 512L)$y"
    peers = {"bkde in Python": ported, "bkde in R": in_r("KernSmooth", call, x, x, repeats=10)}
    job = "density on 512 points", ours, error(values, x, at, variance)
    yield from fastest_first(
        Race(*job, name, time, error(theirs, x, at, variance), 1.5 if name.endswith(" R") else None)
        for name, (time, theirs) in peers.items()
    )


@row("Q3")
def two_columns() -> Iterator[Race]:
    """The grid is KernSmooth's own, which reaches one and a half bandwidths beyond the rows."""
    from r2py_kernsmooth import bkde2D

    x = normal_rows(2)
    at, covariance = grid_around(x, 1.5 * BANDWIDTH, 256), np.eye(2) * BANDWIDTH**2
    (ours, values), ported = best_times(
        lambda: ps.kernel_density(x, bandwidth=BANDWIDTH).pdf(at),
        lambda: bkde2D(x, bandwidth=BANDWIDTH, gridsize=(256, 256))["fhat"],
    )
    call = f"t(bkde2D(cbind(x, y), {BANDWIDTH}, c(256L, 256L))$fhat)"
    peers = {"bkde2D in Python": ported, "bkde2D in R": in_r("KernSmooth", call, *x.T, repeats=5)}
    job = "2-D density on 256² points", ours, error(values, x, at, covariance)
    yield from fastest_first(
        Race(
            *job, name, time, error(theirs, x, at, covariance), 2.5 if name.endswith(" R") else None
        )
        for name, (time, theirs) in peers.items()
    )


@row("Q4")
def default_in_two_columns() -> Iterator[Race]:
    """Both take the grid of row Q3. The peer's values belong to the centres of its cells."""
    from kde_diffusion import kde2d

    x = normal_rows(2)
    at = grid_around(x, 1.5 * BANDWIDTH, 256)
    half = (at[-1] - at[0]) / 255 / 2
    limits = tuple(zip(at[0] - half, at[-1] + half, strict=True))
    (ours, (fit, values)), (peer, (theirs, _, lengths)) = best_times(
        lambda: (fit := ps.kernel_density(x), fit.pdf(at)),
        lambda: kde2d(*x.T, n=256, limits=limits),
        repeats=5,
    )
    our_error = error(values, x, at, fit.correlation * np.outer(fit.bandwidth, fit.bandwidth))
    peer_error = error(theirs, x, at, np.diag(lengths**2))
    job = "default 2-D density on 256² points"
    yield Race(job, ours, our_error, "KDE-diffusion", peer, peer_error, 0.7)


@row("D7")
def far_from_a_diagonal() -> Iterator[Limit]:
    """Most of the grid lies so many bandwidths from the rows that the density underflows there."""
    x = normal_rows(2)
    x[:, 1] = x[:, 0] + 0.05 * x[:, 1]
    at = grid_around(x, 0, 200)
    time, _ = best_time(lambda: ps.kernel_density(x, bandwidth=0.02).logpdf(at))
    yield Limit("log-density on 200² points around a diagonal", time, " s", most=1)
