"""Rows R1 to R4: the adapters of `pysmooth.compat` beside the originals, with the same arguments.

The originals run without their approximations, which makes them quadratic, so the sizes are small.
The exception is R4, which compares `loess` in two columns with a default that interpolates.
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


@row("R4")
def surface() -> Iterator[Race]:
    """Only times are compared, because scikit-misc 0.5.3 scrambles several columns."""
    x, y = make_data(5000, 2)
    at = np.random.default_rng(0).uniform(0.1, 0.9, (100, 2))
    jobs = {
        "100 queries": lambda model: model.predict(at),
        "100 queries with standard errors": lambda model: model.predict(at, stderror=True),
        "fitted values": lambda model: model.outputs.fitted_values,
    }

    def seconds(kind: Any, job: Callable[[Any], Any]) -> float:
        def fit_and_ask() -> None:
            model = kind(x, y)
            model.fit()
            job(model)

        return best_time(fit_and_ask, 2)[0]

    for name, job in jobs.items():
        ours, theirs = (seconds(kind, job) for kind in (compat.loess, skmisc.loess.loess))
        yield Race(
            f"loess, 2 columns, 5,000 rows: {name}", ours, np.nan, "the original", theirs, np.nan
        )
