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
  // Normally the query and 0. They differ where the fit was ill-conditioned or far from the data.
  double *centres = nullptr, *log2_factors = nullptr;
  // Set where ties left a span without any row of positive weight. K is then the uniform kernel.
  std::uint8_t* tied = nullptr;
};

// Where a fit's results go.
struct Solution {
  // The coefficients of one order about the query, in the units of x, [query][response][monomial].
  // They are NaN for a term that was dropped.
  int order = 0;
  double* coefficients = nullptr;
  // The highest degree whose terms are all determined, or -1 where no point has weight. At order 0
  // it may include a term whose effect was negligible, and whose rank was therefore never tested.
  std::int8_t* degrees = nullptr;
  // The remaining fields may be null. This one is the leverage of a row of weight 1 at the query.
  double* leverages = nullptr;
  // Above order 0, each query has one polynomial for each coefficient. They give the coefficients
  // in the scaled units of the space.
  Equivalent equivalent = {};
  // A flag is set where the leverage exceeds the limit. Unlike `leverages`, this writes nothing for
  // the other queries.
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
  // The queries, or null. If they are given, an axis's terms may be dropped where its other levels
  // have negligible weight.
  const double* at = nullptr;
};

struct FitOptions {
  // See Output.
  double least_response = 0;
  // The sample before the robustness passes, if those have set weights to zero. It tells apart a
  // span whose rows were all rejected, which stays empty, from one that ties left empty, which is
  // refitted.
  const Sample* before_passes = nullptr;
};

void fit_polynomials(const Sample& sample, const Design& design, const Windows& windows,
                     const Solution& solution, const Run& run, FitOptions options = {});

}  // namespace pysmooth
