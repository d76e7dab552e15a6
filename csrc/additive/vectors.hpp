// The two loops over long vectors that backfitting spends its own time in.
#pragma once

#include "runtime/dispatch.hpp"

namespace pysmooth {

PYSMOOTH_PER_ISA(
    // Null weights are ones.
    double dot(const double* a, const double* b, const double* weights, Index count);
    void add_multiple(double factor, const double* from, Index count, double* out);)

}  // namespace pysmooth
