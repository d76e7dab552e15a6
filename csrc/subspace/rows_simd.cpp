#include "subspace/rows.hpp"

#include "runtime/simd.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The order of each sum is fixed, so the lanes hold different rows.
void squared_distances_to_rows(const double* point, const WideRows& x, const Index* rows,
                               Index count, double* result) {
  const Index dim = x.dim;
  for (Index first = 0; first < count; first += kLanes) {
    const double *row[kLanes], *next[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      row[lane] = x[rows[lesser(first + lane, count - 1)]];
      next[lane] = x[rows[lesser(first + kLanes + lane, count - 1)]];
    }
    Vec sum = {};
    Index j = 0;
    for (; j + kLanes <= dim; j += kLanes) {
      Vec squares[kLanes];
#pragma GCC unroll 8
      for (int lane = 0; lane < kLanes; ++lane) {
        __builtin_prefetch(next[lane] + j, 0, 2);
        const Vec difference = load(row[lane] + j) - load(point + j);
        squares[lane] = difference * difference;
      }
      transpose(squares);
#pragma GCC unroll 8
      for (int column = 0; column < kLanes; ++column) sum += squares[column];
    }
    for (; j < dim; ++j) {
      const Vec difference = from_lanes([&](int lane) { return row[lane][j]; }) - point[j];
      sum += difference * difference;
    }
    for (int lane = 0; lane < lesser<Index>(kLanes, count - first); ++lane) {
      result[first + lane] = sum[lane];
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
