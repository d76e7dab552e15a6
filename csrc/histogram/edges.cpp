#include "histogram/edges.hpp"

namespace pysmooth {

void number_by_edges(const double* values, Index count, Index stride, const double* edges,
                     Index edge_count, double* numbers, const Run& run) {
  // This many binary searches run in lockstep and without branches, so that their loads overlap.
  constexpr int kBatch = 8;
  parallel_ranges(run, count, 1 << 15, [&](Index begin, Index end) {
    for (Index first = begin; first < end; first += kBatch) {
      double x[kBatch];
      Index cells[kBatch] = {};
      for (int i = 0; i < kBatch; ++i) x[i] = values[lesser(first + i, end - 1) * stride];
      for (Index left = edge_count - 1; left > 1; left -= left / 2) {
#pragma GCC unroll 8
        for (int i = 0; i < kBatch; ++i)
          cells[i] += left / 2 & -Index{edges[cells[i] + left / 2] <= x[i]};
      }
      for (int i = 0; i < lesser<Index>(kBatch, end - first); ++i) {
        const bool inside = x[i] >= edges[0] && x[i] <= edges[edge_count - 1];
        numbers[(first + i) * stride] = inside ? cells[i] : -1;
      }
    }
  });
}

}  // namespace pysmooth
