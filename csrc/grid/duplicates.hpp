// Finds equal rows of a row-major matrix, so that each location is visited once.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Whether, judged from a fixed sample, the typical row has an equal one.
bool repeats_often(const double* x, Index size, int dim);

// Numbers the distinct rows in order of first appearance, and returns how many there are.
// Both outputs need room for `size` entries.
Index group_rows(const double* x, Index size, int dim, Index* group_of_row, Index* first_row,
                 const Run& run);

}  // namespace pysmooth
