// Every series of an array, smoothed at its own points by a local polynomial or a local quantile.
#pragma once

#include "grid/sweep.hpp"
#include "models/window_rule.hpp"

namespace pysmooth {

struct ArrayModel {
  Model model;
  int dim;
  // By axis.
  const Coordinates* coordinates;
  const double* bandwidth;
  // The order of the derivative. Derivatives and one-sided windows need a single axis.
  int order;
  Side side;
  // The level of a quantile, or NaN for least squares.
  double level;
};

// A missing entry with no value in its window (three bandwidths for the Gaussian) stays NaN. Throws
// std::invalid_argument on an infinite value. Returns how many results are NaN because the simplex
// method did not converge.
Index smooth_array(const ArrayModel& model, SeriesArray array, const Run& run);

}  // namespace pysmooth
