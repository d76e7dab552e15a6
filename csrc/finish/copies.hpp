// The weights that a fit gives the points, where several copies of a point have weight at once.
//
// A point's weight is then the sum over its copies, so a power of it is no sum over copies, and no
// moment gives it.
#pragma once

#include "finish/power_sums.hpp"
#include "sums/parts.hpp"

namespace pysmooth {

// Turns the leverages of a solution into the whole weight that a row at each query has there.
void add_copies(const Space& space, const Windows& windows, const Equivalent& equivalent,
                int degree, double* leverages);

// As `sum_powers`, point by point. `parts` are on the windows of the raised kernel.
PYSMOOTH_PER_ISA(void sum_powers_of_copies(const Parts& parts, const Windows& windows,
                                           const PowerSumOutput& output, const Tree& order,
                                           Index begin, Index end);)

}  // namespace pysmooth
