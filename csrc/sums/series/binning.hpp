// The arithmetic of binning, on a batch of row-major points.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

constexpr Index kBinnedAtOnce = 256;

// Each function takes up to kBinnedAtOnce points. It writes whole vectors, so its output needs room
// for kBinnedAtOnce entries whatever the count.
PYSMOOTH_PER_ISA(
    // The key of each point's cell.
    void find_keys(const Lattice& lattice, const double* x, Index count, CellKey* keys);
    // Each point's offset from its cell's centre, in half-widths: [axis][kBinnedAtOnce].
    void find_offsets(const Lattice& lattice, const double* x, Index count, double* offsets);)

}  // namespace pysmooth
