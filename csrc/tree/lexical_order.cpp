#include "tree/lexical_order.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "tree/spatial_order.hpp"

namespace pysmooth {
namespace {

// Shorter runs are sorted by comparing whole rows.
constexpr Index kShortRun = 256;
constexpr Index kPiece = 1 << 16;

// Rows that tie in all columns before `axis`.
struct Ties {
  Index begin, size;
  int axis;
};

}  // namespace

void lexical_order(const double* x, Index size, int dim, Index* rows, const Run& run) {
  std::iota(rows, rows + size, 0);
  const auto sort_short = [&](Ties ties) {
    std::sort(rows + ties.begin, rows + ties.begin + ties.size, [&](Index a, Index b) {
      const auto [first, second] =
          std::mismatch(x + a * dim + ties.axis, x + (a + 1) * dim, x + b * dim + ties.axis);
      return first == x + (a + 1) * dim ? a < b : *first < *second;
    });
  };
  if (size <= kShortRun) return sort_short({0, size, 0});
  const double scale = 1;
  for (std::vector<Ties> pending{{0, size, 0}}; !pending.empty();) {
    const Ties ties = pending.back();
    pending.pop_back();
    Index* const some = rows + ties.begin;
    const Buffer<double> values = dim == 1 ? Buffer<double>() : Buffer<double>(ties.size);
    parallel_ranges(run, values.size(), kPiece, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) values[i] = x[some[i] * dim + ties.axis];
    });
    // Each record is a value, and where it was among these rows.
    const Buffer<double> records =
        spatial_order(dim == 1 ? x : values.data(), nullptr, ties.size, 1, &scale, run);
    for (Index i = 0; ties.axis > 0 && i < ties.size; ++i)
      records[2 * i + 1] = some[static_cast<Index>(records[2 * i + 1])];
    for (Index i = 0; i < ties.size; ++i) some[i] = records[2 * i + 1];
    if (ties.axis + 1 == dim) continue;
    Index start = 0;
    parallel_ranges(run.serial(), ties.size, kPiece, [&](Index begin, Index end) {
      for (Index i = begin + 1; i <= end; ++i) {
        if (i < ties.size && records[2 * i] == records[2 * start]) continue;
        const Ties next{ties.begin + start, i - start, ties.axis + 1};
        if (next.size > kShortRun) {
          pending.push_back(next);
        } else if (next.size > 1) {
          sort_short(next);
        }
        start = i;
      }
    });
  }
}

}  // namespace pysmooth
