// How the offsets along the columns add up to one distance.
//
// Searches compare squared distances under every norm. Squaring keeps distinct floats apart and in
// order, and the root gives them back, so that changes no result.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// In the order of NORMS in pysmooth/_data/geometry.py, and of pysmooth_metric.
enum Norm : std::uint8_t {
  kEuclidean,
  kManhattan,
  kChebyshev,
  // Rows are scaled to unit length. 1 - cos is then half their squared Euclidean distance, which
  // keeps its digits at small angles. Searches compare that squared Euclidean distance.
  kCosine,
};

// Unit rows are rounded, so equal angles give squares that differ in their last bits. These bits
// are rounded off, and then all right angles tie. Like any monotone step, it keeps bounds valid.
constexpr std::uint64_t kCosineNoise = (1 << 12) - 1;

PYSMOOTH_INLINE double round_cosine(double squared) {
  const std::uint64_t bits = __builtin_bit_cast(std::uint64_t, squared) + (kCosineNoise + 1) / 2;
  return __builtin_bit_cast(double, bits & ~kCosineNoise);
}

// Converts a distance to the squared value that searches compare. `scale` is the power of two by
// which offsets are multiplied.
PYSMOOTH_INLINE double squared_of(Norm norm, double distance, double scale = 1) {
  if (norm == kCosine) return round_cosine(2 * (distance + 0.0) * scale * scale);
  return distance * scale * (distance * scale);
}

// The inverse of `squared_of`, with unit = 1 / scale.
PYSMOOTH_INLINE double distance_of(Norm norm, double squared, double unit = 1) {
  return norm == kCosine ? squared * unit * unit / 2 : __builtin_sqrt(squared) * unit;
}

// Takes one row's entries to unit length. Dividing by the largest first keeps their squares in
// range, and gives rows that are exact multiples of each other the same bits.
struct UnitScale {
  // Column j's square goes to sum j % kSums, so that dense and sparse rows add up alike.
  static constexpr int kSums = 8;

  template <class Real>
  PYSMOOTH_INLINE static UnitScale of_dense(const Real* row, Index dim) {
    double peaks[kSums] = {}, sums[kSums] = {}, largest = 0;
    const Index whole = dim / kSums * kSums;
    for (Index j = 0; j < whole; j += kSums) {
#pragma GCC unroll 1
      for (int i = 0; i < kSums; ++i) peaks[i] = greater(peaks[i], __builtin_fabs(row[j + i]));
    }
    for (Index j = whole; j < dim; ++j) largest = greater(largest, __builtin_fabs(row[j]));
    for (const double peak : peaks) largest = greater(largest, peak);
    for (Index j = 0; j < whole; j += kSums) {
#pragma GCC unroll 1
      for (int i = 0; i < kSums; ++i) sums[i] += square(row[j + i] / largest);
    }
    for (Index j = whole; j < dim; ++j) sums[j - whole] += square(row[j] / largest);
    return of_sums(largest, sums);
  }

  template <class Real>
  PYSMOOTH_INLINE static UnitScale of_sparse(const Real* values, const Index* columns,
                                             Index count) {
    double sums[kSums] = {}, largest = 0;
    for (Index i = 0; i < count; ++i) largest = greater(largest, __builtin_fabs(values[i]));
    for (Index i = 0; i < count; ++i) sums[columns[i] % kSums] += square(values[i] / largest);
    return of_sums(largest, sums);
  }

  PYSMOOTH_INLINE double operator()(double value) const { return value / largest * inverse; }

  // `largest` is 0 for a row of zeros, which has no direction.
  double largest, inverse;

 private:
  PYSMOOTH_INLINE static double square(double value) { return value * value; }
  PYSMOOTH_INLINE static UnitScale of_sums(double largest, const double* sums) {
    double total = 0;
    for (int i = 0; i < kSums; ++i) total += sums[i];
    return {largest, 1 / __builtin_sqrt(total)};
  }
};

// Both throw std::invalid_argument for a row of zeros.
UnitScale require_direction(UnitScale scale);
Buffer<double> unit_rows(const double* x, Index rows, int dim);

}  // namespace pysmooth
