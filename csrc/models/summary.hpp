// Moments at fixed queries that are kept, so that those of several chunks can be added and solved.
#pragma once

#include "finish/polynomials.hpp"

namespace pysmooth {

// For each query, the sums of weight * K * monomial((x - centre) * unit), alone and times each
// response, in the layout of a Design. The caller owns the arrays.
//
// Each centre is the query where that conditions the solve well, and otherwise near the window's
// weighted mean. An axis that is constant in a window has that value as its centre, and moments of
// 0.
struct Summary {
  Index count;
  int dim, degree, responses;
  // [query][axis] and [axis].
  double *centres, *units;
  // [query][moment], still to be multiplied by 2^log2_factors, which is -inf for an empty window.
  double *moments, *log2_factors;
  // Response c is in units of 2^response_exponents[c].
  Index* response_exponents;
  // If not 0, the first three axes are on a sphere of this radius; see sums/gathering.hpp.
  double sphere = 0;
};

// Makes it the summary of no rows.
void clear_summary(const Summary& summary, const double* at);

// Summarises one or more rows, with one finite bandwidth per column and no category. Unlike
// elsewhere in this file, `at` is in the columns of x and not on the space's axes. `y` is
// [row][response], and null weights mean ones.
void summarise(const double* x, const double* y, const double* weights, Index rows,
               const double* at, const double* bandwidth, Kernel kernel, Geometry geometry,
               const Summary& summary, const Run& run);

// Writes the summary of both sets of rows, about their combined mean.
void merge_summaries(const Summary& first, const Summary& second, const Summary& merged);

// Writes each query's estimates, [query][response], or NaN where no point has weight.
void solve_summary(const Summary& summary, const double* at, double* estimates, const Run& run);

}  // namespace pysmooth
