#include "sums/lagrange_basis.hpp"
#include "sums/patches.hpp"

namespace pysmooth::PYSMOOTH_ISA {

void evaluate_patch(const LagrangeAxis* axes, const double* values, Index width,
                    const ChartedQuery* queries, Index count, double* results) {
  // This many lines of nodes are summed at a time, to hide the latency of the multiply-adds.
  constexpr int kLines = 8;
  const int lines = axes[1].order;
  for (Index first = 0; first < count; first += kLanes) {
    Vec bases[2][kMostLagrangeNodes];
    for (int j = 0; j < 2; ++j) {
      const auto at = [&](int lane) { return queries[lesser(first + lane, count - 1)].at[j]; };
      lagrange(axes[j], from_lanes(at), bases[j]);
    }
    for (Index result = 0; result < width; ++result) {
      Vec total{};
      for (int line = 0; line < lines; line += kLines) {
        Vec sums[kLines] = {};
        const double* from = values + result;
        for (int i = 0; i < axes[0].order; ++i, from += lines * width) {
#pragma GCC unroll 8
          for (int k = 0; k < kLines; ++k)
            sums[k] = fma(splat(from[lesser(line + k, lines - 1) * width]), bases[0][i], sums[k]);
        }
#pragma GCC unroll 8
        for (int k = 0; k < kLines; ++k) {
          if (line + k < lines) total = fma(sums[k], bases[1][line + k], total);
        }
      }
      store(results + result * Interpolation::kBatch + first, total);
    }
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
