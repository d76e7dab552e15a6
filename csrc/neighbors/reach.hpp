// The squared distance from each query to its k-th nearest row.
#pragma once

#include "neighbors/census.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

struct ReachRequest {
  Queries queries;
  // At least 1. Where there are fewer rows, the farthest is taken.
  Index k = 1;
  // A floor on the results. It lets most searches end early.
  double at_least = 0;
  // For queries at the points: whether the rows of a query's own point do not count.
  bool exclude_location = false;
  // With `exclude_location`: each query's point. Null means that query i is point i.
  const Index* own_points = nullptr;
  // One per query.
  double* squared = nullptr;

  // The rank to look for among all rows. Those left out are the nearest, at distance zero.
  PYSMOOTH_INLINE Index rank(const Census& census, Index query) const {
    const Index own = !exclude_location ? 0
                      : census.counts   ? census.counts[own_points ? own_points[query] : query]
                                        : 1;
    return lesser(k + own, census.rows);
  }
};

void find_reach(const Census& census, const ReachRequest& request, const Run& run);

// Each serves the queries [begin, end) of `order`.
PYSMOOTH_PER_ISA(void reach_on_line(const Census& census, const ReachRequest& request,
                                    const Tree& order, Index begin, Index end);
                 void reach_in_space(const Census& census, const ReachRequest& request,
                                     const Tree& order, Index begin, Index end);)

}  // namespace pysmooth
