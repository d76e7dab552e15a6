"""How a job's time and memory change with its size, its data and its threads."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from harness import SHAPES, Limit, best_time, make_data

Job = Callable[[np.ndarray, np.ndarray], Any]

_MEMORY = """
import numpy as np, pysmooth as ps
from harness import make_data
def kilobytes(name):
    return int(next(l for l in open("/proc/self/status") if l.startswith(name)).split()[1])
# A small call loads the code, whose memory does not depend on the rows.
x, y = make_data(3000, {dim})
{statement}
x, y = make_data({n}, {dim})
open("/proc/self/clear_refs", "w").write("5")
before = kilobytes("VmRSS")
{statement}
print((kilobytes("VmHWM") - before) * 1024 / {n})
"""


def time_on(job: Job, n: int, dim: int, shape: str = "uniform") -> float:
    x, y = make_data(n, dim, shape)
    return best_time(lambda: job(x, y))[0]


def by_shape(job: Job, dim: int, uniform_time: float) -> Iterator[Limit]:
    for shape in SHAPES[1:]:
        yield Limit(f"{shape} over uniform", time_on(job, 10**6, dim, shape) / uniform_time, most=4)


def by_size(statement: str, dim: int, small_time: float) -> Iterator[Limit]:
    """`statement` is the job on 1e7 points, as source, since memory is read in a fresh process."""
    import pysmooth as ps

    large_time = time_on(lambda x, y: eval(statement, {"ps": ps, "x": x, "y": y}), 10**7, dim)
    yield Limit("n × 10", large_time / small_time, most=20)
    yield Limit("extra memory", extra_memory(statement, 10**7, dim), " bytes per point", most=150)


def extra_memory(statement: str, n: int, dim: int) -> float:
    """Its peak in a fresh process, in bytes for each point."""
    code = _MEMORY.format(n=n, dim=dim, statement=statement)
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent))


def by_threads(job: Callable[[int], Any]) -> Limit:
    one, two = (best_time(lambda workers=workers: job(workers), 5)[0] for workers in (1, 2))
    return Limit("two threads", one / two, least=1.6)
