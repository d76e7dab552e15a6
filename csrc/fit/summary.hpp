// Local polynomials from moments that were summed elsewhere, such as over chunks of a file.
#pragma once

#include "sums/job.hpp"

namespace pysmooth {

// For each query, the weighted sums of the monomials of (x - centre) * unit.
struct Summary {
  Queries queries;
  int dim = 0, degree = 0, responses = 0;
  // [query][column] and [column].
  const double *centres = nullptr, *units = nullptr;
  // [query][moment]: the weights' up to twice the degree, then each response's up to the degree.
  const double* moments = nullptr;
};

// Writes each query's estimates, [query][response], or NaN where no point has weight.
void solve_summary(const Summary& summary, double* estimates, const Run& run);

PYSMOOTH_PER_ISA(void finish_summary(const Job& job, const Summary& summary, Index begin,
                                     Index end);)

}  // namespace pysmooth
