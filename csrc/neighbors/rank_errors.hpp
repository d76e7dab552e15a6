// The held-out errors of nearest-neighbour averages, for every k up to a limit, from one search.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

struct RankRequest {
  // Query q is at the point own_points[q], which it leaves out. Its squared radius holds `most`
  // other rows, or all there are.
  Queries queries;
  const Index* own_points = nullptr;
  const double* squared_radii = nullptr;
  // Each point's rows and their total weight (null for ones), and their mean, [point][response].
  const Index* counts = nullptr;
  const double *weights = nullptr, *y = nullptr;
  int responses = 1;
  // Entry k - 1 gains the sum over queries and responses of weight times squared error.
  Index most = 0;
  double* errors = nullptr;
};

void add_rank_errors(const Space& space, const RankRequest& request, const Run& run);

}  // namespace pysmooth
