#include "runtime/cached.hpp"

#include <pthread.h>

namespace pysmooth {
namespace {

std::mutex mutex;
// A child of fork would otherwise inherit the lock from a thread that it does not have.
[[maybe_unused]] const int registered =
    pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });

}  // namespace

std::mutex& cache_mutex() { return mutex; }

}  // namespace pysmooth
