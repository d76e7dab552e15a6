// Adds up weight x value x monomial for any layout, a block at a time. For *_simd.cpp files only.
#pragma once

#include "runtime/simd.hpp"
#include "sums/job.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Partial sums restart after this many entries of a list, which bounds their rounding error and
// the time between chances to interrupt.
constexpr Index kEntriesPerRound = 64;

PYSMOOTH_INLINE Vec total_of_block(const Vec* a) {
  return ((a[0] + a[1]) + (a[2] + a[3])) + ((a[4] + a[5]) + (a[6] + a[7]));
}

// Adds a[i] * b[i] to `sum` for each point i of a block.
PYSMOOTH_INLINE void add_products(const Vec* a, const Vec* b, Vec& sum) {
  Vec even = fma(a[0], b[0], sum), odd = a[1] * b[1];
#pragma GCC unroll 8
  for (int i = 2; i < kFan; i += 2)
    even = fma(a[i], b[i], even), odd = fma(a[i + 1], b[i + 1], odd);
  sum = even + odd;
}

class MonomialSums {
 public:
  PYSMOOTH_INLINE explicit MonomialSums(const Job& job) : job_(job) {}

  PYSMOOTH_INLINE void start() {
    partial_.grow(job_.moment_count);
    for (Index m = 0; m < job_.moment_count; ++m) partial_[m] = Vec{};
  }

  // The offsets `u` are [axis][point], and the values [column][point].
  PYSMOOTH_INLINE void add(const Vec* weights, const Vec* u, const double* v) {
    for (int c = 0; c < job_.columns; ++c) {
      Vec* const sums = &partial_[job_.offset(c)];
      // Weights come first in each product, so a point without weight adds 0 however far it is.
      Vec products[kFan];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) products[i] = weights[i] * v[c * kFan + i];
      sums[0] += total_of_block(products);
      const int degree = job_.degree(c);
      if (degree == 1) add_children(products, u, u + job_.dim * kFan, sums + 1);
      if (degree == 2) add_two_degrees(0, products, u, sums);
      if (degree > 2) descend(0, degree, products, u, sums);
    }
  }

  // Moves the sums since the start to `moments`, and starts again.
  PYSMOOTH_INLINE void flush(Vec* moments) {
    for (Index m = 0; m < job_.moment_count; ++m) moments[m] += partial_[m], partial_[m] = Vec{};
  }

 private:
  // For the axes from `factor` on.
  PYSMOOTH_INLINE static void add_children(const Vec* parent, const Vec* factor, const Vec* end,
                                           Vec* sums) {
    for (; factor < end; factor += kFan, ++sums) add_products(parent, factor, *sums);
  }

  // The children and grandchildren of monomial m, whose products never leave the registers.
  PYSMOOTH_INLINE void add_two_degrees(Index m, const Vec* parent, const Vec* u, Vec* sums) const {
    const Monomials& monomials = job_.monomials;
    const Index first = monomials.first_child[m];
    Vec *child_sums = sums + first, *grandchild_sums = sums + monomials.first_child[first];
    const Vec* const end = u + job_.dim * kFan;
    for (const Vec* factor = u + monomials.axis[m] * kFan; factor < end; factor += kFan) {
      Vec child[kFan];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) child[i] = parent[i] * factor[i];
      *child_sums++ += total_of_block(child);
      add_children(child, factor, end, grandchild_sums);
      grandchild_sums += (end - factor) / kFan;
    }
  }

  // Depth first, so that only one monomial of each degree has its products in memory.
  void descend(Index m, int degrees, const Vec* parent, const Vec* u, Vec* sums) const {
    const Monomials& monomials = job_.monomials;
    Index child = monomials.first_child[m];
    for (int j = monomials.axis[m]; j < job_.dim; ++j, ++child) {
      Vec products[kFan];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) products[i] = parent[i] * u[j * kFan + i];
      sums[child] += total_of_block(products);
      if (degrees == 3) {
        add_two_degrees(child, products, u, sums);
        continue;
      }
      // A copy, so that `products` needs no address on the common path.
      Vec kept[kFan];
#pragma GCC unroll 8
      for (int i = 0; i < kFan; ++i) kept[i] = products[i];
      descend(child, degrees - 1, kept, u, sums);
    }
  }

  const Job& job_;
  Buffer<Vec> partial_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
