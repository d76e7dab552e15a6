#include "sums/interpolant.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void locate(const QueryCells& cells, const double* at, Index count, Index* found, double* offsets) {
  const Vec inverse = splat(1 / cells.width), origin = splat(cells.origin);
  const Vec last = splat(cells.count - 1);
  for (Index i = 0; i < count; i += kLanes) {
    const Vec place = inverse * (i + kLanes <= count ? load(at + i) : from_lanes([&](int lane) {
                        return at[lesser(i + lane, count - 1)];
                      }));
    const Vec whole = place + kRounder - kRounder;
    const Mask cell =
        (Mask)(min(max(whole - origin, Vec{}), last) + kRounder) - (Mask)splat(kRounder);
    __builtin_memcpy(found + i, &cell, sizeof cell);
    store(offsets + i, 2 * (place - whole));
  }
}

void evaluate_polynomials(const double* polynomials, const Index* starts, const double* offsets,
                          Index count, double* out) {
  for (Index i = 0; i < count; i += kLanes) {
    Vec terms[kNodesPerCell];
#pragma GCC unroll 4
    for (int k = 0; k < kNodesPerCell; k += kLanes) {
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane)
        terms[k + lane] = load(polynomials + starts[i + lane] + k);
      transpose(terms + k);
    }
    const Vec t = load(offsets + i);
    Vec value = terms[kNodesPerCell - 1];
#pragma GCC unroll 8
    for (int k = kNodesPerCell - 2; k >= 0; --k) value = fma(value, t, terms[k]);
    store(out + i, value);
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
