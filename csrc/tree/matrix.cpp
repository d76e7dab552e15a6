#include "tree/matrix.hpp"

#include <algorithm>
#include <bit>

namespace pysmooth {

bool all_finite(const double* values, Index count, double* copy) {
  // Only an exponent of all ones carries into the sign bit.
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52, kOne = std::uint64_t{1} << 52;
  std::uint64_t carries = 0;
  for (Index i = 0; i < count; ++i) {
    carries |= (std::bit_cast<std::uint64_t>(values[i]) & kExponent) + kOne;
    if (copy) copy[i] = values[i];
  }
  return carries >> 63 == 0;
}

void column_bounds(const double* x, Index size, int dim, double* low, double* high) {
  // Several rows side by side, so that the comparisons do not wait for each other.
  const Index width = dim * std::clamp<Index>(64 / dim, 1, size), total = size * dim;
  Buffer<double> lows(width, kInfinity), highs(width, -kInfinity);
  for (Index start = 0; start < total; start += width) {
    for (Index i = 0, end = std::min(width, total - start); i < end; ++i) {
      lows[i] = lesser(lows[i], x[start + i]), highs[i] = greater(highs[i], x[start + i]);
    }
  }
  for (int j = 0; j < dim; ++j) {
    low[j] = kInfinity, high[j] = -kInfinity;
    for (Index i = j; i < width; i += dim) {
      low[j] = lesser(low[j], lows[i]), high[j] = greater(high[j], highs[i]);
    }
  }
}

double median(double* values, Index count) {
  double* const middle = values + count / 2;
  std::nth_element(values, middle, values + count);
  return count % 2 ? *middle : *middle / 2 + *std::max_element(values, middle) / 2;
}

}  // namespace pysmooth
