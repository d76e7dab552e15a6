#include "tuning/foreign_score.hpp"

#include <chrono>
#include <thread>

#include "runtime/parallel.hpp"

namespace pysmooth {

Score foreign_score(int (*call)(void*, double, double*), void* context) {
  return [=](double value) {
    // Python ends a daemon thread during shutdown by an unwinding that aborts the process if a
    // handler stops it, as the bindings' would. The thread waits for the exit instead.
    struct Guard {
      ~Guard() {
        while (!returned) std::this_thread::sleep_for(std::chrono::hours(1));
      }
      bool returned = false;
    } guard;
    double score = kNaN;
    const int stop = call(context, value, &score);
    guard.returned = true;
    if (stop) throw Interrupted();
    return score;
  };
}

}  // namespace pysmooth
