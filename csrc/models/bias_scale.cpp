#include "models/bias_scale.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/leave_out.hpp"
#include "models/responses.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

// The number of locations whose residuals are predicted from their neighbours'.
constexpr Index kProbes = 128;
// Residuals count as bias if the median error of those predictions is below this share of the
// median residual. For independent noise the ratio is about 1.4.
constexpr double kMostMiss = 0.25;
// Between these multiples of the median, a window's own typical residual gradually replaces it. A
// fit that is only a little too stiff thus keeps Cleveland's weights.
constexpr double kRampStart = 2, kRampEnd = 3;

}  // namespace

bool residuals_are_bias(const WindowRule& rule, const double* residuals, double typical,
                        const Run& run) {
  const Locations& locations = rule.locations;
  const int neighbors = 2 * rule.space.varying_axes;
  if (neighbors == 0 || locations.size <= 2 * neighbors) return false;
  const Pooled pooled(locations, nullptr, residuals, 1);
  // Rows in the tree's order, so that the choice does not depend on the order of the input.
  const Tree& tree = rule.space.tree(run);
  std::vector<Index> chosen;
  for (Index i = 0; i < tree.size; i += tree.size / kProbes + 1) chosen.push_back(tree.rows[i]);
  // A plane through the nearest locations on either side.
  const LeaveOut others(locations, rule.space, {kUniformKernel, 1}, pooled.weights, pooled.y, 1,
                        LeaveOut::kLocation, 0, typical, run);
  std::vector<double> misses(chosen.size());
  others.at_span(1.0 * neighbors / locations.size,
                 {chosen.data(), std::ssize(chosen), misses.data(), nullptr}, run);
  for (Index i = 0; i < std::ssize(chosen); ++i) {
    misses[i] = std::isnan(misses[i]) ? kInfinity : std::abs(misses[i] - pooled.y[chosen[i]]);
  }
  if (!(median(misses.data(), misses.size()) < kMostMiss * typical)) return false;
  // If tied rows scatter, that is noise, however smooth their means are.
  Index scattered = 0;
  for (Index row = 0; locations.merged() && row < locations.rows; ++row) {
    scattered += std::abs(residuals[row] - pooled.y[locations.of_row[row]]) > kMostMiss * typical;
  }
  return 2 * scattered < locations.rows;
}

Buffer<double> local_scales(const WindowRule& rule, const Windows& windows, const double* sizes,
                            double median, const Run& run) {
  // A window's typical size is the square of the mean square root. One outlier moves it little. In
  // a window of very few rows it moves enough that the outlier's neighbours, whose fit it has
  // pulled away, are not rejected instead of it.
  const Buffer<double> roots(rule.locations.rows);
  for (Index row = 0; row < roots.size(); ++row)
    roots[row] = std::sqrt(std::clamp(sizes[row] / median, 1.0, 1e300));
  const Responses responses(rule, nullptr, roots.data(), 1);
  Buffer<double> scales(rule.locations.size);
  const Buffer<std::int8_t> degrees(scales.size());
  fit_polynomials(responses.sample, Design(rule.space, 0, 1), windows,
                  {0, scales.data(), degrees.data()}, run, {.least_response = 1});
  for (Index i = 0; i < scales.size(); ++i) {
    const double ratio = scales[i] * scales[i];
    const double ramp = 1 + (ratio - kRampStart) * (kRampEnd - 1) / (kRampEnd - kRampStart);
    scales[i] = median * greater(lesser(ramp, ratio), 1.0);
  }
  return scales;
}

}  // namespace pysmooth
