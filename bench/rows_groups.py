"""Rows H6 and H7: a fit for each of 10,000 groups of 100 rows."""

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from fastlowess import Lowess
from harness import Limit, Race, best_time, fastest_first, make_data, row
from statsmodels.nonparametric.smoothers_lowess import lowess

import pysmooth as ps

GROUPS, ROWS_EACH = 10_000, 100
# The peer is timed on these many groups, and scaled.
SAMPLED = 300
FAST = Lowess(2 / 3, delta=0.0, boundary_policy="noboundary", parallel=False)
PEERS = {
    "statsmodels": lambda x, y: lowess(y, x, return_sorted=False),
    "fastlowess": lambda x, y: FAST.fit(x, y).y,
}


@functools.cache
def make_frame() -> pd.DataFrame:
    x, y = make_data(GROUPS * ROWS_EACH)
    by = np.random.default_rng(1).permutation(len(x)) % GROUPS
    return pd.DataFrame({"x": x, "y": y, "by": by})


def error(fitted: Any) -> float:
    """The root mean squared distance from the true curve, in the sampled groups."""
    frame = make_frame().query(f"by < {SAMPLED}")
    return float(np.sqrt(np.mean((fitted[frame.index] - np.sin(6 * frame.x)) ** 2)))


@functools.cache
def time_peer(name: str) -> tuple[float, float]:
    def smooth(rows: pd.DataFrame) -> pd.Series:
        return pd.Series(PEERS[name](rows.x.to_numpy(), rows.y.to_numpy()), rows.index)

    some = make_frame().query(f"by < {SAMPLED}").groupby("by", group_keys=False)[["x", "y"]]
    time, fitted = best_time(lambda: some.apply(smooth))
    return time * GROUPS / SAMPLED, error(fitted)


def race(job: str, estimator: Callable[..., Any], floor: float) -> list[Race]:
    """The floor is that against statsmodels."""
    frame = make_frame()
    # Among so many groups, a few draw a warning by chance.
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        ours, fitted = best_time(lambda: estimator(frame.x, frame.y, by=frame.by).predict())
    how = f"in groupby.apply, scaled from {SAMPLED} groups"
    return fastest_first(
        Race(job, ours, error(fitted), f"{name} {how}", *time_peer(name), least)
        for name, least in (("statsmodels", floor), ("fastlowess", None))
    )


@row("H6")
def grouped_lowess() -> Iterator[Race | Limit]:
    yield from race("lowess by group", ps.lowess, 50)


@row("H7")
def grouped_default() -> Iterator[Race | Limit]:
    yield from race("the default local_polynomial by group", ps.local_polynomial, 10)
    some = make_frame().query(f"by < {SAMPLED}")
    with warnings.catch_warnings(action="ignore", category=ps.SmoothingWarning):
        time = best_time(lambda: ps.kernel_density(some.x, by=some.by).pdf())[0]
    yield Limit("the default kernel_density, for each group", 1e3 * time / SAMPLED, " ms")
