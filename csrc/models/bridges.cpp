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
// Estimates are divided by this, so that their slopes cannot overflow.
constexpr double kRoom = 16;
// Two estimates are the same if they differ by less than this share, which is their accuracy.
constexpr double kSame = 1e-9;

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

// One bridge, on a coordinate t that runs from 0 to 1 across its gap.
struct Cubic {
  // The estimates at its four anchors are `stride` apart. `before` and `after` are as in Gap.
  Cubic(const double* estimates, Index stride, double before, double after) {
    const auto y = [&](int anchor) { return estimates[anchor * stride] / kRoom; };
    start = y(1), rise = y(2) - y(1);
    const auto of_parabola = [&](double outer_rise, double run) {
      return run > 0 ? (outer_rise / run + rise * run) / (1 + run) : kNaN;
    };
    left = of_parabola(y(1) - y(0), before), right = of_parabola(y(3) - y(2), after);
    // An edge without an outer anchor takes its slope from the other edge's parabola, or else from
    // the chord.
    if (std::isnan(left)) left = std::isnan(right) ? rise : 2 * rise - right;
    if (std::isnan(right)) right = 2 * rise - left;
  }

  // How far an edge's slope exceeds the chord's, once it is limited.
  double excess(double slope) const {
    return std::clamp(slope, std::min(3 * rise, 0.0), std::max(3 * rise, 0.0)) - rise;
  }
  double value(double t) const {
    return start + t * (rise + (1 - t) * (excess(left) * (1 - t) - excess(right) * t));
  }
  double slope(double t) const {
    return rise + excess(left) * (1 - t) * (1 - 3 * t) + excess(right) * t * (3 * t - 2);
  }

  // `left` and `right` are the parabolas' slopes at the edges.
  double start, rise, left, right;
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
                     std::min((width / reach - 1) / kFade, 1.0), !period_ && x[i] == first_,
                     !period_ && x[i + 1] == space.high[0]});
    for (const double place : {before, x[i], x[i + 1], after})
      anchors.push_back(period_ ? place - period_ * std::floor(place / period_) : place);
  }
}

void Bridges::blend(const double* estimates, Index width, const double* at, Index count, int order,
                    double* results) const {
  for (Index i = 0; i < count && !gaps_.empty(); ++i) {
    const double place = at[i] - (period_ ? period_ * std::floor((at[i] - first_) / period_) : 0);
    const Index number =
        std::ranges::upper_bound(gaps_.begin() + 1, gaps_.end(), place, {}, &Gap::left) -
        gaps_.begin() - 1;
    const Gap& gap = gaps_[number];
    const double t = (place - gap.left) / gap.width;
    if (!((t >= 0 || gap.first) && (t <= 1 || gap.last))) continue;
    for (Index c = 0; c < width; ++c) {
      const Cubic cubic(estimates + 4 * number * width + c, width, gap.before, gap.after);
      if (!std::isfinite(cubic.rise)) continue;
      double& result = results[i * width + c];
      if (0 < t && t < 1) {
        const double bridge = kRoom * (order == 0 ? cubic.value(t) : cubic.slope(t) / gap.width);
        result = std::isfinite(result) ? std::lerp(result, bridge, gap.share) : bridge;
      } else if (order == 1 && std::isnan(result)) {
        result = kRoom * (t == 0 ? cubic.left : t == 1 ? cubic.right : cubic.rise) / gap.width;
      } else if (order == 0 && (t < 0 || t > 1)) {
        const double end = estimates[(4 * number + (t < 0 ? 1 : 2)) * width + c];
        if (std::abs(result - end) <= kSame * std::max(std::abs(end), std::abs(cubic.rise)))
          result = kRoom * (cubic.start + t * cubic.rise);
      }
    }
  }
}

}  // namespace pysmooth
