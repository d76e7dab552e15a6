#include "subspace/distortion.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "wide/copies.hpp"
#include "wide/screen.hpp"

namespace pysmooth {
namespace {

// A row that repeats an earlier one in both x and z adds no new ratio.
std::vector<Index> distinct_rows(const Run& run, const WideRows& x, const WideRows& z) {
  const std::vector<Index> first = first_copies(run, x);
  std::vector<Index> rows;
  for (Index i = 0; i < x.count; ++i) {
    if (first[i] == i || !std::equal(z[i], z[i] + z.dim, z[first[i]])) rows.push_back(i);
  }
  return rows;
}

void measure(const WideRows& x, const WideRows& z, Index row, const Index* others, int count,
             RatioRange& range) {
  double before[kPanel], after[kPanel];
  PYSMOOTH_DISPATCH(squared_distances_to_rows)(x[row], x, others, count, before);
  PYSMOOTH_DISPATCH(squared_distances_to_rows)(z[row], z, others, count, after);
  for (int i = 0; i < count; ++i) {
    if (before[i] == 0) continue;
    range.low = lesser(range.low, after[i] / before[i]);
    range.high = greater(range.high, after[i] / before[i]);
  }
}

// Widens `range` over the pairs that join one of the first `size` rows to any later row. A pair is
// measured only if the bounds on its ratio reach outside the range so far.
void scan_group(const WideRows& x, const WideRows& z, std::span<const Index> rows, Index size,
                RatioRange& range) {
  const auto group = rows.first(size);
  const auto x_centre = median_centre(x, group), z_centre = median_centre(z, group);
  Screen before(x, x, group, x_centre.data()), after(z, z, group, z_centre.data());
  const double units = after.squared_scale() / before.squared_scale();
  for (Index start = 0; start < std::ssize(rows); start += kTile) {
    const auto tile = rows.subspan(start, lesser<Index>(kTile, rows.size() - start));
    before.load_tile(tile);
    after.load_tile(tile);
    for (Index first = 0; first < lesser(size, start + kTile); first += kPanel) {
      checkpoint();
      const Index panel = first / kPanel;
      PanelBits doubtful[kTile];
      PYSMOOTH_DISPATCH(find_extreme_ratios)(before.score(panel), before.bounds(panel),
                                             after.score(panel), after.bounds(panel), tile.size(),
                                             range.low * units, range.high * units, doubtful);
      for (Index r = 0; r < std::ssize(tile); ++r) {
        Index others[kPanel];
        int count = 0;
        for (PanelBits bits = doubtful[r]; bits; bits &= bits - 1) {
          const Index query = first + std::countr_zero(bits);
          if (query < lesser(size, start + r)) others[count++] = group[query];
        }
        if (count) measure(x, z, tile[r], others, count, range);
      }
    }
  }
}

}  // namespace

RatioRange distortion(const Run& run, const WideRows& x, const WideRows& z) {
  const std::vector<Index> rows = distinct_rows(run, x, z);
  // Later groups have fewer pairs, so more groups than threads keep the threads evenly busy.
  const Index size = screen_group_size(rows.size(), x.dim + z.dim, 4 * run.workers);
  RatioRange whole;
  std::mutex mutex;
  parallel_ranges(run, rows.size(), size, [&](Index begin, Index end) {
    std::unique_lock lock(mutex);
    RatioRange range = whole;
    lock.unlock();
    scan_group(x, z, std::span(rows).subspan(begin), end - begin, range);
    lock.lock();
    whole = {lesser(whole.low, range.low), greater(whole.high, range.high)};
  });
  return whole;
}

}  // namespace pysmooth
