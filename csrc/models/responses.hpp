// Rows' weights and responses, pooled by location and ready to be summed.
#pragma once

#include "models/window_rule.hpp"
#include "sums/sample.hpp"

namespace pysmooth {

struct Responses {
  // Null weights mean ones, and `y` is [row][response]. All arguments must outlive this object.
  Responses(const WindowRule& rule, const double* weights, const double* y, int count)
      : pooled(rule.locations, weights, y, count),
        sample(rule.space, true, pooled.weights, pooled.y, count) {}

  const Pooled pooled;
  const Sample sample;
};

}  // namespace pysmooth
