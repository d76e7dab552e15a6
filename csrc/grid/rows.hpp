// The grid route for rows that happen to be the points of an even grid, in order.
#pragma once

#include "finish/polynomials.hpp"

namespace pysmooth {

// Null weights are ones, and `y` is [point][response]. Returns whether it has served the windows,
// which must be plain; `left` then lists the queries whose results it could not certify.
bool fit_rows_on_grid(const Space& space, const double* weights, const double* y, int responses,
                      const Design& design, const Windows& windows, const Solution& solution,
                      const Run& run, Leftovers& left);

}  // namespace pysmooth
