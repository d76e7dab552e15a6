"""Rows R1 to R3: the adapters of `pysmooth.compat` beside the originals, with the same arguments.

The originals run without their approximations, which makes them quadratic, so the sizes are small.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import skmisc.loess
from harness import Limit, Race, best_time, make_data, row
from scipy import stats
from statsmodels.nonparametric.smoothers_lowess import lowess

from pysmooth import compat

Job = Callable[[Any, int], np.ndarray]


def compare(name: str, job: Job, ours: Any, peer: Any, n: int) -> Iterator[Race | Limit]:
    """The original is exact."""
    seconds, values = best_time(lambda: job(ours, n))
    peer_seconds, exact = best_time(lambda: job(peer, n), 1)
    error = np.abs(values - exact).max()
    yield Race(f"{name}, {n:,} rows", seconds, error, "the original", peer_seconds, 0)
    small, large = (best_time(lambda n=n: job(ours, n), 2)[0] for n in (10**5, 10**6))
    yield Limit("a million rows", large, " s")
    yield Limit("a million rows over 100,000", large / small, most=15)


@row("R1")
def robust_lines() -> Iterator[Race | Limit]:
    def job(function: Any, n: int) -> np.ndarray:
        x, y = make_data(n)
        return function(y, x)

    return compare("lowess", job, compat.lowess, lowess, 5000)


@row("R2")
def density() -> Iterator[Race | Limit]:
    def job(kind: Any, n: int) -> np.ndarray:
        points = np.array(make_data(n))
        return kind(points)(points)

    return compare(
        "gaussian_kde in 2 dimensions", job, compat.gaussian_kde, stats.gaussian_kde, 10**4
    )


@row("R3")
def band() -> Iterator[Race | Limit]:
    def job(kind: Any, n: int) -> np.ndarray:
        model = kind(*make_data(n), surface="direct")
        prediction = model.predict(np.linspace(0.01, 0.99, 80), stderror=True)
        return prediction.values.copy()

    return compare("loess with standard errors", job, compat.loess, skmisc.loess.loess, 5000)
