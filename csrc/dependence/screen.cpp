#include "dependence/screen.hpp"

#include <cmath>

namespace pysmooth {

bool may_be_serial(const double* values, Index count, Index stride) {
  // Fewer pairs of steps that rise or fall show nothing.
  constexpr Index kLeastTurns = 30;
  double unit = 0, squares = 0, products = 0, last = 0;
  for (Index i = 0; i < count; ++i) unit = greater(unit, std::abs(values[i * stride]));
  Index turns = 0, reversals = 0;
  for (Index i = 1; i < count; ++i) {
    const double step = values[i * stride] / unit - values[(i - 1) * stride] / unit;
    squares += step * step, products += step * last;
    if (step != 0 && last != 0) ++turns, reversals += (step < 0) != (last < 0);
    last = step;
  }
  // Successive steps of white noise have a correlation of -1/2, with a variance of 1/2n. They
  // reverse 2 times in 3, with a variance of 8/45 for each, and neither an outlier nor noise of
  // unequal size can sway that.
  return products / squares + 0.5 > std::sqrt(2.0 / count) && turns >= kLeastTurns &&
         reversals <= 2.0 / 3 * turns - std::sqrt(8.0 / 45 * turns);
}

}  // namespace pysmooth
