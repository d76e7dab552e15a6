// The search for the window, in one column, whose fit comes closest to a pilot.
//
// Given the rows, a fit's expected squared error is its squared distance from the posterior mean
// plus a constant. The distance is taken at probes over the whole range, so it sees what held-out
// rows cannot: a curve that strays in a sparse tail, swings in a gap, or climbs in steps.
#pragma once

#include "tree/locations.hpp"
#include "tuning/line_search.hpp"

namespace pysmooth {

// The places at which a fit is compared with the pilot. Half are points of `x`, evenly spaced by
// rank, and half are evenly spaced over its range. Their number grows with the pilot's degrees of
// freedom. `x` must ascend, and the result does too. If the fit's gaps will be `bridged`, its error
// there follows from that at their edges, so each probe moves to the nearest point.
std::vector<double> probe_places(const double* x, Index count, double freedom, bool bridged);

// The least length to try, for at least two ascending points. It resolves the closer ones too,
// because doses and visits are often closest where the curve changes fastest.
double narrowest_length(const double* x, Index count);

// The values of `min_neighbors` to try, starting with the default one, `usual`. With tied rows, all
// but `least` are large enough to reach as many locations as the polynomial has terms.
std::vector<Index> neighbor_candidates(Index usual, Index least, int degree,
                                       const Locations& locations);

struct WindowSearch {
  // Each of these fits at the probes, and writes the squared distances and radii to the arrays
  // below. `of_size` takes a size, and uses the least of the `neighbors`. `of_neighbors` takes
  // another of the `neighbors`, and uses the size `low`. Their return values are ignored.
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

// A window's radius is the larger of those that its size and its `min_neighbors` require. So one
// fit for each size, and one for each `min_neighbors`, give the distances of all their
// combinations.
ClosestWindow closest_window(const WindowSearch& search);

}  // namespace pysmooth
