// What the finishers share. For *_simd.cpp files only.
#pragma once

#include "sums/finisher.hpp"

namespace pysmooth::PYSMOOTH_ISA {

Finisher* new_moment_finisher(const Output& output);
Finisher* new_polynomial_finisher(const Output& output);
Finisher* new_power_sum_finisher(const Output& output);
Finisher* new_part_finisher(const Output& output);
Finisher* new_varying_finisher(const Output& output);

// Each lane's entry from its query's row of a matrix.
PYSMOOTH_INLINE Vec gather(const Tile& tile, const double* matrix, Index width) {
  return from_lanes(
      [&](int lane) { return matrix[tile.rows[tile.lanes >> lane & 1 ? lane : 0] * width]; });
}

// Writes each lane to its query's row of `out`.
PYSMOOTH_INLINE void scatter(const Tile& tile, Lanes lanes, Vec value, double* out, Index width) {
  const Row* rows = tile.rows;
  if (lanes != kAllLanes)
    return for_each_lane(lanes, [&](int lane) { out[rows[lane] * width] = value[lane]; });
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) out[rows[lane] * width] = value[lane];
}

PYSMOOTH_INLINE void write_accuracy(const Output& output, const Tile& tile, Lanes lanes,
                                    Index result, Vec error, Vec allowed) {
  scatter(tile, lanes, error, output.accuracy.errors + result, output.width);
  scatter(tile, lanes, allowed, output.accuracy.allowed + result, output.width);
}

// The lanes in which every moment meets the promised accuracy, with offsets in units of the radius.
// A sum smaller than `least` is allowed the error of a sum of that size.
PYSMOOTH_INLINE Lanes accurate_moments(const MomentLayout& layout, const Tile& tile,
                                       const Moments& moments, double least = 0) {
  Lanes sound = kAllLanes;
  for (int c = 0; c < layout.columns; ++c) {
    Vec error = moments.errors[c];
    for (int k = 0; k < layout.degree(c); ++k)
      error *= max(moments.growth / sqrt(tile.squared_radius), splat(1));
    sound &= at_most(error, kTolerance * moments.floors[c]) |
             (least > 0 ? at_most(error, splat(kTolerance * least)) : 0);
  }
  return sound;
}

}  // namespace pysmooth::PYSMOOTH_ISA
