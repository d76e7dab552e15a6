#include "models/robust.hpp"

#include <algorithm>
#include <cmath>

#include "models/bias_scale.hpp"
#include "models/weighted_median.hpp"
#include "sums/some_windows.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

// A residual below this share of its response is rounding noise.
constexpr double kNoise = 256 * kEpsilon;

}  // namespace

RobustPasses::RobustPasses(const WindowRule& rule, const Windows& windows, const Sample& before,
                           const double* weights, const double* y, int stride, int iterations,
                           const Run& run)
    : rule_(rule),
      before_(before),
      given_weights_(weights),
      rows_(rule.locations.rows),
      design_(rule.space, rule.model.degree, 1),
      y_(rows_) {
  for (Index row = 0; row < rows_; ++row) y_[row] = y[row * stride];
  const Index* const of_row = rule.locations.of_row.data();
  const auto location = [&](Index row) { return of_row ? of_row[row] : row; };
  for (bool biased = false;;) {
    refit(windows, run);
    Buffer<double> sizes(rows_);
    for (Index row = 0; row < rows_; ++row) sizes[row] = std::abs(y_[row] - fitted_[location(row)]);
    const double median = weighted_median(sizes.data(), weights, rows_);
    ran_dry = fits_exactly(sizes.data(), median);
    if (ran_dry || passes() == iterations) return;
    if (passes() == 0) {
      const Buffer<double> residuals(rows_);
      for (Index row = 0; row < rows_; ++row) residuals[row] = y_[row] - fitted_[location(row)];
      biased = all_finite(residuals.data(), rows_) &&
               residuals_are_bias(rule, residuals.data(), median, run);
    }
    const Buffer<double> scales =
        biased ? local_scales(rule, windows, sizes.data(), median, run) : Buffer<double>();
    for (Index row = 0; row < rows_; ++row) {
      const double limit = 6 * (biased ? scales[location(row)] : median);
      const double ratio = lesser(sizes[row], limit) / limit, root = 1 - ratio * ratio;
      sizes[row] = root * root * (weights ? weights[row] : 1);
    }
    weights_.push_back(std::move(sizes));
  }
}

// Whether rows with at least half of the weight have residuals that are only rounding noise.
bool RobustPasses::fits_exactly(const double* sizes, double median) const {
  double largest = 0, exact = 0, total = 0;
  for (Index row = 0; row < rows_; ++row) largest = greater(largest, std::abs(y_[row]));
  if (median > kNoise * largest) return false;
  for (Index row = 0; row < rows_; ++row) {
    const double weight = given_weights_ ? given_weights_[row] : 1;
    total += weight, exact += weight * (sizes[row] <= kNoise * std::abs(y_[row]));
  }
  return exact >= total / 2;
}

void RobustPasses::refit(const Windows& windows, const Run& run) {
  const Index size = rule_.locations.size;
  last_.reset();
  last_ = std::make_unique<Responses>(rule_, weights(passes()), y_.data(), 1);
  Buffer<double> fitted(size);
  Buffer<std::int8_t> degrees(size);
  solve_last(windows, {0, fitted.data(), degrees.data()}, run);
  Index empty = 0;
  for (Index i = 0; passes() > 0 && i < size; ++i) {
    if (degrees[i] < 0) fitted[i] = fitted_[i], degrees[i] = degrees_[i], ++empty;
  }
  most_empty = std::max(most_empty, empty);
  fitted_.swap(fitted), degrees_.swap(degrees);
}

void RobustPasses::solve_last(const Windows& windows, const Solution& solution,
                              const Run& run) const {
  fit_polynomials(last_->sample, design_, windows, solution, run, {.before_passes = &before_});
}

void RobustPasses::solve(const Windows& windows, const Solution& solution, const Run& run) const {
  if (windows.queries.own && solution.order == 0) {
    std::copy_n(fitted_.data(), fitted_.size(), solution.coefficients);
    std::copy_n(degrees_.data(), degrees_.size(), solution.degrees);
    return;
  }
  solve_last(windows, solution, run);
  for (int pass = passes() - 1; pass >= 0; --pass) {
    const SomeWindows empty(windows, [&](Index query) { return solution.degrees[query] < 0; });
    if (empty.count() == 0) return;
    const Responses earlier(rule_, weights(pass), y_.data(), 1);
    fit_polynomials(earlier.sample, design_, empty, solution, run, {.before_passes = &before_});
  }
}

}  // namespace pysmooth
