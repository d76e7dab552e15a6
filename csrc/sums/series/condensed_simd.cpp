#include "sums/series/condensed.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

Index condense(const Sample& sample, const Condensed& grid, Index begin, Index end, double* moments,
               double* magnitudes, Row*& outliers) {
  constexpr int kBatch = 128, kOrder = kCondensedOrder;
  const int columns = sample.columns, units = sample.unit_columns();
  const double inverse = 1 / grid.width, first = grid.first, *const x = sample.space.x;
  const Buffer<Row> counts(grid.count, 0);
  for (Index start = begin; start < end; start += kBatch) {
    const Index count = lesser<Index>(kBatch, end - start);
    alignas(Vec) double bases[kBatch * kOrder], values[kBatch];
    alignas(Vec) Index cells[kBatch];
    for (Index i = 0; i < count; i += kLanes) {
      const Vec place =
          inverse * (i + kLanes <= count ? load(x + start + i) : from_lanes([&](int lane) {
            return x[lesser(start + i + lane, end - 1)];
          }));
      // A point on an edge may go to either cell.
      const Vec whole = place - 0.5 + kRounder - kRounder, t = 2 * (place - whole) - 1;
      const Vec last = splat(grid.count - 1), number = min(max(whole - first, Vec{}), last);
      if (const Lanes beyond = at_most(number, Vec{}) | at_most(last, number))
        outliers = append_lanes(outliers, start + i, beyond & first_lanes(count - i));
      const Mask cell = (Mask)(number + kRounder) - (Mask)splat(kRounder);
      __builtin_memcpy(cells + i, &cell, sizeof cell);
      Vec basis[kOrder] = {splat(1), t};
#pragma GCC unroll 8
      for (int k = 2; k < kOrder; ++k) basis[k] = fma(t + t, basis[k - 1], -basis[k - 2]);
#pragma GCC unroll 4
      for (int k = 0; k < kOrder; k += kLanes) {
        transpose(basis + k);
#pragma GCC unroll 8
        for (int lane = 0; lane < kLanes; ++lane)
          store(bases + (i + lane) * kOrder + k, basis[k + lane]);
      }
    }
    const auto add = [&](Index i, Index entry, Vec value) {
#pragma GCC unroll 4
      for (int k = 0; k < kOrder; k += kLanes) {
        double* sum = moments + entry * kOrder + k;
        store(sum, fma(value, load(bases + i * kOrder + k), load(sum)));
      }
    };
    for (Index i = 0; units && i < count; ++i) add(i, cells[i] * columns, splat(1));
    for (Index i = 0; !units && i < count; ++i) ++counts[cells[i]];
    for (int c = units; c < columns; ++c) {
      sample.copy(start, count, c, values);
      for (Index i = 0; i < count; ++i) {
        const Index entry = cells[i] * columns + c;
        add(i, entry, splat(values[i])), magnitudes[entry] += __builtin_fabs(values[i]);
      }
    }
    if ((start - begin) % (1 << 18) == 0) checkpoint();
  }
  Index fullest = 0;
  for (Index cell = 1; cell < grid.count - 1; ++cell) {
    if (units) counts[cell] = magnitudes[cell * columns] = moments[cell * columns * kOrder];
    fullest = greater<Index>(fullest, counts[cell]);
  }
  return fullest;
}

}  // namespace pysmooth::PYSMOOTH_ISA
