#include "models/limits.hpp"

#include <algorithm>
#include <cmath>

namespace pysmooth {

void square_residuals(const Units& units, double least_freedom, double* held_out, double* unbiased,
                      std::uint8_t* unknown, double* powers) {
  constexpr Index kBatch = 256;
  const auto [count, responses, residuals, leverages, weights] = units;
  std::fill_n(powers, 2 * responses, 0.0);
  for (Index first = 0; first < count; first += kBatch) {
    const Index size = std::min(kBatch, count - first);
    double factors[kBatch];
    for (Index i = 0, unit = first; i < size; ++i, ++unit) {
      factors[i] = 1 - leverages[unit] * (weights ? weights[unit] : 1);
      unknown[unit] = !(factors[i] > least_freedom) || std::isnan(residuals[unit * responses]);
    }
    // The roots have a loop of their own, which the compiler vectorises.
    for (Index i = 0; i < size; ++i) factors[i] = 1 / std::sqrt(factors[i]);
    for (Index c = 0; c < responses; ++c) {
      double squares = 0, cubes = 0;
      for (Index i = 0, unit = first; i < size; ++i, ++unit) {
        const Index entry = unit * responses + c;
        if (unknown[unit]) {
          unbiased[entry] = held_out[entry] = 0;
          continue;
        }
        const double s = residuals[entry] * factors[i] * (weights ? weights[unit] : 1);
        unbiased[entry] = s * s, held_out[entry] = (s * factors[i]) * (s * factors[i]);
        squares += s * s, cubes += s * s * s;
      }
      powers[c] += squares, powers[responses + c] += cubes;
    }
  }
}

void quartic_of_inverse(const double* coefficients, const double* values, Index count,
                        double* __restrict out) {
  for (Index i = 0; i < count; ++i) {
    const double inverse = 1 / values[i];
    double sum = coefficients[0];
    for (int k = 1; k < 5; ++k) sum = sum * inverse + coefficients[k];
    out[i] = sum;
  }
}

void write_limits(const Intervals& intervals, double rounding, double* fields) {
  // A leverage counts only up to this, so that a far query does not pass for one without noise.
  constexpr double kMostLeverage = 1e4;
  const Intervals in = intervals;
  const Index size = in.count * in.responses;
  for (Index c = 0; c < in.responses; ++c) {
    const double unit = in.unit[c], typical = in.typical[c];
    for (Index query = 0, entry = c; query < in.count; ++query, entry += in.responses) {
      const double centre = in.centres[entry], error = in.errors[entry], width = in.widths[entry];
      const double noise = rounding * (std::abs(centre / unit) + typical);
      const bool sound =
          error * error > noise * noise * lesser(in.leverages[query], kMostLeverage) &&
          width < kInfinity && !in.unsupported[query];
      const double factor = sound ? unit * (in.factors ? in.factors[query] : 1) : kNaN;
      fields[entry] = centre;
      fields[size + entry] = error * factor;
      fields[2 * size + entry] = centre - width * factor;
      fields[3 * size + entry] = centre + width * factor;
    }
  }
}

}  // namespace pysmooth
