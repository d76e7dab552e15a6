#include "tuning/foreign_score.hpp"

#include <chrono>
#include <thread>

#include "runtime/parallel.hpp"

namespace pysmooth {

Score foreign_score(int (*call)(void*, double, double*), void* context) {
  return [=](double value) {
    // At shutdown, Python ends a daemon thread by unwinding its stack. The bindings' handlers would
    // catch that unwinding, which aborts the process. So the thread sleeps here until the exit.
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
