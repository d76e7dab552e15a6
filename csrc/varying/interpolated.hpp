// Varying coefficients between the nodes of an interpolant.
#pragma once

#include "sums/interpolant.hpp"
#include "varying/question.hpp"

namespace pysmooth {

// The results are the coefficients of the centred regressors and then, if leverages or equivalent
// kernels are wanted, their rows of the inverse of the normal equations. Both are analytic in the
// query wherever the finisher certifies them.
class InterpolatedCoefficients final : public Interpolation {
 public:
  // `output` asks for coefficients, and has no `copies`. All three outlive this object.
  InterpolatedCoefficients(const Sample& products, const VaryingOutput& output, const Run& run);

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override;
  void write(const Windows& windows, Index first, Index count, double* results) const override;

 private:
  // A query's results lie kBatch apart.
  void write_probes(Index query, const double* results) const;

  const Sample& products_;
  const VaryingOutput& output_;
  const Run& run_;
  // The regressors, and the terms of the normal equations.
  const int regressors_, size_;
};

}  // namespace pysmooth
