// Fits from moments that were summed earlier, with no points at hand.
#pragma once

#include "finish/polynomials.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

// The sums of weight * K * monomial((x - centre) * unit), in the layout of a Design.
struct KeptMoments {
  // `centres` is [query][axis], `units` is [axis], and `moments` is [query][moment].
  const double *centres, *units, *moments;
  // Whether one centre and one set of moments serve all the queries.
  bool shared = false;
};

void solve_kept(const KeptMoments& kept, const Design& design, Queries queries,
                const Solution& solution, const Run& run);

PYSMOOTH_PER_ISA(void finish_kept(const KeptMoments& kept, const double* queries,
                                  const Output& output, Index begin, Index end);)

}  // namespace pysmooth
