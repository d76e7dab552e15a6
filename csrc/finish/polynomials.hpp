// The finisher that fits local polynomials by least squares, with column 0 as the weights.
#pragma once

#include "finish/design.hpp"
#include "sums/accumulate.hpp"

namespace pysmooth {

// The weights that a fit gives the points: the estimate is the sum of
// weight * K * P((x - centre) * scale) * y, over 2^log2_factor.
struct Equivalent {
  // The coefficients of P, [query][monomial].
  double* polynomials = nullptr;
  // The query itself and 0, unless the fit there was ill-conditioned or far from the data.
  double *centres = nullptr, *log2_factors = nullptr;
  // Where ties left a span no row with weight, so that K is the uniform kernel.
  std::uint8_t* tied = nullptr;
};

// Where a fit's results go.
struct Solution {
  // The coefficients of one order about the query, in the units of x, [query][response][monomial].
  // They are NaN for a term that was dropped.
  int order = 0;
  double* coefficients = nullptr;
  // The highest degree fully determined, or -1 where no point has weight. At order 0 it may count
  // a term that was too faint to matter, and so was never examined.
  std::int8_t* degrees = nullptr;
  // The rest may be left null. The leverage of a row of weight 1 at the query:
  double* leverages = nullptr;
  // Above order 0, each query has a polynomial for each coefficient, which it gives in the scaled
  // units of the space.
  Equivalent equivalent = {};
  // Flags that are set where the leverage is above a limit, which spares the others a store.
  struct {
    double limit = 0;
    std::uint8_t* flags = nullptr;
  } high_leverage = {};
};

struct PolynomialOutput : Output {
  // `scale` is that of the moments' offsets, and `factors` those of their columns.
  PolynomialOutput(const Design& design, const double* scale, const double* factors,
                   const Solution& solution);

  const Design& design;
  const double *const scale, *const factors;
  const Solution solution;
  // The queries, if terms may be dropped where an axis's other levels have next to no weight.
  const double* at = nullptr;
};

struct FitOptions {
  // See Output.
  double least_response = 0;
  // If robustness passes have set weights to zero: the sample before them. A span whose rows they
  // all rejected then stays empty, where one that ties left empty does not.
  const Sample* before_passes = nullptr;
};

void fit_polynomials(const Sample& sample, const Design& design, const Windows& windows,
                     const Solution& solution, const Run& run, FitOptions options = {});

}  // namespace pysmooth
