// The one parallel loop, and the way a caller stops it.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// How one call from the user runs.
struct Run {
  int workers = 1;
  // Called on the calling thread about every 50 ms with the finished share of the current loop.
  // A nonzero result stops the work with Interrupted. It must return, and not end the thread.
  int (*poll)(void* context, double share) = nullptr;
  void* context = nullptr;

  // For a loop whose tasks must run in order, and that can still be interrupted.
  PYSMOOTH_INLINE Run serial() const { return {1, poll, context}; }
};

struct Interrupted {};

void run_tasks(const Run& run, Index tasks, void (*body)(const void*, Index), const void* closure);

// Calls body(task) for every task. Threads are made per call, which survives fork, and only once
// the loop has proved long enough to pay for them. Results must not depend on who runs a task.
template <class Body>
PYSMOOTH_INLINE void parallel_for(const Run& run, Index tasks, const Body& body) {
  run_tasks(
      run, tasks,
      [](const void* closure, Index task) { (*static_cast<const Body*>(closure))(task); }, &body);
}

// Calls body(begin, end) on consecutive pieces of [0, size).
template <class Body>
PYSMOOTH_INLINE void parallel_ranges(const Run& run, Index size, Index piece, const Body& body) {
  parallel_for(run, ceil_div(size, piece),
               [&](Index task) { body(task * piece, lesser(size, (task + 1) * piece)); });
}

// A task that may run for long calls this now and then. It throws if the loop is to stop.
void checkpoint();

}  // namespace pysmooth
