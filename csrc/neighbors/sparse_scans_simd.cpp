#include "neighbors/sparse_scans.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

PYSMOOTH_INLINE Vec bounds_from(const SparseScan& scan, Index row) {
  const Vec product = load(scan.products + row);
  return (load(scan.squared_lengths + row) + scan.own) * scan.factor - (product + product);
}

}  // namespace

void least_bounds(const SparseScan& given, Index groups, double* least) {
  const SparseScan scan = given;
  for (Index g = 0; g < groups; ++g) least[g] = kInfinity;
  for (Index first = 0; first < scan.size; first += groups) {
    for (Index g = 0, end = lesser(groups, scan.size - first); g < end; g += kLanes) {
      store(least + g, min(bounds_from(scan, first + g), load(least + g)));
    }
  }
}

Index rows_within(const SparseScan& given, double limit, Row* rows) {
  const SparseScan scan = given;
  Index count = 0;
  for (Index first = 0; first < scan.size; first += kScanBlock) {
    unsigned near = 0;
#pragma GCC unroll 16
    for (int i = 0; i < kScanBlock; i += kLanes) {
      near |= at_most(bounds_from(scan, first + i), splat(limit)) << i;
    }
    for_each_lane(near, [&](int i) { rows[count++] = first + i; });
  }
  return count;
}

// By bisection on the bits, which rise with the values. Unlike a quickselect it hardly branches.
double kth_least(double* values, Index count, Index k) {
  const Vec none = splat(kInfinity);
  store(values + count, none);
  Vec least = none;
  for (Index i = 0; i < count; i += kLanes) {
    const Vec some = max(load(values + i), Vec{});
    store(values + i, some), least = min(some, least);
  }
  Vec most{};
  for (Index i = 0; i < count; i += kLanes)
    most = max(select(first_lanes(count - i), load(values + i), Vec{}), most);
  const auto bits = [](double value) { return __builtin_bit_cast(Index, value); };
  Index low = bits(min_lanes(least)), high = bits(max_lanes(most));
  while (low < high) {
    const Vec pivot = splat(__builtin_bit_cast(double, low + (high - low) / 2));
    Vec under{}, over = none;
    Index within = 0;
    for (Index i = 0; i < count; i += kLanes) {
      const Vec some = load(values + i);
      const Mask inside = some <= pivot;
      within += count_lanes(lanes_of(inside));
      under = max((Vec)((Mask)some & inside), under);
      over = min(max((Vec)((Mask)none & inside), some), over);
    }
    // Both ends move to values that occur, so ties cost no steps.
    const Index below = bits(max_lanes(under)), above = bits(min_lanes(over));
    high = within >= k ? below : high;
    low = within > k ? low : within == k ? below : above;
  }
  return __builtin_bit_cast(double, high);
}

}  // namespace pysmooth::PYSMOOTH_ISA
