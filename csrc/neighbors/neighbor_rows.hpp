// Each query's neighbours as the user's rows, by distance and then by row.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

struct NeighborRequest {
  Queries queries;
  // If not null, point i stands for the ascending rows members[starts[i]] to
  // members[starts[i + 1] - 1], and the points are in the order of their first rows.
  const Index *starts = nullptr, *members = nullptr;
  // If not null, one per query, which holds all the rows wanted. Otherwise k must be small.
  const double* squared_radii = nullptr;
  // Query q fills the outputs from offsets[q] to offsets[q + 1], or k places if that is null.
  const Index* offsets = nullptr;
  Index k = 0;
  // Unscaled: all columns must share one scale.
  double* distances = nullptr;
  Index* rows = nullptr;
};

void find_neighbors(const Space& space, const NeighborRequest& request, const Run& run);

// From k + 1 neighbours of each row to the k that are not the row itself, in place. A row with
// many earlier copies may not be among its own, and then loses its last.
void drop_own_rows(Index queries, Index k, double* distances, Index* rows);

}  // namespace pysmooth
