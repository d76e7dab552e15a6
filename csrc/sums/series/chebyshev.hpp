// The two operations that the series route is made of. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/job.hpp"

namespace pysmooth::PYSMOOTH_ISA {

constexpr int kOrder = kGaussianOrder;

// A query cell's coefficients are held with the even degrees before the odd ones.
PYSMOOTH_INLINE constexpr int parity_place(int degree) {
  return degree / 2 + degree % 2 * (kOrder / 2);
}

// The first kOrder Chebyshev polynomials at t, `stride` apart.
PYSMOOTH_INLINE void chebyshev(Vec t, Vec* basis, int stride = 1) {
  // Even and odd degrees each have their own recurrence, which halves the latency.
  Vec values[kOrder] = {splat(1), t, fma(t + t, t, splat(-1))};
  const Vec step = values[2] + values[2];
  values[3] = fma(step, t, -t);
#pragma GCC unroll 16
  for (int k = 4; k < kOrder; ++k) values[k] = fma(step, values[k - 2], -values[k - 4]);
#pragma GCC unroll 16
  for (int k = 0; k < kOrder; ++k) basis[k * stride] = values[k];
}

// GCC would load a vector again for each multiply-add that uses it. With AVX2 the loads would then
// take longer than the arithmetic.
PYSMOOTH_INLINE Vec load_once(const double* p) {
  Vec v = load(p);
#if defined(__AVX2__) && !defined(__AVX512F__)
  __asm__("" : "+x"(v));
#endif
  return v;
}

// out[r][0...kColumns) += the sum over k < depth of a[r * row_step + k * depth_step] * b[k][...].
// The rows of b and of out are kOrder apart.
template <int kRows, int kColumns = kOrder>
PYSMOOTH_INLINE void multiply_add(const double* a, Index row_step, Index depth_step,
                                  const double* b, Index depth, double* out) {
  constexpr int kWide = kColumns / kLanes;
  // As many rows at a time as the registers hold.
  constexpr int kTall = lesser(kRows, (kLanes == 8 ? 16 : 8) / kWide);
  for (int row = 0; row < kRows; row += kTall, a += kTall * row_step, out += kTall * kOrder) {
    Vec sums[kTall][kWide] = {};
    for (Index k = 0; k < depth; ++k) {
      Vec terms[kWide];
#pragma GCC unroll 8
      for (int w = 0; w < kWide; ++w) terms[w] = load_once(b + k * kOrder + w * kLanes);
#pragma GCC unroll 8
      for (int r = 0; r < kTall; ++r) {
        const Vec factor = splat(a[r * row_step + k * depth_step]);
#pragma GCC unroll 8
        for (int w = 0; w < kWide; ++w) sums[r][w] = fma(factor, terms[w], sums[r][w]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kTall * kWide; ++i) {
      double* place = out + i / kWide * kOrder + i % kWide * kLanes;
      store(place, load(place) + sums[i / kWide][i % kWide]);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
