// Cells between given edges.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// For one column of a matrix, whose entries are `stride` apart, as are those of `numbers`: the
// number of each value's cell, or -1 outside the edges. There are two or more, and they rise. A
// cell holds its lower edge, and the last its upper one too.
void number_by_edges(const double* values, Index count, Index stride, const double* edges,
                     Index edge_count, double* numbers, const Run& run);

}  // namespace pysmooth
