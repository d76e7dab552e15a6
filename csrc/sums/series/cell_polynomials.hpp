// A query cell's moments as polynomials, and their values at its queries. For *_simd.cpp only.
#pragma once

#include "sums/series/chebyshev.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Coefficients are [moment][axis 0][axis 1]..., each axis in the order of `parity_place`.
template <int kDim>
class CellPolynomials {
 public:
  static constexpr Index kSize = Index{1} << 4 * kDim;

  PYSMOOTH_INLINE explicit CellPolynomials(Index moments) : lengths_(moments * kRuns) {}

  PYSMOOTH_INLINE void start(const double* coefficients) {
    coefficients_ = coefficients;
    lengths_.fill(kOrder);
  }

  // Drops a moment's highest terms, so that its values change by at most `allowed`. Returns a bound
  // on the change.
  PYSMOOTH_INLINE double trim(Index moment, double allowed) {
    double dropped = 0;
    // The highest degrees go first, since they are the smallest. What one run leaves of its
    // allowance goes to the later runs.
    for (Index run = kRuns - 1; run >= 0; --run) {
      const double* first = first_row(moment, run);
      const double share = (allowed - dropped) / (run + 1);
      double tail = 0;
      int length = kOrder;
      for (; length > 0; --length) {
        double size = 0;
        for (int r = 0; r < kRows; ++r)
          size += __builtin_fabs(first[r * kNextRow + parity_place(length - 1)]);
        if (!(tail + size <= share)) break;
        tail += size;
      }
      dropped += tail, lengths_[moment * kRuns + run] = length;
    }
    return dropped;
  }

  // One moment at kTiles vectors of queries, given their Chebyshev polynomials.
  template <int kTiles>
  PYSMOOTH_INLINE void evaluate(Index moment, const Vec (&bases)[kDim][kOrder][kTiles],
                                Vec* out) const {
    Vec total[kTiles] = {};
    for (Index run = 0; run < kRuns;) {
      Vec plane[kTiles] = {};
      for (int row = 0; row < (kDim == 1 ? 1 : kOrder); row += kRows, ++run) {
        const int length = lengths_[moment * kRuns + run];
        if (length == 0) continue;
        const double* first = first_row(moment, run);
        Vec sums[kRows][kTiles] = {};
#pragma GCC unroll 16
        for (int k = 0; k < kOrder; ++k) {
          if (k == length) break;
#pragma GCC unroll 16
          for (int i = 0; i < kRows * kTiles; ++i) {
            Vec& sum = sums[i / kTiles][i % kTiles];
            sum = fma(splat(first[i / kTiles * kNextRow + parity_place(k)]),
                      bases[kDim - 1][k][i % kTiles], sum);
          }
        }
#pragma GCC unroll 16
        for (int i = 0; i < kRows * kTiles; ++i) {
          const int r = i / kTiles, t = i % kTiles;
          plane[t] = kDim == 1 ? sums[r][t]
                               : fma(sums[r][t], bases[greater(kDim - 2, 0)][row + r][t], plane[t]);
        }
      }
      for (int t = 0; t < kTiles; ++t) {
        total[t] =
            kDim < 3 ? plane[t] : fma(plane[t], bases[0][(run - 1) / kRunsPerPlane][t], total[t]);
      }
    }
    for (int t = 0; t < kTiles; ++t) out[t] = total[t];
  }

 private:
  // A run is this many rows along the last axis, of consecutive degrees on the axis before it. They
  // share a length, and the loads of the last axis's polynomials.
  static constexpr int kRows = kDim == 1 ? 1 : 2, kRunsPerPlane = kOrder / 2;
  static constexpr Index kRuns = kSize / kOrder / kRows, kNextRow = parity_place(1) * kOrder;

  PYSMOOTH_INLINE const double* first_row(Index moment, Index run) const {
    return coefficients_ + moment * kSize +
           (parity_place(run / kRunsPerPlane) * kOrder + run % kRunsPerPlane) * kOrder;
  }

  const double* coefficients_ = nullptr;
  Buffer<std::uint8_t> lengths_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
