// Passes over the row-major matrices that callers hand in.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

namespace pysmooth {

// Whether no value is infinite or NaN. Unless `copy` is null, it gets the values in the same pass.
bool all_finite(const double* values, Index count, double* copy = nullptr);

// The lowest and highest value in each column of a matrix without NaN.
void column_bounds(const double* x, Index size, int dim, double* low, double* high);

// The mean of the middle two where the count is even. It reorders the values.
double median(double* values, Index count);

// The loops behind `all_finite` and `column_bounds`. `bound_strips` cuts the values into strips of
// `width`, and bounds the i-th entries of all strips together.
PYSMOOTH_PER_ISA(bool copy_finite(const double* values, Index count, double* copy);
                 void bound_strips(const double* values, Index count, Index width, double* lows,
                                   double* highs);)

}  // namespace pysmooth
