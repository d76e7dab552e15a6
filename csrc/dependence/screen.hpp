// A quick look at a series, which rules out serial noise and cycles for nearly all that have none.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// The values are `stride` apart, and in the order of their places, which are distinct.
bool may_be_serial(const double* values, Index count, Index stride);

}  // namespace pysmooth
