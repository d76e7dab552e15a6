#include "dependence/screen.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {

bool may_be_serial(const double* values, Index count, Index stride) {
  // With fewer pairs of successive non-zero steps than this, the series is too short to test.
  constexpr Index kLeastTurns = 30;
  double unit = 0, squares = 0, products = 0, last = 0;
  for (Index i = 0; i < count; ++i) unit = greater(unit, std::abs(values[i * stride]));
  const auto difference = [&](Index i, Index lag) {
    return values[i * stride] / unit - values[(i - lag) * stride] / unit;
  };
  const auto mean_square = [&](Index lag) {
    double sum = 0;
    for (Index i = lag; i < count; ++i) sum += difference(i, lag) * difference(i, lag);
    return sum / (count - lag);
  };
  // With a short cycle, values one period apart are more alike than those at some shorter lag.
  const auto has_short_cycle = [&] {
    const Index some = std::min<Index>(count, 256);
    double most = 0;
    for (Index lag = 1; lag <= 12; ++lag) {
      double sum = 0;
      for (Index i = lag; i < some; ++i) {
        const double step = (values[i * stride] - values[(i - lag) * stride]) * (1 / unit);
        sum += step * step;
      }
      if (sum / (some - lag) < most * std::exp(-7 / std::sqrt(some))) return true;
      most = greater(most, sum / (some - lag));
    }
    return false;
  };
  if (count >= kLeastTurns && has_short_cycle()) return true;
  Index turns = 0, reversals = 0;
  for (Index i = 1; i < count; ++i) {
    const double step = difference(i, 1);
    squares += step * step, products += step * last;
    if (step != 0 && last != 0) ++turns, reversals += (step < 0) != (last < 0);
    last = step;
  }
  // For white noise, successive differences have a correlation of -1/2, with a variance of 1/(2n).
  // The turning point test adds a check that outliers and unequal noise cannot sway: the
  // differences change sign 2 times in 3, with a variance of 8/45 for each pair.
  if (!(products / squares + 0.5 > std::sqrt(2.0 / count) && turns >= kLeastTurns &&
        reversals <= 2.0 / 3 * turns - std::sqrt(8.0 / 45 * turns)))
    return false;
  // For white noise, the mean squared difference is the same at lags 2 to 4 as at lag 1, and their
  // ratio has a variance of 4/(3n). This statistic is about as powerful as the full test, which
  // needs 4 standard deviations. A signal can only raise it.
  const double far = mean_square(2) + mean_square(3) + mean_square(4);
  return far / 3 / mean_square(1) - 1 > 3.5 * std::sqrt(4.0 / 3 / count);
}

}  // namespace pysmooth
