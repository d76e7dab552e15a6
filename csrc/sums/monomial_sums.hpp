// Adds up weight x value x monomial for any layout, a block at a time. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/job.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Partial sums restart after this many entries of a list, which bounds their rounding error and
// the time between chances to interrupt.
constexpr Index kEntriesPerRound = 64;

class MonomialSums {
 public:
  PYSMOOTH_INLINE explicit MonomialSums(const Job& job) : job_(job) {}

  PYSMOOTH_INLINE void start() {
    partial_.grow(job_.moment_count);
    products_.grow(greater<Index>(1, job_.monomials.up_to(job_.top_degree - 1)) * kFan);
    for (Index m = 0; m < job_.moment_count; ++m) partial_[m] = Vec{};
  }

  // The offsets `u` are [axis][point], and the values [column][point].
  PYSMOOTH_INLINE void add(const Vec* weights, const Vec* u, const double* v) {
    const Monomials& monomials = job_.monomials;
    const int dim = job_.dim, columns = job_.columns;
    Vec* const products = products_.data();
    for (int c = 0; c < columns; ++c) {
      Vec* const sums = &partial_[job_.offset(c)];
      const Index parents = monomials.up_to(job_.degree(c) - 1);
      Vec total{};
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) total += products[i] = weights[i] * v[c * kFan + i];
      sums[0] += total;
      // Weights come first in each product, so a point without weight adds 0 however far it is.
      for (Index m = 0, child = 1; m < parents; ++m) {
        Vec parent[kFan];
#pragma GCC unroll 8
        for (int i = 0; i < kFan; ++i) parent[i] = products[m * kFan + i];
        const Vec *factor = u + monomials.axis[m] * kFan, *const end = u + dim * kFan;
        for (; factor < end && child < parents; factor += kFan, ++child) {
          total = Vec{};
#pragma GCC unroll 8
          for (int i = 0; i < kFan; ++i)
            total += products[child * kFan + i] = parent[i] * factor[i];
          sums[child] += total;
        }
        for (; factor < end; factor += kFan, ++child) sums[child] += dot(parent, factor);
      }
    }
  }

  // Moves the sums since the start to `moments`, and starts again.
  PYSMOOTH_INLINE void flush(Vec* moments) {
    for (Index m = 0; m < job_.moment_count; ++m) moments[m] += partial_[m], partial_[m] = Vec{};
  }

 private:
  PYSMOOTH_INLINE static Vec dot(const Vec* a, const Vec* b) {
    Vec even = a[0] * b[0], odd = a[1] * b[1];
#pragma GCC unroll 8
    for (int i = 2; i < kFan; i += 2)
      even = fma(a[i], b[i], even), odd = fma(a[i + 1], b[i + 1], odd);
    return even + odd;
  }

  const Job& job_;
  Buffer<Vec> products_, partial_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
