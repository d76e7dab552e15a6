"""Smooth 2e8 generated rows on two worker processes, then again with one killed part-way.

Run from the repository's root, on Linux: .venv/bin/python bench/large_dask.py [ROWS]
"""

import math
import os
import re
import signal
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import pysmooth.dask

CHUNK, BANDWIDTH, NOISE = 2_000_000, 0.02, 0.3
AT = np.linspace(0.2, 0.8, 1000)


def smooth(rows: int) -> da.Array:
    rng = da.random.default_rng(0)
    x = rng.random(rows, chunks=CHUNK)
    y = da.sin(6 * x) + rng.normal(0, NOISE, rows, chunks=CHUNK)
    return pysmooth.dask.local_polynomial(x, y, AT, bandwidth=BANDWIDTH)


def peak_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def main(rows: int) -> None:
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB"}
    cluster = LocalCluster(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)
    with cluster, Client(cluster) as client:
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


if __name__ == "__main__":
    main(int(float(sys.argv[1])) if sys.argv[1:] else 200_000_000)
