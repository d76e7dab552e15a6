#include "sums/series/condensed.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

namespace {

constexpr int kBatch = 128, kOrder = kCondensedOrder;

// Adds a vector of points, which lie at t in their cells' half-widths, to the sums at those cells.
// With L lanes, the polynomial of degree j L + k is taken as the product of the Chebyshev
// polynomials of degrees j L and k. Then only one vector a point has to be transposed.
template <bool kUnit>
PYSMOOTH_INLINE void add_points(Vec t, Vec values, const Index* cells, Index stride,
                                double* moments) {
  Vec basis[kOrder] = {splat(1), t};
#pragma GCC unroll 8
  for (int k = 2; k < kOrder; ++k) basis[k] = fma(t + t, basis[k - 1], -basis[k - 2]);
#pragma GCC unroll 8
  for (int k = 0; k < (kUnit ? 0 : kLanes); ++k) basis[k] *= values;
  transpose(basis);
#pragma GCC unroll 8
  for (int lane = 0; lane < kLanes; ++lane) {
    double* const sums = moments + cells[lane] * stride;
    store(sums, load(sums) + basis[lane]);
#pragma GCC unroll 4
    for (int k = kLanes; k < kOrder; k += kLanes)
      store(sums + k, fma(splat(basis[k][lane]), basis[lane], load(sums + k)));
  }
}

PYSMOOTH_INLINE void store_integers(Index* out, Mask integers) {
  __builtin_memcpy(out, &integers, sizeof integers);
}

// Finds each point's cell, and its offset in that cell's half-widths. Returns false if some point
// lies in or beyond the first or last cell. The numbers of such points' cells are then meaningless.
PYSMOOTH_INLINE bool place_points(const Condensed& grid, const double* x, Index* cells,
                                  double* offsets) {
  const Vec inverse = splat(1 / grid.width), first = splat(grid.first + kRounder);
  Vec lowest = splat(kInfinity), highest = splat(-kInfinity);
#pragma GCC unroll 2
  for (Index i = 0; i < kBatch; i += kLanes) {
    // A point on an edge may go to either cell.
    const Vec place = fma(load(x + i), inverse, splat(-0.5)), rounded = place + kRounder;
    const Vec offset = place - (rounded - kRounder);
    lowest = min(lowest, rounded), highest = max(highest, rounded);
    store(offsets + i, offset + offset);
    store_integers(cells + i, (Mask)((Bits)rounded - (Bits)first));
  }
  return !(at_most(lowest, first) | at_most(first + (grid.count - 1.0), highest));
}

// Moves the points beyond the cells to the first and last, and appends their rows to `outliers`.
Row* confine_outliers(const Condensed& grid, const double* x, Index start, Index count,
                      Index* cells, Row* outliers) {
  const Vec inverse = splat(1 / grid.width), first = splat(grid.first + kRounder);
  const Vec last = first + (grid.count - 1.0);
  for (Index i = 0; i < kBatch; i += kLanes) {
    const Vec rounded = fma(load(x + i), inverse, splat(-0.5)) + kRounder;
    store_integers(cells + i, (Mask)min(max(rounded, first), last) - (Mask)first);
    const Lanes beyond = at_most(rounded, first) | at_most(last, rounded);
    if (beyond && i < count)
      outliers = append_lanes(outliers, start + i, beyond & first_lanes(count - i));
  }
  return outliers;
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
  const Index stride = Index{columns} * kOrder;
  const Buffer<Row> counts(grid.count, 0);
  for (Index start = begin; start < end; start += kBatch) {
    const Index count = lesser<Index>(kBatch, end - start);
    alignas(Vec) double offsets[kBatch], values[kBatch], padded[kBatch];
    alignas(Vec) Index cells[kBatch];
    const double* x = sample.space.x + start;
    if (count < kBatch) {
      for (Index i = 0; i < kBatch; ++i) padded[i] = x[lesser(i, count - 1)];
      x = padded;
    }
    if (!place_points(grid, x, cells, offsets))
      outliers = confine_outliers(grid, x, start, count, cells, outliers);
    for (Index i = 0; !units && i < count; ++i) ++counts[cells[i]];
    for (int c = 0; c < columns; ++c) {
      if (c < units && count == kBatch) {
        for (Index i = 0; i < kBatch; i += kLanes) {
          __builtin_prefetch(x + i + 2 * kBatch);
          add_points<true>(load(offsets + i), Vec{}, cells + i, stride, moments);
        }
        continue;
      }
      sample.copy(start, count, c, values);
      for (Index i = count; i % kLanes; ++i) values[i] = 0;
      for (Index i = 0; i < count; i += kLanes)
        add_points<false>(load(offsets + i), load(values + i), cells + i, stride,
                          moments + c * kOrder);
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
