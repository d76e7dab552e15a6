// Plain sums at the queries that a series leaves over, without a tree of all the points.
//
// Those queries mostly lie where the points are thin, as in the corners of a grid. The lattice's
// cells show which points can matter to them, and only these get a tree.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

// Whether the job is of a kind that `sum_on_outskirts` can answer.
bool suits_outskirts(const Job& job, const Expansion& expansion);

// Answers the windows in `rest`, which `queries` holds by cell. Returns false, and answers none, if
// too many points matter to them.
bool sum_on_outskirts(const Job& job, const Expansion& expansion, const Windows& rest,
                      const Cells& queries, const Run& run);

// A lattice's occupied cells, padded with empty ones to a multiple of kFan.
struct SourceCells {
  Index count;
  // [axis][cell], in widths.
  const double* positions;
  // Of one column: the logarithm of each cell's sum of absolute values.
  const double* log_magnitudes;
};

// Raises each cell's entry in `log_shares` to the logarithm of the most that it can add at a query
// in the cell at `position`, over the least that some one cell does add there.
PYSMOOTH_PER_ISA(void raise_shares(const Lattice& lattice, const SourceCells& sources,
                                   const double* position, double* log_shares);)

}  // namespace pysmooth
