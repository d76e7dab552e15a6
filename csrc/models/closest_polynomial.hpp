// The window of the local polynomial that comes closest to a pilot; see tuning/closest_window.hpp.
#pragma once

#include "models/window_rule.hpp"
#include "tuning/closest_window.hpp"
#include "tuning/held_out.hpp"

namespace pysmooth {

struct PolynomialSearch {
  // Its `min_neighbors` is ignored.
  Model model;
  // Whether the sizes are spans, and not lengths.
  bool by_span;
  double low, high;
  std::vector<Index> neighbors;
  // The probes, and the pilots' values there in the unit of the data, [probe][response].
  const double *at, *values;
  Index probes;
  // The variance of the noise in a row of mean weight, in the same unit.
  double noise;
};

// The data has one column.
ClosestWindow closest_polynomial(const HeldOut& data, const PolynomialSearch& search,
                                 const Run& run);

}  // namespace pysmooth
