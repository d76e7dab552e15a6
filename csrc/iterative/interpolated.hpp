// A local likelihood between the nodes of an interpolant. Not for *_simd.cpp files.
#pragma once

#include <memory>
#include <vector>

#include "iterative/likelihood.hpp"
#include "sums/interpolant.hpp"
#include "sums/series/gridded.hpp"

namespace pysmooth {

// The link is analytic in the query wherever the degree was not lowered.
class InterpolatedLikelihood final : public Interpolation {
 public:
  // `pass` and `run` outlive this object.
  InterpolatedLikelihood(const LikelihoodPass& pass, double squared_radius, const Run& run);

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override;
  bool offers(int grade) const override;
  void approximate(int grade, const Windows& nodes, double* values,
                   Accuracy accuracy) const override;
  void write(const Windows& windows, Index first, Index count, double* results) const override;
  // A variance sums the square of the kernel, times that of a polynomial.
  double sharpness() const override { return pass_.extra >= LikelihoodPass::kVariance ? 1.6 : 1; }

 private:
  void solve_on(const Sample& sample, const Windows& nodes, double* values,
                Accuracy accuracy) const;
  double allowed(const double* results, Index result) const;

  const LikelihoodPass& pass_;
  const double radius_;
  // One for each grade, made on first use. The last is null if gridding would save too little.
  mutable std::vector<std::unique_ptr<Gridded>> grids_;
  const Run& run_;
};

// Answers the windows of a pass that leaves no rows out, by interpolation wherever that serves.
void maximise_everywhere(const LikelihoodPass& pass, const Windows& windows, const Run& run);

}  // namespace pysmooth
