// Divides query cells among tilts, and tilts the points for each. Not for *_simd.cpp files.
#pragma once

#include <vector>

#include "sums/series/survey.hpp"

namespace pysmooth {

// A cell of queries, with its window's centre of mass.
struct CentredCell {
  CellKey key;
  Survey::Offset centre;
};

struct TiltGroup {
  Tilt tilt;
  std::vector<CellKey> cells;
};

// Every tilt costs a pass over the points, so cells whose centres of mass lie at similar offsets
// share one. Each cell is in exactly one group.
std::vector<TiltGroup> group_by_tilt(const Lattice& lattice, std::vector<CentredCell> cells);

// The given cells of `plain`, with tilted values and without their rows.
Cells tilt_cells(const Lattice& lattice, const Tilt& tilt, int columns, const Cells& plain,
                 const std::vector<Index>& sources, const Run& run);

}  // namespace pysmooth
