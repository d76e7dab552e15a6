#include "tuning/unequal_noise.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace pysmooth {
namespace {

// The noise is measured at no more than about this many points, spread over the line's length.
constexpr double kMostMeasured = 1000;
// With fewer points than this, the noise's size cannot be told from the curve's bends.
constexpr Index kFewestMeasured = 20;
// The variance assumed for the log of a deviation. That of a normal variable's is 1.2, and
// neighbouring deviations share points.
constexpr double kLogVariance = 2;
// Noise is unequal if its variance is somewhere this many times its mean.
constexpr double kClearRatio = 2;

// The distance of the i-th point from the line through its neighbours, scaled to the size of the
// noise at a weight of 1 (Gasser, Sroka and Jennen-Steinmetz 1986).
double deviation(const LinePoints& points, Index i) {
  const double right = (points.x[i] - points.x[i - 1]) / (points.x[i + 1] - points.x[i - 1]);
  const double factors[3] = {right - 1, 1, -right};
  double sum = 0, variance = 0;
  for (Index j = i - 1; j <= i + 1; ++j) {
    const double factor = factors[j - i + 1];
    sum += factor * points.y[j * points.stride];
    variance += factor * factor / (points.weights ? points.weights[j] : 1);
  }
  return std::abs(sum) / std::sqrt(variance);
}

}  // namespace

Buffer<double> weights_for_unequal_noise(const LinePoints& points) {
  const Index count = points.count;
  const double step = (points.x[count - 1] - points.x[0]) / kMostMeasured;
  std::vector<double> places, logs;
  for (Index i = 1, last = 0; i + 1 < count; ++i) {
    if (points.x[i] - points.x[last] < step && i - last < count / kMostMeasured) continue;
    places.push_back(points.x[i]), logs.push_back(deviation(points, i)), last = i;
  }
  if (std::ssize(places) < kFewestMeasured) return {};
  std::vector<double> ordered = logs;
  std::ranges::nth_element(ordered, ordered.begin() + ordered.size() / 2);
  const double typical = ordered[ordered.size() / 2];
  if (!(typical > 0)) return {};
  // The floor keeps a quiet stretch from getting nearly all the weight.
  for (double& value : logs) value = std::log(std::max(value / typical, 0.25));
  const Pilot sizes({places.data(), nullptr, logs.data(), std::ssize(places)}, kLogVariance, true);

  Buffer<double> weights(count);
  sizes.evaluate(points.x + 1, count - 2, &weights[1]);
  weights[0] = weights[1], weights[count - 1] = weights[count - 2];
  double mean = 0, most = 0;
  for (Index i = 0; i < count; ++i) {
    const double variance = weights[i] = std::exp(2 * weights[i]);
    mean += variance / count, most = std::max(most, variance);
  }
  if (!(kClearRatio * mean < most && most < kInfinity)) return {};
  for (Index i = 0; i < count; ++i)
    weights[i] = (points.weights ? points.weights[i] : 1) * mean / weights[i];
  return weights;
}

}  // namespace pysmooth
