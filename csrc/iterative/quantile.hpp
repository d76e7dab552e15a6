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
  // How far the residuals' quantile moves for each unit of that share, downwards and upwards.
  double sparsities[2];
  // How many rows of equal weight the window is worth.
  double rows;
};

struct QuantilePass : Pass {
  const double* levels;
  Index count;
  // Both are [query][level], and the second may be null.
  double* results;
  QuantileError* errors;
  // Sparsities are taken over so many standard errors.
  double critical;
  // Whether a sandwich may fall below the variance that the level alone gives.
  bool informative_weights;
};

PYSMOOTH_PER_ISA(void minimise_check_losses(const Pass& pass, const Parts& parts, const Tree& order,
                                            Index begin, Index end);)

}  // namespace pysmooth
