#include "sums/series/condensed.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

namespace {

constexpr int kBatch = 128, kOrder = kCondensedOrder;

// Adds a vector of points, which lie at t in their cells' half-widths, to the sums at those cells.
// With L lanes, the polynomial of degree j L + k is taken as the product of the Chebyshev
// polynomials of degrees j L and k. Then only one vector a point has to be transposed.
template <bool kUnit>
PYSMOOTH_INLINE void add_points(Vec t, Vec values, const Index* starts, double* moments) {
  Vec basis[kOrder] = {splat(1), t};
#pragma GCC unroll 8
  for (int k = 2; k < kOrder; ++k) basis[k] = fma(t + t, basis[k - 1], -basis[k - 2]);
#pragma GCC unroll 8
  for (int k = 0; k < (kUnit ? 0 : kLanes); ++k) basis[k] *= values;
  transpose(basis);
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    double* const sums = moments + starts[lane];
    store(sums, load(sums) + basis[lane]);
#pragma GCC unroll 4
    for (int k = kLanes; k < kOrder; k += kLanes)
      store(sums + k, fma(splat(basis[k][lane]), basis[lane], load(sums + k)));
  }
}

PYSMOOTH_INLINE void store_whole(Index* out, Vec numbers) {
  const Mask integers = (Mask)(numbers + kRounder) - (Mask)splat(kRounder);
  __builtin_memcpy(out, &integers, sizeof integers);
}

// From sums of such products to sums of Chebyshev polynomials: 2 T(a) T(b) = T(a + b) + T(a - b).
PYSMOOTH_INLINE void undo_products(double* sums) {
  for (int degree = kLanes; degree < kOrder; ++degree) {
    if (const int k = degree % kLanes) sums[degree] = 2 * sums[degree] - sums[degree - 2 * k];
  }
}

}  // namespace

Index condense(const Sample& sample, const Condensed& grid, Index begin, Index end, double* moments,
               double* magnitudes, Row*& outliers) {
  const int columns = sample.columns, units = sample.unit_columns();
  const double inverse = 1 / grid.width, first = grid.first, *const x = sample.space.x;
  const Buffer<Row> counts(grid.count, 0);
  for (Index start = begin; start < end; start += kBatch) {
    const Index count = lesser<Index>(kBatch, end - start);
    // Each point's offset, its cell, and where that cell's moments start.
    alignas(Vec) double offsets[kBatch], values[kBatch];
    alignas(Vec) Index cells[kBatch], starts[kBatch];
    for (Index i = 0; i < count; i += kLanes) {
      __builtin_prefetch(x + start + i + 2 * kBatch);
      const Vec place =
          inverse * (i + kLanes <= count ? load(x + start + i) : from_lanes([&](int lane) {
            return x[lesser(start + i + lane, end - 1)];
          }));
      // A point on an edge may go to either cell.
      const Vec whole = place - 0.5 + kRounder - kRounder, last = splat(grid.count - 1);
      const Vec cell = min(max(whole - first, Vec{}), last);
      if (const Lanes beyond = at_most(cell, Vec{}) | at_most(last, cell))
        outliers = append_lanes(outliers, start + i, beyond & first_lanes(count - i));
      store(offsets + i, fma(splat(2), place - whole, splat(-1)));
      if (units < columns) store_whole(cells + i, cell);
      store_whole(starts + i, cell * (1.0 * columns * kOrder));
    }
    for (Index i = 0; !units && i < count; ++i) ++counts[cells[i]];
    for (int c = 0; c < columns; ++c) {
      if (c < units && count == kBatch) {
        for (Index i = 0; i < count; i += kLanes)
          add_points<true>(load(offsets + i), Vec{}, starts + i, moments);
        continue;
      }
      sample.copy(start, count, c, values);
      for (Index i = count; i % kLanes; ++i) values[i] = 0;
      for (Index i = 0; i < count; i += kLanes)
        add_points<false>(load(offsets + i), load(values + i), starts + i, moments + c * kOrder);
      for (Index i = 0; c >= units && i < count; ++i)
        magnitudes[cells[i] * columns + c] += __builtin_fabs(values[i]);
    }
    if ((start - begin) % (1 << 18) == 0) checkpoint();
  }
  for (Index entry = 0; entry < grid.count * columns; ++entry)
    undo_products(moments + entry * kOrder);
  Index fullest = 0;
  for (Index cell = 1; cell < grid.count - 1; ++cell) {
    if (units) counts[cell] = magnitudes[cell * columns] = moments[cell * columns * kOrder];
    fullest = greater<Index>(fullest, counts[cell]);
  }
  return fullest;
}

}  // namespace pysmooth::PYSMOOTH_ISA
