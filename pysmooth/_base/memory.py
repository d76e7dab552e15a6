"""Refusing results too big for memory, which the system would grant and then kill us for."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

from pysmooth._base.quota import memory_left

# Anything smaller is not worth reading the system's files for.
SMALL = 1 << 26


def available_memory() -> float:
    """In bytes, as far as the system tells."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX: its own size, then the physical memory in all and available.
        status = (ctypes.c_uint64 * 8)(64)
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return status[2]
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError, IndexError, ValueError):
        report = Path("/proc/meminfo").read_text()
        limits.append(1024 * int(report.partition("MemAvailable:")[2].split()[0]))
    with contextlib.suppress(OSError):
        import resource

        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        if (cap := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(max(cap - used, 0))
    return min(*limits, memory_left())


def require_memory(size: int, what: str, advice: str) -> None:
    if size > SMALL and size > (available := available_memory()):
        raise MemoryError(
            f"{what} would take {size / 1e9:,.1f} GB, and {available / 1e9:,.1f} GB is available; "
            f"{advice}"
        )
