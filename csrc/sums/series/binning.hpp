// The parts of binning that only the series route uses.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

// As `bin_points` for a sample on several axes whose only column is all ones. The cells get their
// rows but no offsets, which saves two thirds of the sort's memory and half of its time.
bool bin_rows(const Lattice& lattice, const Sample& sample, Index most_cells, Cells& cells,
              const Run& run);

constexpr Index kBinnedAtOnce = 256;

// Each function takes up to kBinnedAtOnce row-major points. It writes whole vectors, so its output
// needs room for kBinnedAtOnce entries whatever the count.
PYSMOOTH_PER_ISA(
    // The key of each point's cell.
    void find_keys(const Lattice& lattice, const double* x, Index count, CellKey* keys);
    // Each point's offset from its cell's centre, in half-widths: [axis][kBinnedAtOnce].
    void find_offsets(const Lattice& lattice, const double* x, Index count, double* offsets);)

}  // namespace pysmooth
