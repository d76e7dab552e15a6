#include "models/bridges.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {
namespace {

// An outer anchor lies at least this share of a window's reach from its edge, so that the slope
// between them is not mere noise. It is just under a half, where evenly spaced rows would tie.
constexpr double kBaseline = 0.499;
// A bridge fades in as its gap outgrows the shorter reach at its edges by this share.
constexpr double kFade = 0.5;

// The rows' coordinates in order. They repeat along a cycle, and are infinite beyond a line's ends.
struct SortedRows {
  double operator[](Index i) const {
    if (0 <= i && i < count) return x[i];
    if (period == 0) return i < 0 ? -kInfinity : kInfinity;
    return i < 0 ? (*this)[i + count] - period : (*this)[i - count] + period;
  }

  // The nearest row that is at least `distance` from the i-th, in the direction of `step`. It is
  // the i-th itself if there is none.
  Index beyond(Index i, Index step, double distance) const {
    Index j = i + step;
    while (std::abs((*this)[j] - (*this)[i]) < distance) j += step;
    return std::isfinite((*this)[j]) ? j : i;
  }

  const double* x;
  Index count;
  double period;
};

}  // namespace

Bridges::Bridges(const WindowRule& rule, const Run& run) {
  const Space& space = rule.space;
  const Index k = rule.model.min_neighbors;
  if (!has_bridges(rule.model, !rule.has_bandwidth())) return;
  if (space.columns != 1 || space.categories || space.whitening.size()) return;
  first_ = space.low[0], period_ = space.periods.size() ? space.periods[0] : 0;
  const double least = std::sqrt(space.squared_radius * rule.cover) / space.scale[0];
  const bool open_cycle = period_ - (space.high[0] - first_) > least;
  if (!std::isfinite(least) || (!open_cycle && rule.plainly_filled(space.own_points()))) return;

  const Census& census = rule.census(run);
  const SortedRows x{census.line(), census.rows, period_};
  for (Index i = 0; i < x.count; ++i) {
    const double width = x[i + 1] - x[i];
    if (!(least < width && width < kInfinity)) continue;
    const double reach = std::max(least, std::min(x[i] - x[i + 1 - k], x[i + k] - x[i + 1]));
    if (!(reach < width)) continue;
    const double before = x[x.beyond(i, -1, kBaseline * reach)],
                 after = x[x.beyond(i + 1, 1, kBaseline * reach)];
    gaps_.push_back({x[i], width, (x[i] - before) / width, (after - x[i + 1]) / width,
                     std::min((width / reach - 1) / kFade, 1.0)});
    for (const double place : {before, x[i], x[i + 1], after})
      anchors.push_back(period_ ? place - period_ * std::floor(place / period_) : place);
  }
}

void Bridges::blend(const double* estimates, Index width, const double* at, Index count, int order,
                    double* results) const {
  for (Index i = 0; i < count && !gaps_.empty(); ++i) {
    const double place = at[i] - (period_ ? period_ * std::floor((at[i] - first_) / period_) : 0);
    const Index number = std::ranges::upper_bound(gaps_, place, {}, &Gap::left) - gaps_.begin() - 1;
    if (number < 0) continue;
    const Gap& gap = gaps_[number];
    const double t = (place - gap.left) / gap.width;
    const bool inside = 0 < t && t < 1;
    if (!(t <= 1)) continue;
    for (Index c = 0; c < width; ++c) {
      double& result = results[i * width + c];
      if (!inside && !(order == 1 && std::isnan(result))) continue;
      const auto y = [&](int anchor) { return estimates[(4 * number + anchor) * width + c]; };
      const double rise = y(2) - y(1);
      if (!std::isfinite(3 * rise)) continue;
      // Slopes are per width of the gap. An edge without an outer anchor takes its slope from the
      // other edge's parabola, or else from the chord.
      const auto slope = [&](double outer_rise, double run) {
        return run > 0 ? (outer_rise / run + rise * run) / (1 + run) : kNaN;
      };
      double left = slope(y(1) - y(0), gap.before), right = slope(y(3) - y(2), gap.after);
      if (std::isnan(left)) left = std::isnan(right) ? rise : 2 * rise - right;
      if (std::isnan(right)) right = 2 * rise - left;
      if (!inside) {
        result = (t == 0 ? left : right) / gap.width;
        continue;
      }
      const double low = std::min(3 * rise, 0.0), high = std::max(3 * rise, 0.0);
      left = std::clamp(left, low, high) - rise, right = std::clamp(right, low, high) - rise;
      const double s = 1 - t;
      const double bridge =
          order == 0 ? y(1) + t * (rise + s * (left * s - right * t))
                     : (rise + left * s * (1 - 3 * t) + right * t * (1 - 3 * s)) / gap.width;
      result = std::isfinite(result) ? std::lerp(result, bridge, gap.share) : bridge;
    }
  }
}

}  // namespace pysmooth
