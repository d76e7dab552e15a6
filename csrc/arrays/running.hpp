// The local quantile of degree 0 under a uniform kernel, along one axis and without weights.
#pragma once

#include "grid/patch.hpp"

namespace pysmooth {

// Fills the patch for one series. If two values both minimise the check loss, it takes the lower.
void run_quantile(const Grid& grid, double level, const Bundle& one, const Patch& results,
                  const Run& run);

}  // namespace pysmooth
