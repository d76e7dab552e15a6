// The integral of a kernel density in one dimension.
//
// The mass of a point below a query grows as the point moves left. Groups of points are therefore
// expanded about their right end, where it is least: in the lower tail no term then cancels
// another, and the sum keeps its relative accuracy however small it is. The upper tail is the lower
// tail of the mirrored points.
#pragma once

#include <memory>

#include "runtime/parallel.hpp"
#include "sums/kernel.hpp"

namespace pysmooth {

class Distribution {
 public:
  // `x` is ascending and not empty, and the weights are positive. Both outlive the result.
  static std::unique_ptr<Distribution> make(const double* x, const double* weights, Index size,
                                            Kernel kernel, double bandwidth, const Run& run);
  virtual ~Distribution() = default;

  // The share of the mass that lies below each of the ascending queries.
  void evaluate(const double* at, Index count, double* shares, const Run& run) const;

 protected:
  Distribution(const double* x, const double* weights, Index size, double bandwidth);
  virtual void masses(const double* at, Index count, double* out) const = 0;

  const double *const x_, *const weights_;
  const Index size_;
  const double bandwidth_;
  // Entry i is the total weight of the points before point i. The last entry is that of all points.
  Buffer<double> before_;
};

}  // namespace pysmooth
