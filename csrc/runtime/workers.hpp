// How many threads a call uses unless it is told.
#pragma once

namespace pysmooth {

// A container may see all of its host's cores, and have the time of only this many.
void set_core_quota(int cores);

// The cores that the process may use, or OMP_NUM_THREADS if that is fewer. It reads the
// environment, so the caller holds whatever lock guards that.
int unlimited_workers();

}  // namespace pysmooth

// The limit that threadpoolctl sets, or 0 for none. It finds these by name in the shared library.
extern "C" {
__attribute__((visibility("default"))) int pysmooth_thread_limit();
__attribute__((visibility("default"))) void pysmooth_set_thread_limit(int limit);
}
