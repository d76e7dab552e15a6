#include "models/smoother.hpp"

#include <algorithm>
#include <cmath>

#include "finish/copies.hpp"
#include "grid/rows.hpp"

namespace pysmooth {

Smoother::Smoother(const Locations& locations, const Space& space, Model model, WindowSize size,
                   const double* weights, const double* y, int responses, int iterations,
                   const Run& run)
    : WindowSizer(locations, space, model, std::move(size), weights, y, responses) {
  for (int c = 0; iterations > 0 && c < responses; ++c) {
    passes_.push_back(std::make_unique<RobustPasses>(rule, windows({true, nullptr, 0}, run),
                                                     responses_.sample, weights, y + c, responses,
                                                     iterations, run));
  }
}

// Without robustness passes, the solve itself shows which windows to widen, so they are not widened
// here. That saves one solve.
HeldWindows Smoother::first_windows(Where where, const Run& run) const {
  if (!passes_.empty()) return windows(where, run);
  return where.at_rows ? rule.own_windows(run) : rule.windows(where.at, where.count, run);
}

void Smoother::solve(HeldWindows& windows, const Solution& solution, const Run& run) const {
  const Pooled& pooled = responses_.pooled;
  if (Leftovers left; passes_.empty() && rule.model.min_neighbors == 0 &&
                      fit_rows_on_grid(rule.space, pooled.weights, pooled.y, pooled.responses,
                                       design_, windows, solution, run, left)) {
    if (left.count) fit_polynomials(responses_.sample, design_, left.of(windows), solution, run);
    return;
  }
  if (passes_.empty()) return limit_.solve(windows, solution, run);
  if (passes_.size() == 1) return passes_[0]->solve(windows, solution, run);
  const Index count = windows.queries.count,
              width = design_.layout.monomials.of_degree(solution.order);
  const Buffer<double> coefficients(count * width);
  const Buffer<std::int8_t> degrees(count);
  for (Index c = 0; c < std::ssize(passes_); ++c) {
    passes_[c]->solve(windows, {solution.order, coefficients.data(), degrees.data()}, run);
    for (Index i = 0; i < count; ++i) {
      std::copy_n(&coefficients[i * width], width,
                  solution.coefficients + (i * passes_.size() + c) * width);
      solution.degrees[i] = c ? std::min(solution.degrees[i], degrees[i]) : degrees[i];
    }
  }
}

// From one polynomial's coefficients to its gradient or Hessian along the columns of x.
void Smoother::differentiate(int order, const double* coefficients, double* derivatives,
                             double* scratch) const {
  const int dim = rule.space.dim, rows = order == 1 ? 1 : dim;
  const Monomials& monomials = design_.layout.monomials;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < dim; ++j) {
      derivatives[i * dim + j] =
          order == 1 ? coefficients[j]
                     : coefficients[monomials.times_variable(1 + i, j) - monomials.up_to(1)] *
                           (1 + (i == j));
    }
  }
  const double* whitening = rule.space.whitening.data();
  if (!whitening) return;
  // By the chain rule. A dropped term adds nothing to the others, and stays NaN itself.
  for (int i = 0; i < rows * dim; ++i) {
    scratch[i] = 0;
    for (int k = 0; k < dim; ++k) {
      const double value = derivatives[i / dim * dim + k];
      if (!std::isnan(value)) scratch[i] += value * whitening[k * dim + i % dim];
    }
  }
  for (int i = 0; i < rows * dim; ++i) {
    if (std::isnan(derivatives[i])) continue;
    derivatives[i] = order == 1 ? scratch[i] : 0;
    for (int k = 0; order == 2 && k < dim; ++k) {
      derivatives[i] += whitening[k * dim + i / dim] * scratch[k * dim + i % dim];
    }
  }
}

void Smoother::evaluate(Where where, int order, double* derivatives, std::int8_t* degrees,
                        const Run& run) const {
  HeldWindows windows = first_windows(where, run);
  const Index responses = responses_.pooled.responses, dim = rule.space.dim;
  const Index width = order == 0 ? 1 : order == 1 ? dim : dim * dim;
  if (order == 0 || (order == 1 && rule.space.whitening.size() == 0)) {
    solve(windows, {order, derivatives, degrees}, run);
  } else {
    const Index terms = design_.layout.monomials.of_degree(order),
                count = windows.queries.count * responses;
    const Buffer<double> coefficients(count * terms), scratch(width);
    solve(windows, {order, coefficients.data(), degrees}, run);
    for (Index i = 0; i < count; ++i) {
      differentiate(order, &coefficients[i * terms], derivatives + i * width, scratch.data());
    }
  }
  if (!where.at_rows) return;
  rule.locations.spread(derivatives, responses * width);
  rule.locations.spread(degrees, 1);
}

void Smoother::leverages(Where where, const RobustPasses* passes, double* leverages,
                         const Run& run) const {
  HeldWindows windows = first_windows(where, run);
  const Buffer<double> estimates(windows.queries.count * responses_.pooled.responses);
  const Buffer<std::int8_t> degrees(windows.queries.count);
  Solution solution{0, estimates.data(), degrees.data(), leverages};
  // On a cycle, a row's copies also add to its leverage.
  const Index cyclic = rule.space.periods.size() ? windows.queries.count : 0;
  const Buffer<double> polynomials(cyclic * design_.layout.other_count),
      centres(cyclic * rule.space.dim), factors(cyclic);
  const Buffer<std::uint8_t> tied(cyclic);
  if (cyclic)
    solution.equivalent = {polynomials.data(), centres.data(), factors.data(), tied.data()};
  if (passes) {
    passes->solve_last(windows, solution, run);
  } else {
    limit_.solve(windows, solution, run);
  }
  if (cyclic) add_copies(rule.space, windows, solution.equivalent, design_.degree, leverages);
  if (where.at_rows) rule.locations.spread(leverages, 1);
}

}  // namespace pysmooth
