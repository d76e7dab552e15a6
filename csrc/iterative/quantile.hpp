// A pass that minimises each window's check loss. Its rows are [weight, y], with y scaled to about
// 1e120.
#pragma once

#include "collect/pass.hpp"

namespace pysmooth {

// What a quantile's interval is made from.
struct QuantileError {
  // The standard error of the weighted share of the rows that lie under the true curve, with its
  // degrees of freedom. It allows for clusters where rows have labels.
  double share, freedom;
  // The sparsity function: the slope of the residuals' quantile in that share, below and above.
  double sparsities[2];
  // Kish's effective number of rows in the window.
  double rows;
};

struct QuantilePass : Pass {
  const double* levels;
  Index count;
  // Both are [query][level], and the second may be null.
  double* results;
  QuantileError* errors;
  // Sparsities are estimated over a step of this many standard errors.
  double critical;
  // Whether the sandwich variance may be less than that of independent rows.
  bool informative_weights;
};

PYSMOOTH_PER_ISA(void minimise_check_losses(const Pass& pass, const Parts& parts, const Tree& order,
                                            Index begin, Index end);)

}  // namespace pysmooth
