// Points with many columns, left where the caller stores them, and their exact distances.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

namespace pysmooth {

// A row-major (count, dim) matrix.
struct WideRows {
  const double* values;
  Index count, dim;

  PYSMOOTH_INLINE const double* operator[](Index row) const { return values + row * dim; }
};

// The definition: the sum of (x_j - point_j)^2 in column order, without fused multiply-add.
PYSMOOTH_PER_ISA(void squared_distances_to_rows(const double* point, const WideRows& x,
                                                const Index* rows, Index count, double* result);)

}  // namespace pysmooth
