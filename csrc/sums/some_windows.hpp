// Windows narrowed to some of their queries, for a second pass. Not for *_simd.cpp files.
#pragma once

#include <vector>

#include "sums/windows.hpp"

namespace pysmooth {

class SomeWindows : public Windows {
 public:
  template <class Test>
  SomeWindows(const Windows& all, const Test& test) : Windows(all) {
    for (Index i = 0; i < all.count(); ++i) {
      if (test(all.query(i))) rows_.push_back(all.query(i));
    }
    // A null list would mean all of them.
    rows_.push_back(0);
    subset = {rows_.data(), std::ssize(rows_) - 1};
  }
  SomeWindows(const SomeWindows&) = delete;

 private:
  std::vector<Row> rows_;
};

}  // namespace pysmooth
