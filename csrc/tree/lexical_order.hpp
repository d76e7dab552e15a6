// The stable sort of rows by their first column, then their second, and so on.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// `x` is row-major and finite. Writes the row numbers in order.
void lexical_order(const double* x, Index size, int dim, Index* rows, const Run& run);

}  // namespace pysmooth
