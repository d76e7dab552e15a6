"""Threads, instruction sets and warnings."""

import contextlib
import contextvars
import sys
import warnings
from collections.abc import Callable, Iterator

import numpy as np

from pysmooth import _core
from pysmooth._base.arguments import check_integer
from pysmooth._base.public import public
from pysmooth._base.quota import core_quota

INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
# The modules whose frames lie between a user's call and a warning. The second has `np.errstate`,
# which wraps every public function.
_OWN_FRAMES = ("pysmooth.", "numpy._core._ufunc_config")


@public
class SmoothingWarning(UserWarning):
    """A result was computed, but part of it is missing or doubtful."""


# While this holds a list, warnings are appended to it and not issued. Python's own warning filters
# cannot do this, because they are shared by all threads.
HELD_WARNINGS = contextvars.ContextVar[list[str] | None]("held warnings", default=None)


def warn(message: str) -> None:
    """Issue a SmoothingWarning that points at the user's call."""
    if (held := HELD_WARNINGS.get()) is not None:
        return held.append(message)
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SmoothingWarning, stacklevel=level)


def check_workers(workers: int | None) -> int | None:
    return None if workers is None else check_integer(workers, "workers", low=1)


def make_run(workers: int | None, report: Callable[[float], None] | None = None) -> _core.Run:
    return _core.Run(check_workers(workers), report)


def available_instruction_sets() -> tuple[str, ...]:
    return INSTRUCTION_SETS[: _core.best_instruction_set() + 1]


@contextlib.contextmanager
def forced_instruction_set(name: str) -> Iterator[None]:
    """Force an instruction set, for tests and benchmarks. This affects the whole process."""
    before = _core.active_instruction_set()
    _core.use_instruction_set(INSTRUCTION_SETS.index(name))
    try:
        yield
    finally:
        _core.use_instruction_set(before)


@public
def show_config() -> None:
    """Print the version, the instruction set in use and the default number of threads.

    Examples
    --------
    >>> ps.show_config()  # doctest: +ELLIPSIS
    pysmooth ...
    instruction set: ...
    workers: ...
    """
    print(f"pysmooth {sys.modules['pysmooth'].__version__}, NumPy {np.__version__}")
    active = INSTRUCTION_SETS[_core.active_instruction_set()]
    print(f"instruction set: {active} (available: {', '.join(available_instruction_sets())})")
    print(f"workers: {_core.Run().workers}")


if _quota := core_quota():
    _core.set_core_quota(_quota)

with contextlib.suppress(ImportError):
    from threadpoolctl import LibController, register

    class _Controller(LibController):  # type: ignore[misc]
        user_api = internal_api = "pysmooth"
        filename_prefixes = ("_core.",)
        check_symbols = ("pysmooth_thread_limit",)

        def get_num_threads(self) -> int:
            return _core.Run().workers

        def set_num_threads(self, num_threads: int) -> None:
            # threadpoolctl restores the old count at the end of a block. If that was the default,
            # remove the limit, so that later changes of CPU affinity still count.
            _core.set_thread_limit(0 if num_threads == _core.unlimited_workers() else num_threads)

        def get_version(self) -> None:
            return None

    register(_Controller)
