"""Timing, data and the registry of rows that `run.py` prints."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

SHAPES = ("uniform", "lognormal", "clusters", "rounded", "outlier")
# A job that takes longer than this is timed once.
LONG_SECONDS = 3


@dataclass
class Race:
    """Our time beside a peer's. The ratio is the peer's time over ours."""

    job: str
    ours: float
    our_error: float
    peer_name: str
    peer: float
    peer_error: float
    floor: float | None = None


@dataclass
class Limit:
    """A measured figure that must stay at or below `most`, or at or above `least`."""

    what: str
    value: float
    unit: str = "×"
    most: float | None = None
    least: float | None = None


Row = Callable[[], Iterator[Race | Limit]]
ROWS: dict[str, Row] = {}
# These take minutes, so they run only when they are named in full.
SLOW_ROWS: set[str] = set()


def row(name: str, *, slow: bool = False) -> Callable[[Row], Row]:
    if slow:
        SLOW_ROWS.add(name)
    return lambda function: ROWS.setdefault(name, function)


def fastest_first(races: Iterable[Race]) -> list[Race]:
    """One job against several peers. The first gives the ratio that the manual quotes."""
    return sorted(races, key=lambda race: race.peer)


def best_time(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The shortest of several runs, and the last result."""
    times = []
    for _ in range(repeats):
        result = None
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        if min(times) > LONG_SECONDS:
            break
    return min(times), result


def best_times(*jobs: Callable[[], Any], repeats: int = 7) -> list[tuple[float, Any]]:
    """`best_time` of each, taken in turns so that a slow spell of the machine hits all alike."""
    rounds = [[best_time(job, 1)[0] for job in jobs] for _ in range(repeats - 1)]
    last = [best_time(job, 1) for job in jobs]
    return [(min(time, *(r[i] for r in rounds)), result) for i, (time, result) in enumerate(last)]


def make_data(n: int, dim: int = 1, shape: str = "uniform") -> tuple[np.ndarray, np.ndarray]:
    """Unsorted x, and y = sin(6·Σx/√d) plus noise of 0.3."""
    rng = np.random.default_rng(0)
    x = rng.random((n, dim))
    if shape == "lognormal":
        x = rng.lognormal(size=(n, dim))
    elif shape == "clusters":
        x = rng.random((50, dim))[rng.integers(50, size=n)] + rng.normal(0, 1e-3, (n, dim))
    elif shape == "rounded":
        x = x.round(2)
    elif shape == "outlier":
        x[n // 2] = 1e9
    y = np.sin(6 * x.sum(axis=1) / np.sqrt(dim)) + rng.normal(0, 0.3, n)
    return x[:, 0].copy() if dim == 1 else x, y
