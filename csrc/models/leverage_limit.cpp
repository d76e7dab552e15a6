#include "models/leverage_limit.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "finish/kept.hpp"
#include "finish/moments.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// The search for one window's size, on u = (its first radius) / radius in (0, 1]. There the excess
// log(v / limit) is fairly straight: a parabola far from the points, and a logarithm among them.
class Root {
 public:
  Root(double excess_at_infinity, double excess)
      : points_{{0, excess_at_infinity}, {0, excess_at_infinity}, {1, excess}} {}

  // The next u to try.
  double propose() {
    const auto [a, b, c] = points_;
    // The secant method, or inverse quadratic interpolation once three points have been tried.
    const double slope = (c.u - b.u) / (c.excess - b.excess);
    double u = c.u - c.excess * slope;
    if (a.u > 0)
      u += c.excess * b.excess * (slope - (b.u - a.u) / (b.excess - a.excess)) /
           (c.excess - a.excess);
    if (closing_) return low_;
    // As in Brent's method, bisect if the steps stop shrinking. That bounds their number.
    const bool useful = low_ < u && u < high_ && std::abs(u - c.u) < steps_[0] / 2;
    if (!useful) u = low_ > 0 ? std::sqrt(low_) * std::sqrt(high_) : high_ * std::min(high_, 0.5);
    steps_[0] = steps_[1], steps_[1] = std::abs(u - c.u);
    return u;
  }

  // Returns whether the search ends at this u.
  bool record(double u, double excess, double precision) {
    points_[0] = points_[1], points_[1] = points_[2], points_[2] = {u, excess};
    (excess > 0 ? high_ : low_) = u;
    if (closing_ || std::abs(excess) <= precision) return true;
    closing_ = high_ - low_ <= precision * high_;
    return closing_ && !(excess > 0);
  }

 private:
  struct Point {
    double u, excess;
  };
  Point points_[3];
  // The limit is met at `low_`, and not at `high_`.
  double low_ = 0, high_ = 1, steps_[2] = {4, 4};
  // Whether the bracket has closed on a jump. Only its end with the wider window remains to be
  // solved.
  bool closing_ = false;
};

}  // namespace

// The moments of all points, without a kernel.
struct LeverageLimit::Totals {
  Totals(const Sample& sample, const Design& design, const Run& run)
      : centre(sample.space.dim), units(sample.space.dim), moments(design.layout.count) {
    MomentOutput output{{Output::kMoments, design.layout, moments.data(), moments.size()},
                        sample.factors.data(),
                        true,
                        nullptr,
                        centre.data(),
                        units.data()};
    output.care = {.centre = design.size > 1 ? Care::kMean : Care::kNearest,
                   .for_slopes = true,
                   .always = true};
    accumulate(
        sample,
        {.kernel = kUniformKernel, .queries = {sample.space.x, 1}, .squared_radius = kEverywhere},
        output, run);
  }
  Buffer<double> centre, units, moments;
};

LeverageLimit::LeverageLimit(const WindowRule& rule, const Sample& sample, const Design& design,
                             double precision)
    : sample_(sample),
      design_(design),
      precision_(precision),
      in_force_(rule.model.min_neighbors > 0 && rule.model.limit_leverage) {
  if (!in_force_ || sample.unit_columns()) return;
  double total = 0, least = kInfinity;
  for (Index i = 0; i < sample.space.size; ++i)
    total += sample.value(i, 0), least = lesser(least, sample.value(i, 0));
  mean_weight_ = total / rule.locations.rows / sample.factors[0],
  least_weight_ = least / sample.factors[0];
}

bool LeverageLimit::may_widen(const Windows& windows) const {
  // A point's own leverage is at most 1, so v at a point is at most the mean weight over its own.
  return in_force_ && !(windows.queries.own && !windows.leave_out && least_weight_ >= mean_weight_);
}

// When windows have parts, the moments of all points depend on the query. So each query is fitted
// in a uniform window that holds every point.
Buffer<double> LeverageLimit::at_infinity_in_parts(const Windows& windows, const Run& run) const {
  const Space& space = sample_.space;
  const Index all = windows.queries.count;
  const Buffer<double> radii(all), estimates(all * sample_.columns), leverages(all);
  const Buffer<std::int8_t> degrees(all, 0);
  for (Index i = 0; i < windows.count(); ++i) {
    const Index query = windows.query(i);
    radii[query] = 0;
    for (int j = 0; j < space.dim; ++j) {
      const double at = windows.queries.at[query * space.dim + j];
      const double u = std::max(at - space.low[j], space.high[j] - at) * space.scale[j];
      radii[query] += 2 * u * u;
    }
  }
  Windows whole = windows;
  whole.kernel = kUniformKernel, whole.sizing = Windows::kEach, whole.squared_radii = radii.data();
  // On a cycle, an infinite window holds infinitely many copies. Its leverage is 0 unless it is
  // empty.
  const bool cycle = space.periods.size();
  if (!cycle || space.categories)
    fit_polynomials(sample_, design_, whole,
                    {0, estimates.data(), degrees.data(), leverages.data()}, run);
  Buffer<double> least(windows.count());
  for (Index i = 0; i < windows.count(); ++i) {
    const Index query = windows.query(i);
    least[i] = degrees[query] < 0 ? kInfinity : cycle ? 1e-17 : leverages[query] * mean_weight_;
  }
  return least;
}

// The leverage g in an infinite window, for each query in the windows' subset.
Buffer<double> LeverageLimit::at_infinity(const Windows& windows, const Run& run) const {
  if (sample_.space.has_parts()) return at_infinity_in_parts(windows, run);
  const auto totals =
      totals_.get(0, [&] { return std::make_shared<Totals>(sample_, design_, run); });
  const Index count = windows.count(), dim = sample_.space.dim;
  Buffer<double> at(count * dim), estimates(count * sample_.columns), leverages(count);
  const Buffer<std::int8_t> degrees(count);
  for (Index i = 0; i < count; ++i)
    std::copy_n(windows.queries.at + windows.query(i) * dim, dim, &at[i * dim]);
  solve_kept({totals->centre.data(), totals->units.data(), totals->moments.data(), true}, design_,
             {at.data(), count}, {0, estimates.data(), degrees.data(), leverages.data()}, run);
  for (Index i = 0; i < count; ++i) {
    const Index query = windows.query(i);
    if (windows.leave_out && windows.leave_out[query]) {
      // The Sherman-Morrison formula leaves the point out. If that point alone determines a term,
      // the window has no limit.
      const Index point = windows.own_points ? windows.own_points[query] : query;
      const double rest = 1 - leverages[i] * sample_.value(point, 0) / sample_.factors[0];
      leverages[i] = rest > 1e-9 ? leverages[i] / rest : kInfinity;
    }
    leverages[i] *= mean_weight_;
  }
  return leverages;
}

void LeverageLimit::solve(HeldWindows& windows, const Solution& solution, const Run& run,
                          FitOptions options) const {
  if (!may_widen(windows))
    return fit_polynomials(sample_, design_, windows, solution, run, options);
  const Buffer<std::uint8_t> flags(windows.queries.count, false);
  Solution first = solution;
  first.high_leverage = {1 / mean_weight_, flags.data()};
  fit_polynomials(sample_, design_, windows, first, run, options);
  // Among categories the nearest rows may all be of levels that have no weight.
  const auto starved = [&](Index query) {
    return sample_.space.categories && solution.degrees[query] < 0;
  };
  const SomeWindows suspects(windows, [&](Index query) { return flags[query] || starved(query); });
  if (suspects.count() == 0) return;

  Solution trial = solution;
  const Buffer<double> leverages(solution.leverages ? 0 : windows.queries.count);
  if (!trial.leverages) trial.leverages = leverages.data();
  if (!solution.leverages) fit_polynomials(sample_, design_, suspects, trial, run, options);
  const Buffer<double> least = at_infinity(suspects, run);
  struct Search {
    Row query;
    double first_radius, limit, u;
    Root root;
  };
  const auto excess = [&](Index query, double limit) {
    return std::log((starved(query) ? 1e300 : trial.leverages[query] * mean_weight_) / limit);
  };
  std::vector<Search> searches;
  for (Index i = 0; i < suspects.count(); ++i) {
    const Row query = suspects.query(i);
    const double limit = 1 + 2 * least[i], over = excess(query, limit);
    if (over > precision_ && windows.squared_radius_of(query) > 0)
      searches.push_back({query, windows.squared_radius_of(query), limit, 1,
                          Root(std::log(least[i] / limit), over)});
  }

  // All the searches step together, so that each round is one pass of the routes.
  for (std::vector<Row> rows; !searches.empty(); rows.clear()) {
    for (Search& search : searches) {
      search.u = search.root.propose();
      windows.set_radius(search.query,
                         std::min(search.first_radius / search.u / search.u, kEverywhere));
      rows.push_back(search.query);
    }
    Windows some = windows;
    some.sizing = Windows::kEach, some.subset = {rows.data(), std::ssize(rows)};
    fit_polynomials(sample_, design_, some, trial, run, options);
    Index left = 0;
    for (Search& search : searches) {
      const double over = excess(search.query, search.limit);
      const bool hopeless = over > 0 && windows.squared_radii[search.query] == kEverywhere;
      if (!search.root.record(search.u, over, precision_) && !hopeless) searches[left++] = search;
    }
    searches.erase(searches.begin() + left, searches.end());
  }
}

void LeverageLimit::widen(HeldWindows& windows, const Run& run) const {
  if (!may_widen(windows)) return;
  const Buffer<double> estimates(windows.queries.count * (sample_.columns - 1));
  const Buffer<std::int8_t> degrees(windows.queries.count);
  solve(windows, {0, estimates.data(), degrees.data()}, run);
}

}  // namespace pysmooth
