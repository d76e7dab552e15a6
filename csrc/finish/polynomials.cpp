#include "finish/polynomials.hpp"

#include <algorithm>

#include "finish/moments.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// The finisher writes only the exceptions to these, which saves it scattered stores.
void write_defaults(const Design& design, const Windows& windows, const Solution& solution) {
  const Index count = windows.count(), dim = design.layout.dim;
  if (!windows.subset.rows) std::fill_n(solution.degrees, count, design.full_degree);
  for (Index i = 0; windows.subset.rows && i < count; ++i) {
    solution.degrees[windows.query(i)] = design.full_degree;
  }
  const Equivalent& equivalent = solution.equivalent;
  for (Index i = 0; equivalent.polynomials && i < count; ++i) {
    const Index query = windows.query(i);
    for (Index j = query * dim; j < (query + 1) * dim; ++j) {
      equivalent.centres[j] = windows.queries.at[j];
    }
    equivalent.log2_factors[query] = 0, equivalent.tied[query] = false;
  }
}

}  // namespace

PolynomialOutput::PolynomialOutput(const Design& design, const double* scale, const double* factors,
                                   const Solution& solution)
    : Output{kPolynomials, design.layout, solution.coefficients,
             (design.layout.columns - 1) * design.layout.monomials.of_degree(solution.order)},
      design(design),
      scale(scale),
      factors(factors),
      solution(solution) {
  care.for_slopes = design.size > 1;
  care.centre = care.for_slopes ? Care::kMean : Care::kNearest;
  // A line is well conditioned about nearly any point of its window, so it saves the second pass.
  if (design.degree == 1) care.off_centre = 0.99;
}

void fit_polynomials(const Sample& sample, const Design& design, const Windows& windows,
                     const Solution& solution, const Run& run, FitOptions options) {
  PolynomialOutput output(design, sample.space.scale.data(), sample.factors.data(), solution);
  output.least_response = options.least_response;
  write_defaults(design, windows, solution);
  accumulate(sample, windows, output, run);
  if (windows.sizing != Windows::kSpan) return;

  const SomeWindows empty(windows, [&](Index query) { return solution.degrees[query] < 0; });
  if (empty.count() == 0) return;
  Buffer<double> totals;
  const Sample* const before = options.before_passes;
  if (before) {
    totals = Buffer<double>(windows.queries.count * before->columns);
    sum_moments(*before, empty, 0, totals.data(), nullptr, run);
  }
  SomeWindows tied(empty,
                   [&](Index query) { return !before || totals[query * before->columns] == 0; });
  tied.kernel = kUniformKernel;
  write_defaults(design, tied, solution);
  accumulate(sample, tied, output, run);
  for (Index i = 0; solution.equivalent.tied && i < tied.count(); ++i) {
    solution.equivalent.tied[tied.query(i)] = true;
  }
}

}  // namespace pysmooth
