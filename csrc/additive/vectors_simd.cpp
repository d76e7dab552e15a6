#include "additive/vectors.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

double dot(const double* a, const double* b, const double* weights, Index count) {
  constexpr int kChains = 4;
  Vec sums[kChains] = {};
  Index i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < kChains; ++k) {
      const Index at = i + k * kLanes;
      sums[k] =
          fma(weights ? load(a + at) * load(weights + at) : load(a + at), load(b + at), sums[k]);
    }
  }
  double sum = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (; i < count; ++i) sum += (weights ? a[i] * weights[i] : a[i]) * b[i];
  return sum;
}

void add_multiple(double factor, const double* from, Index count, double* out) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(out + i, fma(splat(factor), load(from + i), load(out + i)));
  for (; i < count; ++i) out[i] += factor * from[i];
}

}  // namespace pysmooth::PYSMOOTH_ISA
