// The order of a tree's points, by repeated counting sorts along the widest axis.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Returns one record per point: its `dim` coordinates, then its row. The arguments are Tree's.
// Every sort is stable, so the order does not depend on the number of threads.
Buffer<double> spatial_order(const double* x, const Row* subset, Index size, int dim,
                             const double* scale, const Run& run);

}  // namespace pysmooth
