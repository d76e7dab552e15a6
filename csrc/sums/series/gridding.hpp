// Lagrange interpolation from an even grid on two axes, and its transpose, which spreads points'
// values over the grid.
#pragma once

#include "sums/lagrange.hpp"
#include "sums/series/lattice.hpp"

namespace pysmooth {

// The numbers of nodes along an axis for which the loops are compiled.
constexpr int kShortStencil = 24, kLongStencil = 32;

// The nodes that interpolate at a point, along either axis.
struct Stencil {
  // A cell of the lattice is `cell` spacings wide, a power of two from 8 on.
  Stencil(int cell, int order);

  // `side` is the number of nodes that the points of one cell can reach along an axis. The first of
  // them lies order / 2 - 1 spacings before the cell.
  const int cell, side;
  // Its nodes are a spacing apart, and the middle two lie at 0 and 1.
  LagrangeAxis axis;
};

PYSMOOTH_PER_ISA(
    // Adds the points [begin, end) of one cell to its nodes, [column][side][side].
    void add_to_grid(const Stencil& stencil, const Cells& cells, int columns, Index begin,
                     Index end, double* nodes);
    // Interpolates the nodes at up to kReadTogether queries of one cell, and writes
    // [column][kReadTogether]. The stencil must be the long one.
    void read_from_grid(const Stencil& stencil, const Cells& cells, Index columns, Index begin,
                        Index end, const double* nodes, double* out);)

constexpr Index kReadTogether = 32;

}  // namespace pysmooth
