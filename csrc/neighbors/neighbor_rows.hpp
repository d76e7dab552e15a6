// Each query's neighbours as the user's rows, by distance and then by row.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

struct NeighborRequest {
  Queries queries;
  // If not null, point i stands for the ascending rows members[starts[i]] to
  // members[starts[i + 1] - 1], and the points are in the order of their first rows.
  const Index *starts = nullptr, *members = nullptr;
  // If not null, each query's squared radius, which must take in all the rows wanted. Otherwise k
  // must be small.
  const double* squared_radii = nullptr;
  // Query q fills the outputs from offsets[q] to offsets[q + 1], or k places if that is null.
  const Index* offsets = nullptr;
  Index k = 0;
  // Unscaled: all columns must share one scale.
  double* distances = nullptr;
  Index* rows = nullptr;
};

void find_neighbors(const Space& space, const NeighborRequest& request, const Run& run);

// Reduces each row's k + 1 neighbours to k, in place, by dropping the row itself. A row with many
// earlier copies may be missing from its own list, which then loses its last entry.
void drop_own_rows(Index queries, Index k, double* distances, Index* rows);

}  // namespace pysmooth
