#include "runtime/workers.hpp"

#if defined(__linux__)
#include <sched.h>
#elif defined(_WIN32)
#include <windows.h>
#endif

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <thread>

namespace pysmooth {
namespace {

std::atomic<int> thread_limit{0}, core_quota{INT_MAX};

int usable_cores() {
#if defined(__linux__)
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#elif defined(_WIN32)
  // The masks cover one group of 64 processors, so they count only if the process is restricted.
  DWORD_PTR ours, all;
  if (GetProcessAffinityMask(GetCurrentProcess(), &ours, &all) && ours != all)
    return __builtin_popcountll(ours);
#endif
  return std::max(std::thread::hardware_concurrency(), 1u);
}

}  // namespace

void set_core_quota(int cores) { core_quota = cores; }

int unlimited_workers() {
  // The variable may list a count for each level of nesting, of which the first is ours.
  const char* text = std::getenv("OMP_NUM_THREADS");
  const long requested = text ? std::strtol(text, nullptr, 10) : 0,
             cores = std::min<int>(usable_cores(), core_quota);
  return requested > 0 ? std::min(requested, cores) : cores;
}

}  // namespace pysmooth

int pysmooth_thread_limit() { return pysmooth::thread_limit; }
void pysmooth_set_thread_limit(int limit) { pysmooth::thread_limit = limit; }
