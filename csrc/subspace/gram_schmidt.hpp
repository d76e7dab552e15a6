// Orthonormal columns with the same nested spans, on a BLAS that the caller supplies.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Column-major Fortran routines with 32-bit sizes.
struct Blas {
  using Syrk = void (*)(const char*, const char*, const int*, const int*, const double*,
                        const double*, const int*, const double*, double*, const int*);
  using Triangular = void (*)(const char*, const char*, const char*, const char*, const int*,
                              const int*, const double*, const double*, const int*, double*,
                              const int*);
  using Potrf = void (*)(const char*, const int*, double*, const int*, int*);
  using Trtri = void (*)(const char*, const char*, const int*, double*, const int*, int*);

  Syrk syrk;
  Triangular trmm, trsm;
  Potrf potrf;
  Trtri trtri;
};

// Orthonormalises the columns of the row-major (dim, k) matrix in place, for k <= dim and entries
// whose squares stay in range. Returns k, or else the first column that depends on earlier ones.
Index gram_schmidt(const Run& run, const Blas& blas, double* vectors, Index dim, int k);

}  // namespace pysmooth
