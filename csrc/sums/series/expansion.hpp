// Lays out a lattice, and expands its cells. Not for *_simd.cpp files.
#pragma once

#include <algorithm>
#include <memory>

#include "sums/series/lattice.hpp"

namespace pysmooth {

inline bool forces_series(const Job& job) { return job.route == kSeries || job.route == kTilted; }

// Whether the queries are all the points, so that both can share their cells.
inline bool asks_at_own_points(const Windows& windows) {
  return windows.queries.own && !windows.subset.rows;
}

// In bandwidths. Wider cells are cheaper, and higher moments need narrower ones to be certified.
double ideal_half_width(int dim, int degree);

// To keep memory O(n), the coefficients that are stored may take at most this many numbers. So may
// a transfer grid.
inline Index most_stored(const Job& job) {
  return std::max<Index>(8 * job.sample.space.size * job.columns, 1 << 24);
}

// The key of a cell's entry in `Expansion::regions`.
CellKey region_of(const Lattice& lattice, CellKey key);

// How much of an expansion is made.
enum class Contents {
  // Only the regions, on which the choice of a route rests.
  kCounts,
  // Also the points and the cells' masses, from which tilted expansions are made.
  kPoints,
  kCoefficients,
};

// The cells are narrower than the ideal ones by `fineness`. For `wrap`, see `sum_by_series`.
std::shared_ptr<const Expansion> expand(const Job& job, double fineness, bool wrap,
                                        Contents contents, const Run& run);

// Finds the cells' magnitudes, and the coefficients of those that are stored.
void expand_cells(const Job& job, Expansion& expansion, const Run& run);

}  // namespace pysmooth
