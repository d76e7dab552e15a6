#include "sums/series/condensed.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <utility>
#include <vector>

namespace pysmooth {
namespace {

constexpr Index kLeastPoints = 2048, kLeastOccupancy = 16, kPointsPerTask = 1 << 17;

double power_of_two_below(double value) { return std::ldexp(1.0, std::ilogb(value)); }

struct Range {
  double low, high;
};

// The range of the points. Outliers are left out if they would make it several times as wide.
Range bulk_of(const Space& space) {
  constexpr Index kSeen = 256, kTrimmed = 2;
  double some[kSeen];
  for (Index i = 0; i < kSeen; ++i) some[i] = space.x[i * space.size / kSeen];
  std::partial_sort(some, some + kTrimmed + 1, some + kSeen);
  const double low = some[kTrimmed];
  std::partial_sort(some, some + kTrimmed + 1, some + kSeen, std::greater());
  const double high = some[kTrimmed], extent = high - low;
  if (!(extent > 0 && 4 * extent < space.high[0] - space.low[0]))
    return {space.low[0], space.high[0]};
  return {std::max(low - extent / 2, space.low[0]), std::min(high + extent / 2, space.high[0])};
}

}  // namespace

double Condensed::width_for(const Space& space, double bandwidth, bool shared) {
  if (space.size < kLeastPoints) return 0;
  const auto [low, high] = bulk_of(space);
  const double extent = high - low;
  if (!(extent > 1e-280 && extent < 1e290)) return 0;
  // Crowded cells would lose digits in their long sums. About 500 cells stay in the nearest caches.
  const double cells = shared ? space.size / 128 : std::min<Index>(space.size / 128, 512);
  const double width =
      power_of_two_below(std::min(bandwidth * kWidestCondensedCell, extent / cells));
  const bool exact = std::max(-low, high) < 0x1p46 * width;
  return exact && extent < width * (space.size / kLeastOccupancy) ? width : 0;
}

Condensed::Condensed(const Sample& sample, double width, const Run& run) : width(width) {
  const auto [low, high] = bulk_of(sample.space);
  first = std::floor(low / width) - 2, count = std::floor(high / width) - first + 2;
  struct Part {
    Buffer<double> moments, magnitudes;
    Index fullest;
    std::vector<Row> outliers;
  };
  const Index size = sample.space.size, entries = count * sample.columns;
  const Index piece = std::max(kPointsPerTask, 64 * count);
  std::vector<Part> parts(ceil_div(size, piece));
  parallel_ranges(run, size, piece, [&](Index begin, Index end) {
    Part& part = parts[begin / piece];
    part.moments = Buffer<double>(entries * kCondensedOrder, 0);
    part.magnitudes = Buffer<double>(entries, 0);
    const Buffer<Row> beyond(end - begin + kFan);
    Row* out = beyond.data();
    part.fullest = PYSMOOTH_DISPATCH(condense)(sample, *this, begin, end, part.moments.data(),
                                               part.magnitudes.data(), out);
    part.outliers.assign(beyond.data(), out);
  });
  values.swap(parts[0].moments), magnitudes.swap(parts[0].magnitudes);
  Index fullest = 0;
  for (const Part& part : parts) {
    for (Index i = 0; i < part.moments.size(); ++i) values[i] += part.moments[i];
    for (Index i = 0; i < part.magnitudes.size(); ++i) magnitudes[i] += part.magnitudes[i];
    fullest = std::max(fullest, part.fullest);
  }
  std::fill_n(&magnitudes[0], sample.columns, 0);
  std::fill_n(&magnitudes[entries - sample.columns], sample.columns, 0);
  std::vector<std::pair<double, Row>> sorted;
  for (const Part& part : parts) {
    for (const Row row : part.outliers) sorted.emplace_back(sample.space.x[row], row);
  }
  std::sort(sorted.begin(), sorted.end());
  outliers = Buffer<Row>(std::ssize(sorted));
  for (Index i = 0; i < outliers.size(); ++i) outliers[i] = sorted[i].second;
  // Equal terms all round the same way, so the error can grow with their number, not its root.
  rounding = (fullest + parts.size()) * kEpsilon / 8;

  constexpr int kOrder = kCondensedOrder;
  double weights[kOrder][kOrder];
  for (int i = 0; i < kOrder; ++i) {
    const double angle = std::numbers::pi * (i + 0.5) / kOrder;
    nodes[i] = std::cos(angle);
    for (int k = 0; k < kOrder; ++k) weights[k][i] = std::cos(k * angle) * (k ? 2 : 1) / kOrder;
  }
  for (Index entry = 0; entry < entries; ++entry) {
    double* const moments = &values[entry * kOrder];
    double at_nodes[kOrder] = {};
    for (int k = 0; k < kOrder; ++k) {
      for (int node = 0; node < kOrder; ++node) at_nodes[node] += moments[k] * weights[k][node];
    }
    std::copy_n(at_nodes, kOrder, moments);
  }
}

}  // namespace pysmooth
