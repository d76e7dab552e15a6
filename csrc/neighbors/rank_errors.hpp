// The held-out errors of nearest-neighbour averages, for every k up to a limit, from one search.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

struct RankRequest {
  // Query q is at the point own_points[q], which it leaves out. Its squared radius takes in `most`
  // other rows, or all of them if there are fewer.
  Queries queries;
  const Index* own_points = nullptr;
  const double* squared_radii = nullptr;
  // Each point's number of rows, their total weight, and their mean response, [point][response].
  // Null counts or weights mean ones.
  const Index* counts = nullptr;
  const double *weights = nullptr, *y = nullptr;
  int responses = 1;
  // Entry k - 1 gains the sum over queries and responses of weight times squared error.
  Index most = 0;
  double* errors = nullptr;
};

void add_rank_errors(const Space& space, const RankRequest& request, const Run& run);

}  // namespace pysmooth
