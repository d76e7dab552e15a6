// The compiled fit of varying coefficients, which takes its points and windows from a Smoother.
// Everything given outlives it, and several threads may ask at once.
#pragma once

#include "models/smoother.hpp"
#include "varying/question.hpp"

namespace pysmooth {

class VaryingCoefficients {
 public:
  // `values` is [row][weight, regressors, y], with none far above 1 in size. `weights` is its first
  // column, or null for ones. `centres` is as in Wanted, and `labels` as in RowTable.
  VaryingCoefficients(const Smoother& smoother, const double* values, int regressors,
                      const double* centres, const double* weights, const Index* labels);

  // See Wanted, Probes and Pass. At the rows, they are the probes, and `z` is not read.
  struct Request {
    Smoother::Where where;
    const double *z, *residuals;
    const Index* left_out;
    double *coefficients, *variances, *predictions, *leverages;
  };
  void evaluate(const Request& request, const Run& run) const;

 private:
  Buffer<double> sum_copies(const Windows& windows) const;
  void solve_from_moments(const Windows& windows, const Wanted& wanted, std::uint8_t* refused,
                          const Run& run) const;

  const Smoother& smoother_;
  const int regressors_;
  const double* const centres_;
  const RowTable rows_;
  const Design design_;
  const MomentLayout layout_;
  const Pooled pooled_;
  const Buffer<double> means_;
  const Sample weights_, products_;
};

}  // namespace pysmooth
