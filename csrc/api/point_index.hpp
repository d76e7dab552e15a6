// The index behind include/pysmooth.h. No Python layer stands before it, so it checks its input.
#pragma once

#include <optional>

#include "neighbors/census.hpp"
#include "sums/sample.hpp"

namespace pysmooth {

class PointIndex {
 public:
  PointIndex(const double* x, const double* values, Index size, int dim);

  void count(const double* at, Index queries, double radius, Index* counts, int workers) const;
  void nearest(const double* at, Index queries, Index k, double* distances, Index* rows,
               int workers) const;
  // `kernel` is a pysmooth_kernel.
  void kernel_sum(const double* at, Index queries, double bandwidth, int kernel, double* sums,
                  int workers) const;

 private:
  Queries check_queries(const double* at, Index queries, const void* output) const;
  double squared(double length) const;

  // By location. The members are listed only if some rows share one.
  Buffer<double> x_, weights_, totals_;
  Buffer<Index> starts_, members_;
  std::optional<Points> points_;
  std::optional<Census> census_;
  std::optional<Sample> counter_, adder_;
};

}  // namespace pysmooth
