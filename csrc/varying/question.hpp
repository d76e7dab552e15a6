// The inputs and outputs of a fit of varying coefficients, for both ways of solving it.
//
// The normal equations have a term for each regressor times each term of the local polynomial:
// term t * regressors + k is regressor k times local term t. A finisher solves them from moments.
// What it cannot certify is solved from the window's rows.
#pragma once

#include "collect/clusters.hpp"

namespace pysmooth {

// Values of the regressors at which to predict. A query may have several, as a location has rows.
struct Probes {
  PYSMOOTH_INLINE Index count(Index query) const {
    return !z ? 0 : starts ? starts[query + 1] - starts[query] : 1;
  }
  PYSMOOTH_INLINE Index number(Index query, Index i) const {
    return starts ? members[starts[query] + i] : query;
  }

  // [probe][stride], less the centres; null if there are none.
  const double* z = nullptr;
  Index stride = 0;
  // As in RowTable. If these are null, each query has one.
  const Row *starts = nullptr, *members = nullptr;
  // Whether to give NaN where a prediction would rest on a coefficient that is not determined.
  bool strict = false;
  // By probe. The leverage is that of a row of weight 1, and may be null.
  double *predictions = nullptr, *leverages = nullptr;
};

// Variances of the rows' independent noise, of which there may be several versions. Each gives
// every coefficient a variance, [query][regressor][version].
struct Noises {
  // [row][version]. If it is null, a row's variance is the inverse of its weight. Otherwise the
  // rows must have labels.
  const double* variances = nullptr;
  int versions = 1;
};

struct Wanted {
  int regressors;
  // What was subtracted from each regressor and then from y. It is null without an intercept, which
  // is otherwise regressor 0.
  const double* centres;
  // Both are [query][regressor], and one of the two is null. With `residuals`, one for each row,
  // the variances are cluster-robust sandwich estimates. Otherwise they are those under `noises`.
  double *coefficients, *variances;
  const double* residuals;
  Probes probes;
  // The degrees of freedom of each sandwich, shaped like `variances`. It is null without
  // `residuals`.
  double* freedoms = nullptr;
  Noises noises = {};
};

// Its sample has a column for each product of two of the regressors and y, in the order of
// `product_column`.
struct VaryingOutput : Output {
  const Design& design;
  const Wanted wanted;
  const double* factors;
  // The weighted sum of each local term over a row's copies on a cycle, [query][term]; or null.
  const double* copies;
  // The equivalent kernels, as polynomials in the terms that give each row's weight in each
  // coefficient, [query][regressor][term]. A pass for coefficients writes them unless this is null.
  // A pass for variances, whose kernel is squared, reads them.
  double* equivalents;
};

// For k >= l. Column 0 is the weights, which are the intercept's square too.
PYSMOOTH_INLINE int product_column(int k, int l, bool intercept) {
  return k * (k + 1) / 2 + l + !intercept;
}

// Its rows hold the weight, the regressors and y.
struct VaryingPass : Pass {
  Wanted wanted;
};

// It has a sandwich for each regressor. Its polynomials are the equivalent kernels, and its rows
// hold the weight, the regressors and the residual.
struct CoefficientSandwiches : ClusterPass {
  // As in Wanted.
  const double* centres;
};

// For NormalEquations, where the moments are the matrix itself.
struct SquareMatrix {
  struct Itself {
    PYSMOOTH_INLINE Index operator[](Index place) const { return place; }
  };

  int size;
  Itself product = {};
};

PYSMOOTH_PER_ISA(void solve_from_rows(const Pass& pass, const Parts& parts, const Tree& order,
                                      Index begin, Index end);
                 void sum_coefficient_sandwiches(const Pass& pass, const Parts& parts,
                                                 const Tree& order, Index begin, Index end);)

}  // namespace pysmooth
