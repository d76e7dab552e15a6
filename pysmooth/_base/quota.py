"""The processor time that a container allows."""

import contextlib
import math
import os


def _fields(*paths: str) -> list[str]:
    found = []
    for path in paths:
        with open(path) as file:
            found += file.read().split()
    return found


def core_quota(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> int | None:
    """In whole cores: the least quota of this process's control group and those above it."""
    groups = {""}
    with contextlib.suppress(OSError):
        for line in _fields(membership):
            path = line.partition(":")[2].partition(":")[2].strip("/")
            groups.update(path.rsplit("/", up)[0] for up in range(path.count("/") + 1))
    quotas = []
    for group in groups:
        # The files of the second version of control groups, and of the first.
        for folder, *names in ("", "cpu.max"), ("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            # Without a quota the time is "max" or -1.
            with contextlib.suppress(OSError, ValueError):
                time, period = _fields(*(os.path.join(root, folder, group, n) for n in names))
                quotas.append(math.ceil(int(time) / int(period)))
    return min((quota for quota in quotas if quota > 0), default=None)
