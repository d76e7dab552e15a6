// How much a map changed the distances between all pairs of rows.
#pragma once

#include "runtime/parallel.hpp"
#include "wide/rows.hpp"

namespace pysmooth {

struct RatioRange {
  double low = kInfinity, high = -kInfinity;
};

// The extremes of |z_i - z_j|^2 / |x_i - x_j|^2 over the pairs with a positive denominator, or an
// empty range if there are none. No squared distance may overflow.
RatioRange distortion(const Run& run, const WideRows& x, const WideRows& z);

}  // namespace pysmooth
