#include "models/window_rule.hpp"

#include <algorithm>
#include <cmath>

#include "neighbors/reach.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

// Most of a Gaussian's weight lies about sqrt(axes) bandwidths out. A compact kernel has no weight
// at its edge, so rows must lie within 0.9 of its radius.
double squared_cover(Kernel kernel, int axes) {
  return kernel.gaussian() ? std::pow(1 + std::sqrt(axes), 2) : 0.81;
}

// Whether a subsample of the points on one axis proves that every interval of 2 * length, within
// their range, holds at least k points.
bool crowded(const Space& space, Index k, double length) {
  const double low = space.low[0], extent = space.high[0] - low,
               wanted = std::ceil(extent / length);
  if (!(wanted >= 1 && wanted * k < space.size / 16.0 && extent > 1e-290)) return false;
  const Index cells = wanted, step = std::max<Index>(space.size / (cells * (16 * k + 256)), 1);
  const Buffer<Index> counts(cells, 0);
  const double inverse = cells / extent;
  for (Index i = 0; i < space.size; i += step)
    ++counts[std::min<Index>((space.x[i] - low) * inverse, cells - 1)];
  return *std::min_element(counts.data(), counts.data() + cells) >= k;
}

}  // namespace

WindowRule::WindowRule(const Locations& locations, const Space& space, Model model, WindowSize size)
    : locations(locations),
      space(space),
      model(model),
      cover(squared_cover(model.kernel, space.varying_axes)),
      size_(std::move(size)) {}

HeldWindows WindowRule::windows(const double* at, Index count, const Run& run) const {
  HeldWindows windows;
  windows.queries = space.place(at, count, windows.placed);
  size(windows, run);
  return windows;
}

HeldWindows WindowRule::own_windows(const Run& run) const {
  HeldWindows borrowed;
  static_cast<Windows&>(borrowed) = *own_.get(0, [&] {
    auto windows = std::make_shared<HeldWindows>();
    windows->queries = space.own_points();
    size(*windows, run);
    return windows;
  });
  return borrowed;
}

const Census& WindowRule::census(const Run& run) const {
  return *census_.get(
      0, [&] { return std::make_shared<Census>(space, locations.counts.data(), run); });
}

Index WindowRule::rows_in_span(double span) const {
  // As in R's lowess, the small addend undoes rounding that would leave the product just below a
  // whole number.
  return std::min(std::max<Index>(std::floor(span * locations.rows + 1e-7), 2), locations.rows);
}

Buffer<double> WindowRule::reach(Queries queries, Index k, double at_least, const Run& run) const {
  Buffer<double> squared(queries.count);
  find_reach(census(run),
             {.queries = queries, .k = k, .at_least = at_least, .squared = squared.data()}, run);
  return squared;
}

bool WindowRule::plainly_filled(Queries queries) const {
  if (space.dim != 1 || !has_bandwidth() || queries.count == 0) return false;
  const double half = 0.49 * std::sqrt(space.squared_radius * cover) / space.scale[0];
  if (!*crowded_.get(
          0, [&] { return std::make_shared<bool>(crowded(space, model.min_neighbors, half)); }))
    return false;
  if (queries.own) return true;
  double least, most;
  column_bounds(queries.at, queries.count, 1, &least, &most);
  return space.low[0] - least <= half && most - space.high[0] <= half;
}

void WindowRule::size(HeldWindows& windows, const Run& run) const {
  const Queries queries = windows.queries;
  windows.kernel = model.kernel, windows.squared_radius = space.squared_radius;
  if (size_.kind == WindowSize::kSpan) {
    windows.sizing = Windows::kSpan;
    windows.set_radii(reach(queries, rows_in_span(size_.span), 0, run));
  } else if (size_.kind == WindowSize::kSteps) {
    windows.sizing = Windows::kStepped;
    windows.set_radii(Buffer<double>(queries.count));
    for (Index i = 0; i < queries.count; ++i) {
      const Index step =
          std::lower_bound(size_.borders.begin(), size_.borders.end(), queries.at[i]) -
          size_.borders.begin();
      windows.radii[i] = space.squared(size_.lengths[step]);
    }
  }
  if (model.min_neighbors == 0 || plainly_filled(queries)) return;
  const double least = windows.squared_radii ? 0 : windows.squared_radius * cover;
  const Buffer<double> squared =
      reach(queries, std::min(model.min_neighbors, locations.rows), least, run);
  widen(windows, [&](Index query) { return squared[query]; });
}

}  // namespace pysmooth
