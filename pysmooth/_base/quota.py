"""The processor time and the memory that a container, a batch job or a service is allowed."""

import contextlib
import math
import os

_ROOT, _MEMBERSHIP = "/sys/fs/cgroup", "/proc/self/cgroup"
# One entry for cgroups v2 and one for v1. Each has the controller's folder, the file of the limit,
# the file of the usage, and the prefix of the statistics that include child groups.
_MEMORY_FILES = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)


def _fields(*paths: str) -> list[str]:
    found = []
    for path in paths:
        with open(path) as file:
            found += file.read().split()
    return found


def _groups(membership: str) -> set[str]:
    """This process's control groups, and those above them."""
    groups = {""}
    with contextlib.suppress(OSError):
        for line in _fields(membership):
            path = line.partition(":")[2].partition(":")[2].strip("/")
            groups.update(path.rsplit("/", up)[0] for up in range(path.count("/") + 1))
    return groups


def core_quota(root: str = _ROOT, membership: str = _MEMBERSHIP) -> int | None:
    """The smallest CPU quota of this process's control group and its ancestors, in whole cores."""
    quotas = []
    for group in _groups(membership):
        # The files of cgroups v2, and then those of v1.
        for folder, *names in ("", "cpu.max"), ("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            # Without a quota the time is "max" or -1.
            with contextlib.suppress(OSError, ValueError):
                time, period = _fields(*(os.path.join(root, folder, group, n) for n in names))
                quotas.append(math.ceil(int(time) / int(period)))
    return min((quota for quota in quotas if quota > 0), default=None)


def _memory_held(folder: str, usage: str, prefix: str) -> int:
    """What a group uses, less the cached files that the system would drop to make room."""
    held = 0
    with contextlib.suppress(OSError, ValueError):
        held = int(*_fields(os.path.join(folder, usage)))
        fields = _fields(os.path.join(folder, "memory.stat"))
        sizes = dict(zip(fields[::2], fields[1::2], strict=True))
        held -= sum(int(sizes.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
    return max(held, 0)


def memory_left(root: str = _ROOT, membership: str = _MEMBERSHIP) -> float:
    """The bytes left under the tightest limit of this process's control group and its ancestors."""
    left = math.inf
    for group in _groups(membership):
        for controller, limit, usage, prefix in _MEMORY_FILES:
            folder = os.path.join(root, controller, group)
            # Without a limit the file holds "max" or a huge number.
            with contextlib.suppress(OSError, ValueError):
                most = int(*_fields(os.path.join(folder, limit)))
                left = min(left, max(most - _memory_held(folder, usage, prefix), 0))
    return left
