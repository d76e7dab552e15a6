// The vectorised exponential on plain arrays, so that tests can measure its error.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/memory.hpp"

namespace pysmooth {

PYSMOOTH_PER_ISA(void exp2_in_place(double* values, Index size);)

PYSMOOTH_INLINE void vector_exp2(double* values, Index size) {
  PYSMOOTH_DISPATCH(exp2_in_place)(values, size);
}

}  // namespace pysmooth
