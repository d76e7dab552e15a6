#include "runtime/parallel.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace pysmooth {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kPollInterval = std::chrono::milliseconds(50);
// Starting and joining a thread takes about 50 microseconds.
constexpr auto kSerialTime = std::chrono::microseconds(150);

class Loop;
thread_local Loop* current_loop = nullptr;
// Outlives a loop, so that a long run of short loops is polled too.
thread_local Clock::time_point last_poll;

// A loaded library's thread-local data, and that for throwing an exception, is allocated on first
// use, and the process aborts if that fails. So each thread claims both while there is memory.
void claim_thread_storage() {
  [[maybe_unused]] const volatile bool used =
      (std::uncaught_exceptions() > 0) | (current_loop != nullptr);
}

// Whether there is enough memory for a new thread to claim its storage, even if other threads
// allocate meanwhile. The test block is never touched.
bool has_room() {
  void* const volatile block = std::malloc(64 << 20);
  const bool found = block;
  std::free(block);
  return found;
}

class Loop {
 public:
  Loop(const Run& run, Index tasks, void (*body)(const void*, Index), const void* closure)
      : run_(run), tasks_(tasks), body_(body), closure_(closure) {}

  void run_to_end() {
    work();
    std::unique_lock lock(mutex_);
    while (launched_ &&
           !idle_.wait_for(lock, kPollInterval, [&] { return finished_ == threads_.size(); })) {
      lock.unlock();
      guarded([&] { check(); });
      lock.lock();
    }
    lock.unlock();
    for (auto& thread : threads_) thread.join();
    if (error_) std::rethrow_exception(error_);
  }

  void check() {
    if (stopped_) throw Interrupted();
    if (std::this_thread::get_id() != caller_) return;
    const auto now = Clock::now();
    if (shared_ && !launched_ && now - start_ > kSerialTime) launch();
    if (run_.poll && now - last_poll > kPollInterval) {
      last_poll = now;
      if (run_.poll(run_.context, static_cast<double>(done_) / tasks_)) throw Interrupted();
    }
  }

 private:
  template <class Step>
  void guarded(const Step& step) {
    try {
      step();
    } catch (...) {
      std::lock_guard lock(mutex_);
      if (!error_) error_ = std::current_exception();
      stopped_ = true;
    }
  }

  void work() {
    Loop* outer = current_loop;
    current_loop = this;
    guarded([&] {
      for (Index task; (task = next_++) < tasks_; ++done_) {
        check();
        body_(closure_, task);
      }
    });
    current_loop = outer;
  }

  void launch() {
    launched_ = true;
    const Index extra = lesser<Index>(run_.workers - 1, tasks_ - next_);
    try {
      for (Index i = 0; i < extra; ++i) {
        threads_.emplace_back([this] {
          if (has_room()) claim_thread_storage(), work();
          std::lock_guard lock(mutex_);
          ++finished_;
          idle_.notify_one();
        });
      }
    } catch (const std::system_error&) {
      // The threads that did start share the work, and the result is the same.
    }
  }

  const Run& run_;
  const Index tasks_;
  void (*body_)(const void*, Index);
  const void* closure_;
  const std::thread::id caller_ = std::this_thread::get_id();
  // Whether other threads could help. Reading the clock is a fair part of a very short loop.
  const bool shared_ = run_.workers > 1 && tasks_ > 1;
  const Clock::time_point start_ = shared_ ? Clock::now() : Clock::time_point();
  std::atomic<Index> next_{0}, done_{0};
  std::atomic<bool> stopped_{false};
  bool launched_ = false;
  std::vector<std::thread> threads_;
  std::mutex mutex_;
  std::condition_variable idle_;
  std::size_t finished_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void run_tasks(const Run& run, Index tasks, void (*body)(const void*, Index), const void* closure) {
  claim_thread_storage();
  if (tasks > 0) Loop(run, tasks, body, closure).run_to_end();
}

void checkpoint() {
  if (current_loop) current_loop->check();
}

}  // namespace pysmooth
