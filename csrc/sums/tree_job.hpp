// A job with what the tree's routes need. Not for *_simd.cpp files.
#pragma once

#include <memory>

#include "sums/job.hpp"

namespace pysmooth {

class TreeJob : public Job {
 public:
  // A `proxy_order` of 0 means none.
  TreeJob(const Job& job, int proxy_order, const Run& run);

 private:
  std::shared_ptr<const SortedValues> sorted_;
  std::shared_ptr<const Proxies> proxies_;
};

// Answers the queries of `order` by the sliding route or from the tree.
void sum_in_order(const Job& job, const Tree& order, const Run& run);

// The order of the proxies that sum the job's moments, or 0 if there are none.
int proxy_order(const Job& job);

}  // namespace pysmooth
