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

}  // namespace pysmooth::PYSMOOTH_ISA
