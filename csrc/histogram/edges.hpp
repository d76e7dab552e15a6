// Cells between given edges.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Writes the number of each value's cell, or -1 outside the edges. The entries of `values` and
// `numbers` are `stride` apart. There must be at least two edges, in ascending order. A cell
// includes its lower edge, and the last cell also its upper edge.
void number_by_edges(const double* values, Index count, Index stride, const double* edges,
                     Index edge_count, double* numbers, const Run& run);

}  // namespace pysmooth
