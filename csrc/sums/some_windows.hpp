// Windows narrowed to some of their queries, for a second pass. Not for *_simd.cpp files.
#pragma once

#include <vector>

#include "sums/windows.hpp"

namespace pysmooth {

class SomeWindows : public Windows {
 public:
  template <class Test>
  SomeWindows(const Windows& all, const Test& test) : Windows(all) {
    // Few queries pass the test, so a vectorised loop first checks whether any in a run does.
    constexpr Index kRun = 256;
    for (Index begin = 0; begin < all.count(); begin += kRun) {
      const Index end = lesser(begin + kRun, all.count());
      std::uint8_t any = all.subset.rows != nullptr;
      for (Index i = begin; !all.subset.rows && i < end; ++i) any |= static_cast<bool>(test(i));
      for (Index i = begin; any && i < end; ++i) {
        if (test(all.query(i))) rows_.push_back(all.query(i));
      }
    }
    // The extra entry keeps the pointer from being null, which would mean all the queries.
    rows_.push_back(0);
    subset = {rows_.data(), std::ssize(rows_) - 1};
  }
  SomeWindows(const SomeWindows&) = delete;

 private:
  std::vector<Row> rows_;
};

}  // namespace pysmooth
