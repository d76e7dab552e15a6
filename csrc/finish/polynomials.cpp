#include "finish/polynomials.hpp"

#include <algorithm>
#include <cmath>

#include "finish/moments.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// Writes the usual results in advance. The finisher writes only the exceptions, which saves it
// scattered stores.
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

// Interpolates the coefficients, followed by the leverage if that is needed.
class InterpolatedFit final : public Interpolation {
 public:
  InterpolatedFit(const Sample& sample, const PolynomialOutput& output, bool leave_out,
                  const Run& run)
      : Interpolation(output.width + (leave_out || output.solution.leverages ||
                                      output.solution.high_leverage.flags)),
        sample_(sample),
        output_(output),
        run_(run) {}

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override {
    const Index count = nodes.count(), terms = output_.width;
    const Buffer<double> coefficients(count * terms), errors(count * terms, kInfinity),
        allowed(count * terms, 0), leverages(count);
    const Buffer<std::int8_t> degrees(count);
    PolynomialOutput output(
        output_.design, output_.scale, output_.factors,
        {output_.solution.order, coefficients.data(), degrees.data(), leverages.data()});
    output.least_response = output_.least_response;
    output.accuracy = {errors.data(), allowed.data()};
    accumulate(sample_, nodes, output, run_);
    for (Index i = 0; i < count; ++i) {
      std::copy_n(&coefficients[i * terms], terms, values + i * width);
      std::copy_n(&errors[i * terms], terms, accuracy.errors + i * width);
      std::copy_n(&allowed[i * terms], terms, accuracy.allowed + i * width);
      if (width == terms) continue;
      // Moments that are accurate enough for the fit are also accurate enough for its leverage.
      const Index last = i * width + terms;
      values[last] = leverages[i];
      accuracy.errors[last] = 0, accuracy.allowed[last] = kTolerance * leverages[i];
    }
  }

  void write(const Windows& windows, Index first, Index count, double* results) const override {
    const Index terms = output_.width;
    double* const leverages = results + terms * kBatch;
    if (windows.leave_out) take_out(windows, first, count, results, leverages);
    for (Index c = 0; c < terms; ++c)
      write_batch(windows, first, count, results + c * kBatch, output_.values + c, terms);
    const Solution& solution = output_.solution;
    if (solution.leverages) write_batch(windows, first, count, leverages, solution.leverages, 1);
    const auto [limit, flags] = solution.high_leverage;
    for (Index i = 0; flags && i < count; ++i) {
      if (leverages[i] > limit && !std::isnan(results[i])) flags[windows.query(first + i)] = true;
    }
  }

 private:
  // Leaves each query's own point out of its fit, by the Sherman-Morrison formula. Where the point
  // weighs so much that the subtraction would lose digits, the result is NaN.
  void take_out(const Windows& windows, Index first, Index count, double* fits,
                double* leverages) const {
    double own[kBatch], gains[kBatch], growths[kBatch];
    Row points[kBatch] = {};
    const bool in_order = !windows.subset.rows && !windows.own_points;
    for (Index i = 0; !in_order && i < count; ++i) {
      const Index query = windows.query(first + i);
      points[i] = windows.own_points ? windows.own_points[query] : query;
    }
    const auto read = [&](int column) {
      in_order ? sample_.copy(first, count, column, own)
               : sample_.gather(points, count, column, own);
    };
    const double undo = 1 / sample_.factors[0], least = output_.least_response;
    for (Index i = 0; i < count; ++i) gains[i] = windows.leave_out[windows.query(first + i)] * undo;
    read(0);
    for (Index i = 0; i < count; ++i) {
      const double share = gains[i] * leverages[i] * own[i];
      growths[i] = 1 / (1 - share) + (share < 0.125 ? 0 : kNaN);
      gains[i] *= leverages[i] *= growths[i];
    }
    for (Index c = 0; c < output_.width; ++c) {
      read(1 + c);
      const double undo_response = 1 / sample_.factors[1 + c];
      double* const column = fits + c * kBatch;
      for (Index i = 0; i < count; ++i) {
        const double part = gains[i] * own[i] * undo_response, rest = column[i] * growths[i] - part;
        column[i] = rest + (2 * std::abs(part) <= least + std::abs(rest) ? 0 : kNaN);
      }
      for (Index i = 0; c > 0 && i < count; ++i) fits[i] += 0 * column[i];
    }
  }

  const Sample& sample_;
  const PolynomialOutput& output_;
  const Run& run_;
};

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
  // A line is well conditioned about nearly any point of its window, so the careful route can skip
  // its second pass, about the mean.
  if (design.degree == 1) care.off_centre = 0.99;
}

void fit_polynomials(const Sample& sample, const Design& design, const Windows& windows,
                     const Solution& solution, const Run& run, FitOptions options) {
  PolynomialOutput output(design, sample.space.scale.data(), sample.factors.data(), solution);
  output.least_response = options.least_response;
  if (solution.order == 0) output.at = windows.queries.at;
  write_defaults(design, windows, solution);
  // On the sphere, one of the derivatives is NaN, so they cannot be interpolated.
  if (solution.equivalent.polynomials ||
      (solution.order > 0 && (windows.leave_out || sample.space.sphere > 0))) {
    accumulate(sample, windows, output, run);
  } else {
    accumulate(sample, windows, output, InterpolatedFit(sample, output, windows.leave_out, run),
               run);
  }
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
