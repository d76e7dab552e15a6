// The inner loop of sums/series/gridded.hpp.
#pragma once

#include "sums/lagrange.hpp"
#include "sums/series/lattice.hpp"

namespace pysmooth {

// Along each axis: the spacings in a cell, the nodes that a point reaches, and those that all the
// points of a cell do.
constexpr int kGriddedCell = 32, kGriddedOrder = 24, kGriddedSide = kGriddedCell + kGriddedOrder;

// Adds the points [begin, end) of one cell to its nodes, [column][kGriddedSide][kGriddedSide].
// `stencil` has even nodes, and the middle two lie at 0 and 1.
PYSMOOTH_PER_ISA(void add_to_grid(const LagrangeAxis& stencil, const Cells& cells, int columns,
                                  Index begin, Index end, double* nodes);)

}  // namespace pysmooth
