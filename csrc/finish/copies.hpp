// The weights that a fit gives the points, when a window on a cycle holds several copies of a
// point.
//
// A point's weight is then the sum over its copies. A power of that sum is not the sum of the
// powers, so moments cannot give it.
#pragma once

#include "finish/power_sums.hpp"
#include "sums/parts.hpp"

namespace pysmooth {

// Adds to each query's leverage the weight of the other copies of a row that lies at the query.
void add_copies(const Space& space, const Windows& windows, const Equivalent& equivalent,
                int degree, double* leverages);

// Computes what `sum_powers` does, point by point. `parts` use the windows from `raised_windows`.
PYSMOOTH_PER_ISA(void sum_powers_of_copies(const Parts& parts, const Windows& windows,
                                           const PowerSumOutput& output, const Tree& order,
                                           Index begin, Index end);)

}  // namespace pysmooth
