#include "arrays/general.hpp"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "iterative/models.hpp"
#include "models/bridges.hpp"
#include "neighbors/reach.hpp"
#include "runtime/nested.hpp"

namespace pysmooth {
namespace {

// A least-squares fit that gives a coefficient of any order.
class CoefficientFit : public WindowSizer {
 public:
  using WindowSizer::WindowSizer;

  void solve(const double* at, Index count, const Solution& solution, const Run& run) const {
    HeldWindows windows = rule.windows(at, count, run);
    limit_.solve(windows, solution, run);
  }
};

// The median squared radius of the windows at a sample of the points. It can far exceed the
// bandwidth, because a search may choose one of less than a step and let `min_neighbors` widen
// every window.
double usual_radius(const WindowRule& rule, const Run& run) {
  if (rule.model.min_neighbors == 0) return rule.space.squared_radius;
  constexpr Index kProbes = 31;
  const Locations& locations = rule.locations;
  double at[kProbes * kGridAxes], radii[kProbes];
  for (Index i = 0; i < kProbes; ++i) {
    const Index point = (2 * i + 1) * locations.size / (2 * kProbes);
    std::copy_n(locations.x + point * locations.dim, locations.dim, at + i * locations.dim);
  }
  const HeldWindows windows = rule.windows(at, kProbes, run);
  for (Index i = 0; i < kProbes; ++i) radii[i] = windows.squared_radius_of(i);
  std::nth_element(radii, radii + kProbes / 2, radii + kProbes);
  return radii[kProbes / 2];
}

// Returns how many queries were not solved.
Index fit_quantile(const WindowSizer& sizer, const double* weights, const double* y, double level,
                   const Question& question, double* found, const Run& run) {
  const Index rows = sizer.rule.locations.rows, count = question.where.count;
  double largest = 0;
  for (Index i = 0; i < rows; ++i) largest = std::max(largest, std::abs(y[i]));
  // QuantilePass needs responses of a bounded size, so they are scaled by a power of two.
  const double unit = std::ldexp(1.0, largest > 0 ? std::max(std::ilogb(largest) - 399, -1020) : 0);
  const Buffer<double> values(2 * rows);
  for (Index i = 0; i < rows; ++i)
    values[2 * i] = weights ? weights[i] : 1, values[2 * i + 1] = y[i] / unit;
  LocalQuantile(sizer, values.data(), weights, nullptr)
      .evaluate(question, &level, 1, found, nullptr, 0, false, run);
  for (Index i = 0; i < count; ++i) found[i] *= unit;
  return std::count(question.degrees, question.degrees + count, kUnsolvedWindow);
}

// Calls body(line, place on the line, position along each axis).
template <class Body>
void for_each_position(const Region& region, const Body& body) {
  Index positions[kGridAxes], line = 0;
  for (positions[0] = region[0].begin; positions[0] < region[0].end; ++positions[0]) {
    for (positions[1] = region[1].begin; positions[1] < region[1].end; ++positions[1], ++line) {
      for (positions[2] = region[2].begin; positions[2] < region[2].end; ++positions[2]) {
        const Index place = positions[2] - region[2].begin;
        if (place % 4096 == 0) checkpoint();
        body(line, place, positions);
      }
    }
  }
}

void write_coordinates(const Grid& grid, const Index* positions, double* out) {
  for (int j = grid.first_axis(); j < kGridAxes; ++j)
    *out++ = grid.axes[j].at(grid.axes[j].wrapped(positions[j]));
}

}  // namespace

// The entries of a region that are not missing, as the rows of a regression.
struct GeneralRoutes::Points {
  Buffer<double> x, y, weights;
  Index count = 0;
};

// The queries whose results are pending.
struct GeneralRoutes::Asked {
  Asked(const Grid& grid, const Patch& results, Index series)
      : at(results.region.size() * grid.dim), places(results.region.size()) {
    for (int j = 0; j < kGridAxes; ++j) bounds[j] = {results.region[j].end, 0};
    for_each_position(results.region, [&](Index line, Index place, const Index* positions) {
      double* const result = results.line(series, line) + place;
      if (*result != kPending) return;
      write_coordinates(grid, positions, &at[count * grid.dim]);
      places[count++] = result;
      for (int j = 0; j < kGridAxes; ++j)
        bounds[j] = {lesser(bounds[j].begin, positions[j]),
                     greater(bounds[j].end, positions[j] + 1)};
    });
  }

  Buffer<double> at;
  Buffer<double*> places;
  Index count = 0;
  Region bounds;
};

GeneralRoutes::GeneralRoutes(const ArrayModel& job, const Grid& grid) : job_(job), grid_(grid) {
  for (int j = 0; j < job.dim; ++j) {
    periods_[j] = job.coordinates[j].period, roles_[j] = periods_[j] > 0 ? kCycle : kLine;
    if (periods_[j] > 0) geometry_ = {roles_, periods_};
  }
}

GeneralRoutes::Points GeneralRoutes::read_points(const Bundle& one, const Region& region) const {
  PatchPair input;
  input.read(grid_, one, region);
  const bool weighted = input.weights.count;
  Points points{Buffer<double>(region.size() * grid_.dim), Buffer<double>(region.size()),
                weighted ? Buffer<double>(region.size()) : Buffer<double>()};
  for_each_position(region, [&](Index line, Index place, const Index* positions) {
    const double value = input.values.line(0, line)[place];
    const double weight = weighted ? input.weights.line(0, line)[place] : 1;
    if (std::isinf(value)) refuse_infinity();
    if (std::isnan(value) || !(weight > 0)) return;
    write_coordinates(grid_, positions, &points.x[points.count * grid_.dim]);
    if (weighted) points.weights[points.count] = weight;
    points.y[points.count++] = value;
  });
  return points;
}

void GeneralRoutes::finish(const Bundle& one, const Patch& results, Index series, const Run& run) {
  const Asked asked(grid_, results, series);
  if (asked.count == 0) return;
  Region region = grid_.around(asked.bounds, grid_.far);
  for (int j = grid_.first_axis(); j < kGridAxes; ++j) {
    // A cycle is read only once, because the fit repeats its points itself.
    const Index size = grid_.axes[j].size;
    if (region[j].size() > size || job_.model.min_neighbors > 0) region[j] = {0, size};
  }
  const Points points = read_points(one, region);
  const Buffer<double> found(asked.count);
  if (grid_.side == kBothSides) {
    fit(points, {0, points.count}, asked.at.data(), asked.count, points.count == region.size(),
        found.data(), run);
  } else {
    // With a one-sided window, each query needs its own fit to the points before it.
    const double *const first = points.x.data(), *const end = first + points.count;
    const double reach = 1.001 * std::sqrt(grid_.far) / grid_.axes[kLastAxis].scale;
    parallel_nested(run, asked.count, [&](Index i, const Run& inner) {
      const double at = asked.at[i];
      const double* const stop =
          grid_.side == kPast ? std::upper_bound(first, end, at) : std::lower_bound(first, end, at);
      const Stretch some{std::lower_bound(first, stop, at - reach) - first, stop - first};
      fit(points, some, &at, 1, some.size() > 0 && stop[-1] == at, &found[i], inner);
    });
  }
  for (Index i = 0; i < asked.count; ++i) *asked.places[i] = found[i];
}

void GeneralRoutes::fit(const Points& points, Stretch some, const double* at, Index count,
                        bool all_have_values, double* found, const Run& run) {
  std::fill_n(found, count, kNaN);
  if (some.size() == 0) return;
  const int dim = grid_.dim;
  const double* const y = &points.y[some.begin];
  const double* const weights = points.weights.size() ? &points.weights[some.begin] : nullptr;
  const Locations locations(&points.x[some.begin * dim], some.size(), dim, Locations::kIfCommon,
                            run);
  const Space space(locations.x, locations.size, dim,
                    Space::Lengths{job_.bandwidth, grid_.kernel.uniform()}, geometry_);
  Model model = job_.model;
  model.min_neighbors = std::min(model.min_neighbors, some.size());
  const bool quantile = !std::isnan(job_.level);
  const CoefficientFit fit(locations, space, model, {}, weights, quantile ? nullptr : y, !quantile);

  // Only the queries that have a value near enough are answered.
  Buffer<double> kept;
  std::vector<Index> numbers;
  if (!all_have_values) {
    const double limit = grid_.filling / grid_.squared_radius * usual_radius(fit.rule, run);
    const Buffer<double> squared(count);
    Buffer<double> placed;
    find_reach(
        fit.rule.census(run),
        {.queries = space.place(at, count, placed), .at_least = limit, .squared = squared.data()},
        run);
    kept = Buffer<double>(count * dim);
    for (Index i = 0; i < count; ++i) {
      if (squared[i] > limit) continue;
      std::copy_n(at + i * dim, dim, &kept[std::ssize(numbers) * dim]);
      numbers.push_back(i);
    }
    at = kept.data(), count = std::ssize(numbers);
  }
  if (count == 0) return;
  const auto solve = [&](const double* places, Index asked, double* out, int order = 0) {
    const Buffer<std::int8_t> degrees(asked);
    if (!quantile) return fit.solve(places, asked, {order, out, degrees.data()}, run);
    const Question question{{false, places, asked}, model.degree, nullptr, degrees.data()};
    unsolved += fit_quantile(fit, weights, y, job_.level, question, out, run);
  };
  solve(at, count, found, grid_.order);
  Bridges(fit.rule, run).apply(solve, 1, at, count, grid_.order, found);
  for (Index i = std::ssize(numbers) - 1; i >= 0; --i)
    found[numbers[i]] = std::exchange(found[i], kNaN);
}

}  // namespace pysmooth
