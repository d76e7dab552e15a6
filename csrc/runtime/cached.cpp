#include "runtime/cached.hpp"

#ifndef _WIN32
#include <pthread.h>
#endif

namespace pysmooth {
namespace {

// It is never destroyed, as daemon threads may still compute while the process exits.
std::mutex& mutex = *new std::mutex;
#ifndef _WIN32
// Otherwise a forked child could inherit the mutex locked, by a thread that does not exist there.
[[maybe_unused]] const int registered =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
#endif

}  // namespace

std::mutex& cache_mutex() { return mutex; }

}  // namespace pysmooth
