// The finisher that writes the moments out as they are.
#pragma once

#include "finish/design.hpp"
#include "sums/accumulate.hpp"

namespace pysmooth {

// Its values are [query][column][monomial].
struct MomentOutput : Output {
  // The factors by which a sample scaled its columns, which are undone.
  const double* factors;
  bool weighted;
  // If not null, each query's moments are still to be multiplied by 2 to this power, and so do not
  // underflow. Only the exceptions to 0 are written.
  double* log2_factors = nullptr;
  // If not null, these get the frames that the careful route chose, [query][axis].
  double *centres = nullptr, *units = nullptr;
  // If not null, moments about the query are accepted only where this design's normal equations are
  // well conditioned.
  const Design* design = nullptr;
};

// Sums every column's moments up to the degree. `log2_factors` may be null; see above. For a sample
// of one column, a sum smaller than `least` is allowed the error of a sum of that size. That avoids
// searching for far points when the sum is only one term of a larger one.
void sum_moments(const Sample& sample, const Windows& windows, int degree, double* moments,
                 double* log2_factors, const Run& run, double least = 0);

}  // namespace pysmooth
