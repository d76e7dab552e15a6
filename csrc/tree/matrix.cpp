#include "tree/matrix.hpp"

#include <algorithm>

namespace pysmooth {

bool all_finite(const double* values, Index count, double* copy) {
  return PYSMOOTH_DISPATCH(copy_finite)(values, count, copy);
}

void column_bounds(const double* x, Index size, int dim, double* low, double* high) {
  // Several rows side by side, so that the comparisons do not wait for each other. With many
  // more, the loads would leap too far for the processor to fetch ahead.
  const Index width = dim * std::max<Index>(std::min<Index>(16 / dim, size), 1);
  Buffer<double> lows(width, kInfinity), highs(width, -kInfinity);
  PYSMOOTH_DISPATCH(bound_strips)(x, size * dim, width, lows.data(), highs.data());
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
