#include "neighbors/hits.hpp"

#include <algorithm>

namespace pysmooth {
namespace {

constexpr Index kInsertionSize = 16;

constexpr auto precedes = [](const Hit& a, const Hit& b) {
  return a.squared < b.squared || (a.squared == b.squared && a.point < b.point);
};

}  // namespace

// A counting sort by distance comes first. It leaves few comparisons, whose branches predict badly.
void sort_hits(const Hit* hits, Index count, Hit* sorted, Buffer<Row>& scratch) {
  double farthest = 1e-290;
  for (Index i = 0; i < count; ++i) farthest = greater(farthest, hits[i].squared);
  const Index buckets = lesser<Index>(2 * count, 1 << 16) + 1;
  const double factor = (buckets - 1) / farthest;
  const auto bucket = [&](Index i) { return static_cast<Index>(hits[i].squared * factor); };
  scratch.grow(buckets);
  Row* const ends = scratch.data();
  std::fill_n(ends, buckets, 0);
  for (Index i = 0; i < count; ++i) ++ends[bucket(i)];
  Row largest = 0;
  for (Row b = 0, total = 0; b < buckets; ++b) {
    const Row size = ends[b];
    ends[b] = total, total += size, largest = greater(largest, size);
  }
  for (Index i = 0; i < count; ++i) sorted[ends[bucket(i)]++] = hits[i];
  for (Index b = 0, begin = 0; largest > kInsertionSize && b < buckets; begin = ends[b++]) {
    if (ends[b] - begin > kInsertionSize) std::sort(sorted + begin, sorted + ends[b], precedes);
  }
  for (Index i = 1; i < count; ++i) {
    const Hit hit = sorted[i];
    Index place = i;
    for (; place > 0 && precedes(hit, sorted[place - 1]); --place)
      sorted[place] = sorted[place - 1];
    sorted[place] = hit;
  }
}

}  // namespace pysmooth
