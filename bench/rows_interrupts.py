"""How long Ctrl-C may have to wait."""

import signal
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import Limit, make_data, row
from scipy import sparse

import pysmooth as ps

# A call is watched for no longer than this many seconds.
_WATCH = 8


def longest_wait(call: Callable[[], Any]) -> float:
    """Between two runs of a signal handler, while signals keep coming."""
    heard = [time.perf_counter()]

    def hear(*_: object) -> None:
        heard.append(time.perf_counter())
        if heard[-1] - heard[0] > _WATCH:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    signal.signal(signal.SIGALRM, hear)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with warnings.catch_warnings(action="ignore"):
            call()
        heard.append(time.perf_counter())
    except KeyboardInterrupt:
        pass
    signal.setitimer(signal.ITIMER_REAL, 0)
    return float(np.diff(heard).max())


@row("Q1", slow=True)
def interrupts() -> Iterator[Limit]:
    x, y = make_data(2_000_000, 2)
    line, rows, grid = x[:, 0].copy(), np.arange(len(x)), np.linspace(0, 1, 200)
    levels = np.c_[line, rows % 7]
    thin = sparse.random_array((200_000, 50_000), density=1e-3, format="csr", rng=0)
    calls = {
        "cycle": lambda: ps.local_polynomial(line, y, period=1).interval(),
        "places": lambda: ps.local_polynomial(80 * x, y, metric="earth").predict(),
        "categories": lambda: ps.local_polynomial(levels, y, categorical=[1]).predict(),
        "serial noise": lambda: ps.local_polynomial(line, y, noise="serial").interval(),
        "clusters": lambda: ps.local_polynomial(line, y, clusters=rows // 10).interval(),
        "prediction interval": lambda: ps.local_polynomial(line, y).prediction_interval(),
        "groups": lambda: ps.local_polynomial(line, y, by=rows // 100).predict(),
        "likelihood": lambda: ps.local_likelihood(line, y > 0, family="binomial").interval(),
        "quantile": lambda: ps.local_quantile(line, y).interval(grid),
        "additive": lambda: ps.additive_model(x, y).interval(),
        "additive with 3,000 levels": lambda: ps.additive_model(
            np.c_[line, rows % 3000][:100_000], y[:100_000], categorical=[1], bandwidth=0.1
        ).summary(),
        "varying": lambda: ps.varying_coefficients(line, y, x[:, 1]).standard_errors(),
        "2-D density": lambda: ps.kernel_density(x).height(0.9),
        "adaptive density": lambda: ps.kernel_density(y, bandwidth="adaptive").modes(),
        "table": lambda: ps.local_polynomial(x, y, bandwidth=0.01).tabulate(),
        "sparse rows": lambda: ps.nearest_neighbors(thin, k=5, metric="cosine"),
    }
    for name, call in calls.items():
        yield Limit(f"longest wait for Ctrl-C, {name}", longest_wait(call), " s", most=0.5)
