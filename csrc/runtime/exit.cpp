#include "runtime/exit.hpp"

#include <chrono>
#include <exception>
#include <thread>

namespace pysmooth {
namespace {

std::thread::id exiting_thread;
std::terminate_handler earlier_handler = nullptr;

void park() {
  while (std::this_thread::get_id() != exiting_thread && !std::current_exception())
    std::this_thread::sleep_for(std::chrono::hours(1));
  earlier_handler();
}

}  // namespace

void park_ended_threads() {
  if (earlier_handler) return;
  exiting_thread = std::this_thread::get_id();
  earlier_handler = std::set_terminate(park);
}

}  // namespace pysmooth
