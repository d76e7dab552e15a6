// The passes over all rows or queries that intervals need. Their callers in Python make
// the statistical decisions.
#pragma once

#include "runtime/memory.hpp"

namespace pysmooth {

// Independent units of noise, with residuals r as [unit][response]. A unit of weight w has the
// leverage L = w * leverages[unit]. Null weights are ones.
struct Units {
  Index count, responses;
  const double *residuals, *leverages, *weights;
};

// With s = w r / sqrt(1 - L), writes s^2 to `unbiased` and s^2 / (1 - L) to `held_out`, and the
// totals of s^2 and s^3 to `powers`, [2][response]. A unit is `unknown` if its first residual is
// NaN or 1 - L is at most `least_freedom`, and its s is then 0.
void square_residuals(const Units& units, double least_freedom, double* held_out, double* unbiased,
                      std::uint8_t* unknown, double* powers);

// Writes a quartic in the inverse of each value. Its five coefficients start at the highest power.
void quartic_of_inverse(const double* coefficients, const double* values, Index count, double* out);

struct Intervals {
  Index count, responses;
  // [query][response]. The errors and half-widths are multiples of each response's `unit`.
  const double *centres, *errors, *widths;
  // By query.
  const double* leverages;
  const std::uint8_t* unsupported;
  // By response. `typical` is the usual size of its values, in that unit.
  const double *unit, *typical;
  // Each query's errors and half-widths are multiplied by its factor. Null factors are ones.
  const double* factors;
};

// Writes the centres, standard errors, lower limits and upper limits, [4][query][response]. The
// last three are NaN where a query is unsupported, its width is infinite, or its error is that of
// residuals below `rounding` times the size of the responses.
void write_limits(const Intervals& intervals, double rounding, double* fields);

}  // namespace pysmooth
