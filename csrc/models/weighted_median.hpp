// The median of weighted values, in linear time.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// For values that are not negative, and weights that are positive or null for ones. With integer
// weights it is the ordinary median of the repeated values.
double weighted_median(const double* values, const double* weights, Index count);

}  // namespace pysmooth
