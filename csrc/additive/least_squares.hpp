// Weighted least squares on all the rows at once.
//
// A window's solver holds a whole vector for each entry, which the thousands of levels of a
// category would not fit in. This one applies the same rank rule to a single system.
#pragma once

#include "additive/bases.hpp"

namespace pysmooth {

class LeastSquares {
 public:
  // The first two outlive this object, and null weights are ones. If `wanted` is not null, it
  // decides the rank: weights that tend to 0 in places must not change it from step to step.
  LeastSquares(const Bases& bases, const double* weights, const std::uint8_t* wanted,
               const Run& run);

  // Takes the fit out of `y`, and adds its coefficients to those given. A dropped column's is 0.
  void take_out(double* y, double* coefficients) const;

  const Bases& bases;
  // By column: whether the earlier ones leave enough of it to fit.
  Buffer<std::uint8_t> kept;

 private:
  const double* const weights_;
  // Cholesky's factor, with the inverses on its diagonal, and zeros for a dropped column.
  Buffer<double> lower_;
};

}  // namespace pysmooth
