// A quick screen before the full test for serial noise and cycles. It rules out nearly every series
// that has neither.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// The values are `stride` apart in memory, and sorted by their x, which has no ties.
bool may_be_serial(const double* values, Index count, Index stride);

}  // namespace pysmooth
