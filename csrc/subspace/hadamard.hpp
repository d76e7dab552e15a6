// A random rotation made of sign flips and fast Walsh-Hadamard transforms, then a subsample.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/parallel.hpp"

namespace pysmooth {

// The rotation has two rounds. Each transforms the first `block` coordinates and then, unless that
// is all of them, the last `block`. The two may overlap by very little, so a shuffle between the
// rounds spreads a vector over both. It also breaks the symmetry that two transforms in a row leave
// in the image of a sparse vector, which would make large distortions more frequent.
struct Hadamard {
  Index dim, k;
  // The largest power of two up to dim.
  Index block;
  // ±1/sqrt(block): `block` entries before each of the two or four transforms.
  const double* signs;
  // A permutation of the dim coordinates, and the k that are kept.
  const Index* shuffle;
  const Index* kept;
  double scale;
};

// (n, dim) to (n, k), or by the transposed map (n, k) to (n, dim). Floats are computed as doubles.
PYSMOOTH_PER_ISA(void hadamard_rows(const Run& run, const Hadamard& map, bool transposed,
                                    const double* rows, Index n, double* result);
                 void hadamard_float_rows(const Run& run, const Hadamard& map, bool transposed,
                                          const float* rows, Index n, float* result);)

template <class Real>
PYSMOOTH_INLINE void apply_hadamard(const Run& run, const Hadamard& map, bool transposed,
                                    const Real* rows, Index n, Real* result) {
  if constexpr (sizeof(Real) == sizeof(double)) {
    PYSMOOTH_DISPATCH(hadamard_rows)(run, map, transposed, rows, n, result);
  } else {
    PYSMOOTH_DISPATCH(hadamard_float_rows)(run, map, transposed, rows, n, result);
  }
}

}  // namespace pysmooth
