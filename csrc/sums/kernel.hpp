// The kernels, as functions of the distance s in radii. sums/profile.hpp evaluates them.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// (1 - s^power)^exponent for s <= 1, or exp(-s^2 / 2) if the power is 0.
struct Kernel {
  int power = 0, exponent = 0;

  PYSMOOTH_INLINE bool gaussian() const { return power == 0; }
  PYSMOOTH_INLINE bool uniform() const { return power != 0 && exponent == 0; }
  // Whether the kernel has odd powers of the distance. It is then a polynomial in the coordinates
  // only in one dimension, with a different one on each side of the query.
  PYSMOOTH_INLINE bool one_sided() const { return power % 2 != 0 && exponent != 0; }
  PYSMOOTH_INLINE int degree() const { return power * exponent; }
};

struct NamedKernel {
  const char* name;
  Kernel kernel;
};

// In the order of pysmooth_kernel in include/pysmooth.h, so a new one goes last.
constexpr NamedKernel kKernels[] = {
    {"gaussian", {0, 0}}, {"uniform", {1, 0}},   {"triangular", {1, 1}}, {"epanechnikov", {2, 1}},
    {"biweight", {2, 2}}, {"triweight", {2, 3}}, {"tricube", {3, 3}}};
constexpr int kKernelCount = sizeof kKernels / sizeof *kKernels;
constexpr Kernel kUniformKernel = kKernels[1].kernel;

}  // namespace pysmooth
