// A value made on first use and shared by concurrent queries. Not for *_simd.cpp files.
#pragma once

#include <memory>
#include <mutex>

namespace pysmooth {

// Shared by all caches, and held only to copy a pointer.
std::mutex& cache_mutex();

// Holds the value for the latest key. No lock is held while it is made, so an interrupt or a
// failed allocation leaves the cache as it was; threads that race each make an equal value.
template <class T, class Key = int>
class Cached {
 public:
  template <class Make>
  std::shared_ptr<const T> get(const Key& key, const Make& make) const {
    {
      std::lock_guard lock(cache_mutex());
      if (value_ && key_ == key) return value_;
    }
    std::shared_ptr<const T> made = make();
    std::lock_guard lock(cache_mutex());
    if (!value_ || key_ != key) value_.swap(made), key_ = key;
    return value_;
  }

 private:
  mutable std::shared_ptr<const T> value_;
  mutable Key key_{};
};

}  // namespace pysmooth
