#include "iterative/interpolated.hpp"

#include <cmath>

#include "sums/patches.hpp"

namespace pysmooth {
namespace {

// The spacing of the coarsest gridded sample, in bandwidths. Each further grade has twice as many
// nodes.
constexpr double kCoarsestGrid = 0.25;
constexpr int kGrades = 4;
// The relative error that is allowed in a variance or a leverage, and in the polynomials behind a
// sandwich.
constexpr double kVarianceTolerance = 1e-8, kPolynomialTolerance = 5e-9;

}  // namespace

InterpolatedLikelihood::InterpolatedLikelihood(const LikelihoodPass& pass, double squared_radius,
                                               const Run& run)
    : Interpolation(pass.width), pass_(pass), radius_(std::sqrt(squared_radius)), run_(run) {}

void InterpolatedLikelihood::solve(const Windows& nodes, double* values, Accuracy accuracy) const {
  solve_on(pass_.sample, nodes, values, accuracy);
}

bool InterpolatedLikelihood::offers(int grade) const {
  if (pass_.rows || grade >= kGrades) return false;
  while (std::ssize(grids_) <= grade && (grids_.empty() || grids_.back())) {
    // A variance sums the square of the kernel, which is narrower.
    const Index finer = std::ssize(grids_) + (pass_.extra >= LikelihoodPass::kVariance);
    grids_.push_back(
        Gridded::of(pass_.sample, kCoarsestGrid * radius_ * std::exp2(-0.5 * finer), run_));
  }
  return grade < std::ssize(grids_) && grids_[grade];
}

void InterpolatedLikelihood::approximate(int grade, const Windows& nodes, double* values,
                                         Accuracy accuracy) const {
  solve_on(grids_[grade]->sample(), nodes, values, accuracy);
}

void InterpolatedLikelihood::write(const Windows& windows, Index first, Index count,
                                   double* results) const {
  for (Index c = 0; c < width; ++c)
    write_batch(windows, first, count, results + c * kBatch, pass_.results + c, width);
}

// An error in the link is a relative one in the mean. Variances need far fewer digits.
double InterpolatedLikelihood::allowed(const double* results, Index result) const {
  if (pass_.extra == LikelihoodPass::kRoughLeverage) return result ? 1e-2 * results[result] : 1e-4;
  if (result == 0) return kTolerance;
  if (pass_.extra == LikelihoodPass::kGradient) return kTolerance / radius_;
  if (pass_.extra != LikelihoodPass::kPolynomials || result < kBeforePolynomials)
    return kVarianceTolerance * results[result];
  const Design& design = pass_.design;
  const Index term = (result - kBeforePolynomials) % design.size, constant = result - term;
  const double size = constant == kBeforePolynomials ? 1 : results[constant];
  return kPolynomialTolerance * size /
         std::pow(radius_, design.layout.monomials.degree[design.monomial[term]]);
}

void InterpolatedLikelihood::solve_on(const Sample& sample, const Windows& nodes, double* values,
                                      Accuracy accuracy) const {
  const Buffer<std::int8_t> degrees(nodes.count());
  const LikelihoodPass pass{{sample, pass_.design, pass_.rows, nullptr, degrees.data()},
                            pass_.family,
                            pass_.extra,
                            values,
                            width,
                            &sample != &pass_.sample};
  serve_windows(pass, nodes, PYSMOOTH_DISPATCH(maximise_likelihoods), run_);
  for (Index i = 0; i < nodes.count() * width; ++i) {
    if (degrees[i / width] != pass.design.full_degree || !std::isfinite(values[i])) continue;
    const Index result = i % width;
    accuracy.allowed[i] = allowed(values + i - result, result);
    // The other results may be a thousand times larger at one node than at another, where an
    // outcome is rare. So they get a wider margin than the link.
    accuracy.errors[i] = std::abs(accuracy.allowed[i]) / (result == 0 ? 32 : 16384);
  }
}

void maximise_everywhere(const LikelihoodPass& pass, const Windows& windows, const Run& run) {
  const InterpolatedLikelihood interpolation(pass, windows.squared_radius, run);
  serve_windows(pass, Remainder(pass.sample.space, windows, interpolation, run),
                PYSMOOTH_DISPATCH(maximise_likelihoods), run);
}

}  // namespace pysmooth
