// A parallel loop whose tasks run loops of their own. Not for *_simd.cpp files.
#pragma once

#include <atomic>
#include <thread>

#include "runtime/parallel.hpp"

namespace pysmooth {

// Calls body(task, inner) for every task. The loops that a task runs with `inner` stay on its
// thread, and still hear an interrupt.
template <class Body>
void parallel_nested(const Run& run, Index tasks, const Body& body) {
  struct Relay {
    const Run& run;
    const Index tasks;
    const std::thread::id caller = std::this_thread::get_id();
    std::atomic<Index> done{0};
    std::atomic<bool> stopped{false};
  } relay{run, tasks};
  const auto poll = [](void* context, double) -> int {
    Relay& relay = *static_cast<Relay*>(context);
    if (!relay.stopped && relay.run.poll && std::this_thread::get_id() == relay.caller) {
      const double share = static_cast<double>(relay.done) / relay.tasks;
      relay.stopped = relay.run.poll(relay.run.context, share);
    }
    return relay.stopped;
  };
  const Run outer{run.workers, poll, &relay};
  parallel_for(outer, tasks, [&](Index task) {
    body(task, outer.serial());
    ++relay.done;
  });
}

}  // namespace pysmooth
