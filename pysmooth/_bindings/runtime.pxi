from cpython.exc cimport PyErr_CheckSignals
from libcpp.atomic cimport atomic

import atexit
import os
import sys
import time

cdef extern from "runtime/parallel.hpp" nogil:
    cdef cppclass CoreRun "pysmooth::Run":
        int workers
        int (*poll)(void*, double) noexcept nogil
        void* context

cdef extern from "runtime/workers.hpp":
    int core_unlimited_workers "pysmooth::unlimited_workers"()
    void core_set_core_quota "pysmooth::set_core_quota"(int)
    int pysmooth_thread_limit()
    void pysmooth_set_thread_limit(int)

cdef extern from "runtime/dispatch.hpp" nogil:
    int core_best_instruction_set "pysmooth::best_instruction_set"()
    int core_active_instruction_set "pysmooth::active_instruction_set"()
    void core_use_instruction_set "pysmooth::use_instruction_set"(int) except +

cdef extern from "runtime/exit.hpp":
    void park_ended_threads "pysmooth::park_ended_threads"()

cdef extern from "runtime/exp.hpp" nogil:
    void vector_exp2 "pysmooth::vector_exp2"(double*, int64_t)


ctypedef int (*Poll)(void*, double) noexcept nogil

# Python ends a daemon thread that asks for the GIL during shutdown. Inside a poll, that would free
# a stack that the workers still use. So polling stops at exit, after waiting for the polls under
# way.
cdef atomic[int] polling, exiting


def stop_polling():
    """Returns whether all polls have ended. One may be stuck on a progress bar's lock."""
    exiting.store(1)
    park_ended_threads()
    deadline = time.monotonic() + 2
    while polling.load() > 0 and time.monotonic() < deadline:
        time.sleep(0.001)
    return polling.load() <= 0


def forget_polls():
    polling.store(0)


atexit.register(stop_polling)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=forget_polls)


cdef int poll_python(void* context, double share) noexcept nogil:
    polling.fetch_add(1)
    # The cast drops Cython's check for an exception, so that one stays set.
    cdef int stop = 0 if exiting.load() else (<Poll>poll_with_gil)(context, share)
    polling.fetch_sub(1)
    return stop


cdef int poll_with_gil(void* context, double share) except -1 with gil:
    # The exception stays set while the core unwinds, and `except +` then lets it through.
    PyErr_CheckSignals()
    report = (<Run>context).report
    if report is not None:
        report(share)
    return 0


cdef enum:
    MOST_WORKERS = 1024


cdef class Run:
    """The thread count of one call, and the callback for its progress."""

    cdef CoreRun core
    cdef object report

    def __cinit__(self, workers=None, report=None):
        if workers is None:
            workers = pysmooth_thread_limit() or core_unlimited_workers()
        self.report = report
        self.core.workers = min(workers, MOST_WORKERS)
        self.core.poll = poll_python
        self.core.context = <void*>self

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        pass

    @property
    def workers(self):
        return self.core.workers


def unlimited_workers():
    return core_unlimited_workers()


def set_core_quota(int cores):
    core_set_core_quota(cores)


def thread_limit():
    return pysmooth_thread_limit()


def set_thread_limit(int limit):
    pysmooth_set_thread_limit(limit)


def best_instruction_set():
    return core_best_instruction_set()


def active_instruction_set():
    return core_active_instruction_set()


def use_instruction_set(int number):
    core_use_instruction_set(number)


def exp2_in_place(double[::1] values):
    vector_exp2(&values[0], values.shape[0])
