#include "models/closest_polynomial.hpp"

#include <algorithm>
#include <cmath>

#include "models/bridges.hpp"
#include "models/leverage_limit.hpp"
#include "neighbors/reach.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {

namespace {

// A window that depends on about one row may match the pilot by luck, and has no useful interval.
// So each window's distance is increased by kCaution * noise * leverage^2, which is usually
// negligible.
constexpr double kCaution = 0.3;
// To compare candidates, it is enough that a widened window meets its limit within this share.
constexpr double kLeveragePrecision = 0.3;

}  // namespace

ClosestWindow closest_polynomial(const HeldOut& data, const PolynomialSearch& search,
                                 const Run& run) {
  const Locations& locations = data.locations;
  const Index probes = search.probes;
  const int responses = data.pooled.responses;
  // One space serves every size, and so do the sums that are kept in it.
  const double length = search.by_span ? 0 : data.length_range(0, run).spread;
  const Space space = search.by_span
                          ? Space(locations.x, locations.size, 1, Space::kSpans)
                          : Space(locations.x, locations.size, 1, Space::Lengths{&length, false});
  const Sample sample(space, true, data.pooled.weights, data.pooled.y, responses);
  const Design design(space, search.model.degree, responses);
  Model model = search.model;
  model.min_neighbors = *std::min_element(search.neighbors.begin(), search.neighbors.end());
  const WindowRule rule(locations, space, model);
  const LeverageLimit limit(rule, sample, design, kLeveragePrecision);

  Buffer<double> placed;
  const Queries queries = space.place(search.at, probes, placed);
  const auto reach = [&](Index k) {
    Buffer<double> squared(probes, 0.0);
    const ReachRequest request{
        .queries = queries, .k = std::min(k, locations.rows), .squared = squared.data()};
    if (k > 0) find_reach(rule.census(run), request, run);
    return squared;
  };
  const Buffer<double> fitted(probes * responses), slopes(fitted.size()), distances(probes),
      radii(probes);
  const Buffer<double> leverages(probes);
  const Buffer<std::int8_t> degrees(probes);
  double mean_weight = data.pooled.weights ? 0 : 1;
  for (Index i = 0; data.pooled.weights && i < locations.size; ++i)
    mean_weight += data.pooled.weights[i] / locations.rows;
  // A window that holds only one location has no slope, and without bridges a run of such windows
  // draws steps. It is charged the distance between the pilot and a constant.
  const bool needs_slope = model.degree > 0 && !has_bridges(model, search.by_span);
  double flat = 0;
  for (int c = 0; c < responses; ++c) {
    double sum = 0, squares = 0;
    for (Index i = 0; i < probes; ++i) {
      const double rise = search.values[i * responses + c] - search.values[c];
      sum += rise / probes, squares += rise * rise / probes;
    }
    flat += (squares - sum * sum) / responses;
  }
  const auto windows_of = [&](double size) {
    HeldWindows windows;
    windows.kernel = model.kernel, windows.queries = queries, windows.once = true;
    if (search.by_span) {
      windows.sizing = Windows::kSpan;
      windows.set_radii(reach(rule.rows_in_span(size)));
    } else {
      windows.squared_radius = space.squared(size);
    }
    return windows;
  };
  const auto widened = [&](Index neighbors) {
    HeldWindows windows = windows_of(search.low);
    const Buffer<double> reached = reach(neighbors);
    rule.widen(windows, [&](Index probe) { return reached[probe]; });
    return windows;
  };
  const Solution solution{0, fitted.data(), degrees.data(), leverages.data()};
  const FitOptions options{.least_response = data.typical_response};
  const auto measure = [&](const Windows& windows) {
    // A fit of order 0 may skip the rank test of a negligible slope, so ask for the slope too.
    if (locations.merged() && needs_slope)
      fit_polynomials(sample, design, windows, {1, slopes.data(), degrees.data()}, run);
    for (Index j = 0; j < windows.count(); ++j) {
      const Index i = windows.query(j);
      double squares = 0;
      for (Index c = i * responses; c < (i + 1) * responses; ++c) {
        // An empty window costs as much as the largest response.
        const double miss = std::isnan(fitted[c]) ? 1 : fitted[c] - search.values[c];
        squares += miss * miss;
      }
      const double leverage = lesser(leverages[i] * mean_weight, 1e3);
      distances[i] = squares / responses + kCaution * search.noise * leverage * leverage +
                     (needs_slope && degrees[i] < 1 ? flat : 0);
      radii[i] = windows.squared_radius_of(i);
    }
  };

  // No candidate has a narrower window than this first one. So each candidate is fitted only at the
  // probes where it is wider, and it meets the limit on the leverage there.
  HeldWindows narrowest = widened(model.min_neighbors);
  limit.solve(narrowest, solution, run, options);
  measure(narrowest);
  const std::vector<double> narrowest_distances(distances.data(), distances.data() + probes);
  const auto fit_where_wider = [&](HeldWindows windows) {
    for (Index i = 0; i < probes; ++i)
      distances[i] = narrowest_distances[i], radii[i] = narrowest.squared_radius_of(i);
    const SomeWindows wider(windows,
                            [&](Index i) { return windows.squared_radius_of(i) > radii[i]; });
    windows.subset = wider.subset;
    if (windows.count() == 0) return 0.0;
    fit_polynomials(sample, design, windows, solution, run, options);
    measure(windows);
    return 0.0;
  };
  // Nor need a length be tried that is shorter than most of those windows.
  std::vector<double> ordered(radii.data(), radii.data() + probes);
  std::nth_element(ordered.begin(), ordered.begin() + probes / 10, ordered.end());
  const double usual = length * std::sqrt(ordered[probes / 10] / space.squared(length));
  const double low = search.by_span ? search.low : std::clamp(usual, search.low, search.high);
  return closest_window({[&](double size) { return fit_where_wider(windows_of(size)); },
                         [&](double k) { return fit_where_wider(widened(k)); }, distances.data(),
                         radii.data(), probes, low, search.high, search.neighbors});
}

}  // namespace pysmooth
