"""Smooth 2e8 generated rows on two worker processes, then again with one killed part-way.

Run from the repository's root, on Linux: .venv/bin/python bench/large_dask.py [ROWS]
With `auto [ROWS]`, the workers choose the bandwidth. With `closeness [ROWS [SEED]]`, that choice is
compared with the one made in memory. With `additive [ROWS]` or `binomial [ROWS]`, the workers fit
an additive model to 1e8 rows of Parquet, which take 2 GB in the temporary folder meanwhile. With
`splines [ROWS]`, such fits are compared with those in memory, for every family.
"""

import concurrent.futures
import functools
import logging
import logging.handlers
import math
import os
import re
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import pysmooth as ps
import pysmooth.dask

CHUNK, BANDWIDTH, NOISE = 2_000_000, 0.02, 0.3
AT = np.linspace(0.2, 0.8, 1000)
ROWS_PER_FILE, COLUMNS = 1_000_000, ["a", "b", "group"]


def smooth(rows: int, bandwidth: float | str = BANDWIDTH) -> da.Array:
    rng = da.random.default_rng(0)
    x = rng.random(rows, chunks=CHUNK)
    y = da.sin(6 * x) + rng.normal(0, NOISE, rows, chunks=CHUNK)
    return pysmooth.dask.local_polynomial(x, y, AT, bandwidth=bandwidth)


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def two_workers() -> LocalCluster:
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    return LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


def main(rows: int = 200_000_000) -> None:
    with two_workers() as cluster, Client(cluster) as client:
        start = time.perf_counter()
        whole = smooth(rows).compute()
        seconds = time.perf_counter() - start
        workers = list(client.run(os.getpid).values())
        peak = max(map(peak_megabytes, workers))
        busy = sum(client.run(time.process_time).values())
        print(f"{rows:,} rows: {seconds:.1f} s ({busy:.1f} s of processor time)")
        print(f"largest peak memory of a worker: {peak:.0f} MB")
        # Away from the ends, a Gaussian window damps a sine by a known factor.
        error = whole - np.sin(6 * AT) * math.exp(-((6 * BANDWIDTH) ** 2) / 2)
        noise = NOISE / math.sqrt(2 * math.sqrt(math.pi) * rows * BANDWIDTH)
        print(f"root mean square error: {np.sqrt(np.mean(error**2)):.1e}; theory: {noise:.1e}")

        future = client.compute(smooth(rows))
        time.sleep(seconds / 3)
        assert not future.done(), "the job ended before a worker could be killed"
        os.kill(workers[0], signal.SIGKILL)
        difference = np.abs(future.result() - whole).max()
        print(f"largest difference with one worker killed: {difference}")
    assert peak < 1000 and difference == 0


def automatic(rows: int = 100_000_000) -> None:
    with two_workers() as cluster, Client(cluster) as client:
        for bandwidth in BANDWIDTH, "auto":
            before = sum(client.run(time.process_time).values())
            error = smooth(rows, bandwidth).compute() - np.sin(6 * AT)
            busy = sum(client.run(time.process_time).values()) - before
            peak = max(map(peak_megabytes, client.run(os.getpid).values()))
            spilled = client.run(lambda dask_worker: dask_worker.data.cumulative_metrics.copy())
            written = sum(m.get(("disk-write", "bytes"), 0) for m in spilled.values())
            print(
                f"bandwidth {bandwidth}: {busy:.0f} s of processor time, peak {peak:.0f} MB, "
                f"{written / 1e6:.0f} MB spilled, error {np.sqrt(np.mean(error**2)):.1e}"
            )


def cases(rows: int, rng: np.random.Generator) -> Iterator[tuple[str, Any, Any, Any]]:
    """A name, x, the true curve (None for a density) and the weights."""
    u, z, plane = rng.random(rows), rng.normal(size=rows), rng.random((rows, 3))
    weights = rng.lognormal(size=rows)
    yield "sine", u, np.sin(6 * u), None
    yield "faint ripple", u, np.sin(6 * u) + 0.02 * np.sin(900 * u), None
    yield "lognormal x, weights", np.exp(z), np.sin(2 * z), weights
    yield "rounded x", z.round(1), np.sin(2 * z.round(1)), None
    yield "two columns", plane[:, :2], np.sin(6 * plane[:, 0]) * np.cos(4 * plane[:, 1]), None
    yield "one irrelevant of two", plane[:, :2], np.sin(6 * plane[:, 0]), None
    mixed = np.column_stack([u, np.floor(20 * plane[:, 0])])
    yield "one rounded of two", mixed, np.sin(6 * u + mixed[:, 1] / 5), None
    yield "density: normal, weights", z, None, weights
    yield "density: Cauchy", rng.standard_cauchy(rows), None, None
    yield "density: narrow peak", np.where(u < 0.005, 1 + z / 1000, z), None, None
    yield "density: rounded", z.round(1), None, None
    yield "density: 10% zeros", np.where(u < 0.1, 0, z), None, None
    yield "density: each row 10 times", rng.choice(z[: rows // 10], rows), None, None
    yield "density: three columns", plane, None, None


def closeness(rows: int = 1_000_000, seed: int = 0) -> None:
    log, logger = logging.handlers.BufferingHandler(1000), logging.getLogger("pysmooth.dask")
    logger.addHandler(log)
    logger.setLevel(logging.INFO)
    rng = np.random.default_rng(seed)
    for name, x, truth, weights in cases(rows, rng):
        at, errors = x[:2000], ""
        order = np.argsort(x.reshape(rows, -1)[:, 0])
        lazy = da.from_array(x[order], (rows // 7, -1)[: x.ndim])
        options = {"weights": None if weights is None else weights[order]}
        if truth is None:
            pysmooth.dask.kernel_density(lazy, at, **options).compute(scheduler="synchronous")
            expected = ps.kernel_density(x, weights=weights).bandwidth
        else:
            y = truth + rng.normal(0, NOISE, rows)
            curve = pysmooth.dask.local_polynomial(lazy, y[order], at, **options)
            fit = ps.local_polynomial(x, y, weights=weights)
            both = curve.compute(scheduler="synchronous"), fit.predict(at)
            ours, theirs = (np.linalg.norm(values - truth[: len(at)]) for values in both)
            expected, errors = fit.bandwidth, f", error ratio {ours / theirs:.3f}"
        ratio = np.round(log.buffer[-1].args[0] / expected, 3)
        print(f"{name}: bandwidth ratio {ratio}{errors}", flush=True)


def make_rows(count: int, family: str, seed: int) -> pd.DataFrame:
    """With their true `link`."""
    rng = np.random.default_rng(seed)
    a, b = rng.random(count, np.float32), rng.normal(size=count).astype(np.float32)
    codes = rng.integers(4, size=count)
    link = np.sin(6 * a.astype(float)) + np.tanh(b) / 2 + codes / 10
    mean = np.exp(link)
    y = {
        "gaussian": lambda: link + rng.normal(0, NOISE, count),
        "binomial": lambda: rng.random(count) < mean / (1 + mean),
        "poisson": lambda: rng.poisson(mean),
        "gamma": lambda: rng.gamma(2, mean / 2),
        "negative_binomial": lambda: rng.poisson(rng.gamma(2, mean / 2)),
        "tweedie": lambda: rng.gamma(rng.poisson(np.sqrt(mean)), np.sqrt(mean)),
    }[family]()
    group = pd.Categorical.from_codes(codes, ["north", "east", "south", "west"])
    return pd.DataFrame({"a": a, "b": b, "group": group, "y": y, "link": link})


def fit_parquet(folder: str, family: Any) -> ps.AdditiveFit:
    frame = dd.read_parquet(folder)
    return pysmooth.dask.additive_model(frame[COLUMNS], frame["y"], family=family)


def additive(rows: int = 100_000_000, family: str = "gaussian") -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        two_workers() as cluster,
        Client(cluster) as client,
    ):
        for number, start in enumerate(range(0, rows, ROWS_PER_FILE)):
            part = make_rows(min(ROWS_PER_FILE, rows - start), family, number + 1)
            part[[*COLUMNS, "y"]].to_parquet(
                f"{folder}/{number:04}.parquet", use_dictionary=["group"]
            )
        before, start = sum(client.run(time.process_time).values()), time.perf_counter()
        fit = fit_parquet(folder, family)
        seconds, workers = time.perf_counter() - start, list(client.run(os.getpid).values())
        busy, peak = (
            sum(client.run(time.process_time).values()) - before,
            max(map(peak_megabytes, workers)),
        )
        print(fit.summary())
        print(f"{seconds:.1f} s ({busy:.1f} s of processor time), peak of a worker {peak:.0f} MB")
        new = make_rows(10_000, family, 0)
        limits = fit.interval(new[COLUMNS])
        truth = new["link"] if family == "gaussian" else 1 / (1 + np.exp(-new["link"]))
        error, held = limits.center - truth, (limits.lower < truth) & (truth < limits.upper)
        print(
            f"root mean square error {np.sqrt(np.mean(error**2)):.1e}, coverage {held.mean():.3f}"
        )

        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            again = thread.submit(fit_parquet, folder, family)
            time.sleep(seconds / 3)
            assert not again.done(), "the job ended before a worker could be killed"
            os.kill(workers[0], signal.SIGKILL)
            difference = np.abs(again.result().interval(new[COLUMNS]).upper - limits.upper).max()
        peak = max(peak, *map(peak_megabytes, client.run(os.getpid).values()))
        print(f"with one worker killed: largest difference {difference}, peak {peak:.0f} MB")
    assert peak < 1000 and difference == 0


def splines(rows: int = 300_000) -> None:
    family: Any
    for family in "gaussian", "binomial", "poisson", "gamma", "negative_binomial", "tweedie":
        frame = make_rows(rows, family, 1).sort_values("a", ignore_index=True)
        lazy, passes = dd.from_pandas(frame, 7), list[Any]()
        with dask.config.set(scheduler="synchronous"), Callback(start=passes.append):
            fit = pysmooth.dask.additive_model(lazy[COLUMNS], lazy["y"], family=family)
        at = frame[COLUMNS][:: max(rows // 10_000, 1)]
        expected = ps.additive_model(frame[COLUMNS], frame["y"], family=family).interval(at)
        gaps = np.abs(fit.predict(at) - expected.center) / expected.standard_error
        print(
            f"{family}: {len(passes)} passes; in standard errors, the fit differs from that in "
            f"memory by {np.sqrt(np.mean(gaps**2)):.3f}, and at most by {gaps.max():.3f}",
            flush=True,
        )


if __name__ == "__main__":
    arguments = sys.argv[1:]
    modes: dict[str, Callable[..., None]] = {
        "auto": automatic,
        "closeness": closeness,
        "additive": additive,
        "binomial": functools.partial(additive, family="binomial"),
        "splines": splines,
    }
    job = modes[arguments.pop(0)] if arguments and arguments[0] in modes else main
    job(*(int(float(argument)) for argument in arguments))
