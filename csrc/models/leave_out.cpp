#include "models/leave_out.hpp"

#include <algorithm>

#include "neighbors/reach.hpp"

namespace pysmooth {

LeaveOut::LeaveOut(const Locations& locations, const Space& space, Model model,
                   const double* weights, const double* y, int responses, Unit unit, double least,
                   double least_response, const Run& run)
    : rule_(locations, space, model),
      sample_(space, true, weights, y, responses),
      design_(space, model.degree, responses),
      limit_(rule_, sample_, design_),
      unit_(unit),
      least_response_(least_response) {
  if (model.min_neighbors == 0) return;
  reach_ = reach(windows_at(nullptr, 0), model.min_neighbors, least * rule_.cover, run);
  longest_reach_ = *std::max_element(reach_.data(), reach_.data() + reach_.size());
}

HeldWindows LeaveOut::windows_at(const Index* chosen, Index count) const {
  const Space& space = rule_.space;
  HeldWindows windows;
  windows.kernel = rule_.model.kernel, windows.queries = space.own_points(), windows.once = true;
  if (!chosen) return windows;
  windows.placed = Buffer<double>(count * (space.dim + space.categories));
  double* const codes = windows.placed.data() + count * space.dim;
  for (Index i = 0; i < count; ++i) {
    std::copy_n(space.x + chosen[i] * space.dim, space.dim, &windows.placed[i * space.dim]);
    std::copy_n(space.codes + chosen[i] * space.categories, space.categories,
                codes + i * space.categories);
  }
  windows.queries = {windows.placed.data(), count, false, codes}, windows.own_points = chosen;
  return windows;
}

Buffer<double> LeaveOut::reach(const Windows& windows, Index k, double at_least,
                               const Run& run) const {
  Buffer<double> squared(windows.queries.count);
  const ReachRequest request{.queries = windows.queries,
                             .k = std::min(k, rule_.locations.rows) + (unit_ == kRow),
                             .at_least = at_least,
                             .exclude_location = unit_ == kLocation,
                             .own_points = windows.own_points,
                             .squared = squared.data()};
  find_reach(rule_.census(run), request, run);
  return squared;
}

void LeaveOut::at_radius(double squared_radius, const Results& results, const Run& run) const {
  HeldWindows windows = windows_at(results.chosen, results.count);
  windows.squared_radius = squared_radius;
  solve(windows, results, run);
}

void LeaveOut::at_span(double span, const Results& results, const Run& run) const {
  HeldWindows windows = windows_at(results.chosen, results.count);
  windows.sizing = Windows::kSpan;
  windows.set_radii(reach(windows, rule_.rows_in_span(span), 0, run));
  solve(windows, results, run);
}

double LeaveOut::narrowest() const {
  if (reach_.size() == 0) return 0;
  return *std::min_element(reach_.data(), reach_.data() + reach_.size()) / rule_.cover;
}

void LeaveOut::solve(HeldWindows& windows, const Results& results, const Run& run) const {
  const Index count = windows.queries.count;
  const auto location = [&](Index query) { return results.chosen ? results.chosen[query] : query; };
  if (reach_.size() &&
      (windows.squared_radii || longest_reach_ > windows.squared_radius * rule_.cover)) {
    rule_.widen(windows, [&](Index query) { return reach_[location(query)]; });
  }
  const Buffer<std::uint8_t> leave_out(count, true);
  const Index* counts = unit_ == kRow ? rule_.locations.counts.data() : nullptr;
  for (Index i = 0; counts && i < count; ++i) leave_out[i] = counts[location(i)] == 1;
  windows.leave_out = leave_out.data();
  const Buffer<std::int8_t> degrees(count);
  const Solution solution{0, results.predictions, degrees.data(), results.leverages};
  limit_.solve(windows, solution, run, {.least_response = least_response_});
  for (Index i = 0; results.leverages && i < count; ++i) {
    if (leave_out[i]) results.leverages[i] = 0;
  }
}

}  // namespace pysmooth
