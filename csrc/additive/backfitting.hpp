// Solves the equations of an additive model, by the modified backfitting of Buja, Hastie and
// Tibshirani (1989), Linear smoothers and additive models, Annals of Statistics 17.
//
// The intercept, the linear terms and each smooth term's global polynomial are fitted together by
// least squares. A smooth term adds a *curve*: the local polynomial of its partial residuals, less
// that local polynomial's own least-squares polynomial.
#pragma once

#include "additive/least_squares.hpp"
#include "sums/windows.hpp"
#include "tree/locations.hpp"

namespace pysmooth {

struct SmoothTerm {
  const Locations* locations;
  const Space* space;
  // At the locations.
  Windows windows;
  int degree;
  // On the intercept and this term's own columns.
  const LeastSquares* own;
  // By row. The curve is where to start from, and then the result.
  double *curve, *partial_residuals;
  // Those that `own` took out of the curve.
  double* coefficients;
};

// Returns whether a sweep over the terms moves the curves by less than `tolerance` times the size
// of what least squares alone leaves of `y`. Null weights are ones. It writes the coefficients of
// `joint`, and each row's fitted value.
bool backfit(const LeastSquares& joint, const std::vector<SmoothTerm>& terms, const double* weights,
             const double* y, double tolerance, double* coefficients, double* fitted,
             const Run& run);

}  // namespace pysmooth
