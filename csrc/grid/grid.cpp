#include "grid/grid.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {
namespace {

// In squared bandwidths. At kNear, a Gaussian's weight is 1e-14. Each degree, each further axis and
// uneven steps loosen the bound on the tail, and kNearMargin makes up for each of them.
constexpr double kNear = 64, kNearMargin = 8;
// A missing entry is filled from three bandwidths away, however the coordinates were rounded.
constexpr double kFilling = 9 * (1 + 1e-9);
// Here the weight is below 2^-960 of that at three bandwidths, and so counts as zero.
constexpr double kFar = 1340;
// In bandwidths: how far rounding may move an offset on an even axis, and on a rough one.
constexpr double kEvenRounding = 4e-12, kRoughRounding = 1e-10;
// No window has more positions on one side, which keeps sums of them within an Index.
constexpr Index kFarthest = Index{1} << 40;
// `width` samples one position in this many.
constexpr Index kWidthSampling = 128;

double scaled_offset(const GridAxis& axis, Index query, Index position) {
  return (axis.at(position) - axis.at(query)) * axis.scale;
}

bool short_of_window(double offset, double limit) { return offset < 0 && offset * offset > limit; }

bool beyond_window(double offset, double limit, Side side) {
  if (side == kBefore) return offset >= 0;
  return offset > 0 && (side == kPast || offset * offset > limit);
}

// The positions that exist.
Stretch extent_of(const GridAxis& axis) {
  return axis.period > 0 ? Stretch{-kFarthest, kFarthest} : Stretch{0, axis.size};
}

// Binary search for the first position at which a condition holds, or the end if there is none. The
// condition must hold at all later positions too.
template <class Condition>
Index first_where(Stretch range, const Condition& holds) {
  while (range.size() > 0) {
    const Index middle = range.begin + range.size() / 2;
    holds(middle) ? range.end = middle : range.begin = middle + 1;
  }
  return range.begin;
}

}  // namespace

Index GridAxis::steps_within(double limit) const {
  const auto outside = [&](Index steps) {
    return beyond_window(static_cast<double>(steps) * step * scale, limit, kBothSides);
  };
  const Index guess = std::min<double>(std::sqrt(limit) / scale / step, kFarthest);
  return first_where({std::max<Index>(guess - 1, 0), guess + 2}, outside) - 1;
}

Stretch GridAxis::neighbors(Stretch queries, double limit) const {
  const Stretch all = extent_of(*this);
  if (even()) {
    const Index steps = steps_within(limit);
    const Index after = side == kBothSides ? steps : side == kPast ? 0 : -1;
    return {std::max(queries.begin - steps, all.begin), std::min(queries.end + after, all.end)};
  }
  const auto reached = [&](Index position) {
    return !short_of_window(scaled_offset(*this, queries.begin, position), limit);
  };
  const auto passed = [&](Index position) {
    return beyond_window(scaled_offset(*this, queries.end - 1, position), limit, side);
  };
  return {first_where({all.begin, queries.begin}, reached), first_where(all, passed)};
}

void GridAxis::neighbors_of_each(Stretch queries, double limit, Stretch* found) const {
  const Stretch all = extent_of(*this);
  Stretch window = neighbors({queries.begin, queries.begin + 1}, limit);
  const Index steps = even() ? steps_within(limit) : 0;
  for (Index query = queries.begin; query < queries.end; ++query) {
    if (even()) {
      window.begin = std::max(query - steps, all.begin);
      window.end = std::min(window.end + (query > queries.begin), all.end);
    } else {
      while (short_of_window(scaled_offset(*this, query, window.begin), limit)) ++window.begin;
      while (window.end < all.end &&
             !beyond_window(scaled_offset(*this, query, window.end), limit, side))
        ++window.end;
    }
    *found++ = window;
  }
}

Index GridAxis::width(double limit) const {
  Index most = 0;
  const auto measure = [&](Index query) {
    most = std::max(most, neighbors({query, query + 1}, limit).size());
  };
  measure(size / 2), measure(size - 1);
  for (Index query = 0; !even() && query < size; query += kWidthSampling) measure(query);
  return most;
}

Grid::Grid(int dim, const Coordinates* coordinates, const double* scale, double squared_radius,
           Kernel kernel, int degree, int order, Side side)
    : dim(dim),
      kernel(kernel),
      design(dim, degree, 1),
      order(order),
      side(side),
      squared_radius(squared_radius),
      near(squared_radius),
      far(squared_radius),
      filling(squared_radius) {
  bool even = true;
  for (int j = 0; j < dim; ++j) {
    GridAxis& axis = axes[first_axis() + j];
    static_cast<Coordinates&>(axis) = coordinates[j];
    axis.scale = scale[j], axis.side = side;
    find_step(axis);
    even &= axis.even();
  }
  if (!kernel.gaussian()) return;
  near *= kNear + kNearMargin * (degree + dim - 1 + !even), far *= kFar, filling *= kFilling;
}

void Grid::find_step(GridAxis& axis) {
  const Index steps = axis.size - (axis.period == 0);
  if (!axis.x || steps == 0) {
    axis.step = 1;
    return;
  }
  const double first = axis.at(1) - axis.x[0];
  Index same = 1;
  while (same < axis.size - 1 && axis.x[same + 1] - axis.x[same] == first) ++same;
  if (same >= axis.size - 1 && axis.at(steps) - axis.at(steps - 1) == first) {
    axis.step = first;
    return;
  }

  const double step = (axis.at(steps) - axis.x[0]) / static_cast<double>(steps);
  const double bandwidth = std::sqrt(squared_radius) / axis.scale;
  // A compact kernel's relative error grows as a point nears its edge.
  const double from_edge = std::abs(std::remainder(bandwidth, step));
  const double tight = kEvenRounding * (kernel.gaussian() ? bandwidth : from_edge);
  // On a rough axis the grid route answers only means and equivalent kernels of low order.
  const bool may_be_rough =
      kernel.gaussian() && side == kBothSides && order <= 2 && (dim == 1 || design.degree == 0);
  const double allowed = may_be_rough ? kRoughRounding * bandwidth : tight;
  double low = 0, high = 0, drift = 0;
  for (Index i = 0; i < steps; ++i) {
    drift += axis.at(i + 1) - axis.at(i) - step;
    low = lesser(low, drift), high = greater(high, drift);
    // Under a wide window, steps that differ visibly must not pass for even.
    if (!(high - low <= lesser(allowed, 1e-6 * step))) return;
  }
  axis.step = step, rough |= high - low > tight;
}

Region Grid::around(const Region& slab, double limit) const {
  Region region = slab;
  for (int j = first_axis(); j < kGridAxes; ++j) {
    const Stretch found = axes[j].neighbors(slab[j], limit);
    region[j] = {found.begin, std::max(found.end, slab[j].end)};
  }
  return region;
}

double Grid::tail(const Region& slab) const {
  if (!kernel.gaussian()) return 0;
  const double cut = std::sqrt(near / squared_radius), at_cut = std::exp(-cut * cut / 2);
  // Over the axes so far: bounds on the total weight, and on the weight that is cut off on any
  // axis.
  double mass = 1, dropped = 0;
  for (int j = first_axis(); j < kGridAxes; ++j) {
    double own_mass, own_dropped;
    if (axes[j].even()) {
      // A sum of falling weights is at most the first plus their integral.
      const double steps = std::sqrt(squared_radius) / axes[j].scale / axes[j].step;
      own_mass = 1 + 2.51 * steps, own_dropped = 2 * at_cut * (1 + steps / cut);
    } else {
      own_mass = axes[j].neighbors(slab[j], far).size(), own_dropped = at_cut * own_mass;
    }
    dropped = dropped * own_mass + mass * own_dropped, mass *= own_mass;
  }
  return dropped;
}

}  // namespace pysmooth
