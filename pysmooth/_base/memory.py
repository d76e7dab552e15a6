"""Refuses results that do not fit in memory. The system may otherwise grant the allocation, and
kill the process when the memory is used."""

import contextlib
import ctypes
import os
import sys
from pathlib import Path

from pysmooth._base.quota import memory_left

# In bytes. Smaller requests are not checked, because a check reads several system files.
SMALL = 1 << 26


def available_memory() -> float:
    """The bytes that this process can still allocate, as far as the system reports them."""
    if sys.platform == "win32":
        # MEMORYSTATUSEX holds its own size, the total physical memory and the available part.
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
