// The search for the window, in one column, whose fit comes closest to a pilot.
//
// Given the rows, a fit's expected squared error is its squared distance from the posterior mean
// plus a constant. The distance is taken at probes among the rows and between them, so it sees what
// held-out rows cannot: a curve that swings in a gap, or climbs in steps.
#pragma once

#include "tree/locations.hpp"
#include "tuning/line_search.hpp"

namespace pysmooth {

// Half lie at points, evenly by rank, and half evenly over their range. There are enough for a
// pilot with so many degrees of freedom. `x` rises, and so does the result.
std::vector<double> probe_places(const double* x, Index count, double freedom);

// The values of `min_neighbors` that are worth trying, starting with the usual one. Among tied
// rows they reach as many locations as the polynomial has terms.
std::vector<Index> neighbor_candidates(Index usual, Index least, int degree,
                                       const Locations& locations);

struct WindowSearch {
  // Each fits at the probes, and writes their squared distances and squared radii to the arrays
  // below. The first takes a size, in windows with the least of the `neighbors`. The second takes
  // one of the others, in windows of the size `low`. Their results are ignored.
  Score of_size, of_neighbors;
  const double *distances, *radii;
  Index probes;
  double low, high;
  std::vector<Index> neighbors;
};

struct ClosestWindow {
  // The scores are mean squared distances, each under the best `min_neighbors` for its size.
  Searched sizes;
  Index neighbors;
};

// A window has the larger of the radii that its size and its `min_neighbors` ask for. So one fit
// for each of these gives the distances of all their pairs.
ClosestWindow closest_window(const WindowSearch& search);

}  // namespace pysmooth
