// The index behind include/pysmooth.h. C programs call it directly, so it checks its own input.
#pragma once

#include "neighbors/finder.hpp"

namespace pysmooth {

class PointIndex {
 public:
  // `metric` is a pysmooth_metric.
  PointIndex(const double* x, const double* values, Index size, int dim, int metric = kEuclidean);

  void count(const double* at, Index queries, double radius, Index* counts, int workers) const;
  void nearest(const double* at, Index queries, Index k, double* distances, Index* rows,
               int workers) const;
  // `kernel` is a pysmooth_kernel.
  void kernel_sum(const double* at, Index queries, double bandwidth, int kernel, double* sums,
                  int workers) const;

 private:
  Queries check_queries(const double* at, Index queries, const void* output) const;

  const Buffer<double> x_;
  const Finder finder_;
  // The values added up by location.
  const Buffer<double> totals_;
  const Sample sample_;
};

}  // namespace pysmooth
