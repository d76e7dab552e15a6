// The default number of threads for a call.
#pragma once

namespace pysmooth {

// Sets a container's quota. It may see all of its host's cores, but gets the time of only this
// many.
void set_core_quota(int cores);

// The cores that the process may use, or OMP_NUM_THREADS if that is fewer. It reads the
// environment, so the caller holds whatever lock guards that.
int unlimited_workers();

}  // namespace pysmooth

#ifdef _WIN32
#define PYSMOOTH_EXPORT __declspec(dllexport)
#else
#define PYSMOOTH_EXPORT __attribute__((visibility("default")))
#endif

// The limit that threadpoolctl sets, or 0 for none. It finds these by name in the shared library.
extern "C" {
PYSMOOTH_EXPORT int pysmooth_thread_limit();
PYSMOOTH_EXPORT void pysmooth_set_thread_limit(int limit);
}
