// The spread route, for the Gaussian on three axes, where a series has too many terms.
//
// A Gaussian is the convolution of two that are narrower by a factor of sqrt(2). The trapezoid rule
// gives that integral to rounding on an even grid. So one Gaussian spreads each point's values over
// the nodes around it, and the other gathers them into a Chebyshev series on each cell of queries.
// Both are products over the axes. The series' derivatives give every moment from the one grid.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

// Along each axis: the nodes of a cell, the cells of a brick, and the nodes beyond a cell on each
// side that its points and queries reach. The grid is stored in bricks, where it is needed.
constexpr int kNodesAcrossCell = 4, kCellsAcrossBrick = 4, kNodesBeyondCell = 18;
constexpr int kBrickSide = kNodesAcrossCell * kCellsAcrossBrick;
constexpr int kStencilSide = kNodesAcrossCell + 2 * kNodesBeyondCell;
constexpr Index kBrickNodes = kBrickSide * kBrickSide * kBrickSide;
constexpr Index kBrickCells = kCellsAcrossBrick * kCellsAcrossBrick * kCellsAcrossBrick;
// In bandwidths: the spacing of the nodes, and the least to which it is rounded.
constexpr double kNodeSpacing = 0.365, kLeastNodeSpacing = 0.362;
constexpr int kMostSpreadDegree = 4;
// Cells that lie farther apart than this on an axis count only in a bound on the whole sample.
constexpr int kBoundedCells = 7;

// In squared bandwidths: how far a point is spread.
constexpr double kSpreadReach = 38.5;
// By the degree of the moments: a cell's series has the terms whose total degree is below this.
constexpr int kCellOrders[kMostSpreadDegree + 1] = {25, 27, 28, 30, 31};
constexpr int kMostCellOrder = 32;
// The terms that this leaves out add at most kCellTruncation * exp(-r^2 / 4) to a weight at r
// bandwidths from the cell. That follows from Cramer's bound on the Gaussian's derivatives.
constexpr double kCellTruncation = 4e-16;
// In bandwidths, the error bound for a moment of degree k is this^k times that for degree 0.
constexpr double kSpreadGrowth = 5;

// The points by cell, and the bricks that are stored.
struct Bricks {
  // The key of a brick is that of its first cell.
  PYSMOOTH_INLINE CellKey brick_of(CellKey cell) const {
    for (int j = 0; j < 3; ++j)
      cell -= lattice.position(cell, j) % kCellsAcrossBrick * lattice.stride(j);
    return cell;
  }
  PYSMOOTH_INLINE CellKey moved(CellKey cell, Index i, Index j, Index k) const {
    return cell + i * lattice.stride(0) + j * lattice.stride(1) + k;
  }

  Lattice lattice;
  Cells cells;
  HashTable numbers;
  Buffer<CellKey> keys;
};

// The sources' side of the route.
struct SpreadValues {
  // [cell][column].
  Buffer<Mass> masses;
  // [brick][column][node], and bounds on the errors of the moments, [brick][column][cell].
  Buffer<double> nodes, errors;
  // The Chebyshev series, across a cell, of the Gaussian that gathers each node in the first half
  // of the cell's stencil: [axis][node][kMostCellOrder].
  Buffer<double> node_series;
};

// The error of a weight between two cells, by how far apart they lie on each axis.
struct PairErrors {
  double between[kBoundedCells + 1][kBoundedCells + 1][kBoundedCells + 1];
};

// Answers the queries for which this route is cheapest and certain, and lists the rest. Returns
// false if it tried none.
bool sum_by_spreading(const Job& job, const Run& run, Leftovers& left);

PYSMOOTH_PER_ISA(
    // Writes one brick's nodes, and adds to its errors. The masses must be there already.
    void spread_to_brick(const Bricks& bricks, Index brick, int columns, const PairErrors& errors,
                         const SpreadValues& spread);
    // The errand's left-over rows go to left_over[errand.begin...].
    void gather_errands(const Job& job, const Bricks& bricks, const SpreadValues& spread,
                        const Cells& queries, Errand* errands, Index count, Row* left_over);)

}  // namespace pysmooth
