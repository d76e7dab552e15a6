#include "runtime/exp.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void exp2_in_place(double* values, Index size) {
  for (Index i = 0; i < size; ++i) values[i] = exp2(splat(values[i]))[0];
}

}  // namespace pysmooth::PYSMOOTH_ISA
