// From points to keys of the cells of a regular grid.
#pragma once

#include "runtime/dispatch.hpp"

namespace pysmooth {

// One column's cells. A value x is in cell floor((x - origin) / side), unless it falls short of the
// next cell's edge only by rounding. The data span [low, high].
struct Axis {
  double origin, side, low, high;
  // For a binned grid: the number of cells.
  double bins;
};

// How far rounding can move a value from an edge. Both fields are measured in cells.
struct Slack {
  // `size` is the magnitude of the numbers that are subtracted near the origin. `most` is the
  // largest shortfall that is ever attributed to rounding.
  double size, most;
};

// The key of a point beyond the data's cells.
constexpr std::uint64_t kOutside = UINT64_MAX;

struct CellGrid {
  const Axis* axes;
  int dim;
  // Whether the cells follow NumPy instead: the edges are i * side + origin, and the last cell
  // includes its upper edge.
  bool binned;
  // Each column's first cell with data, and how many there are up to the last.
  Buffer<double> first, extent;
  Buffer<Slack> slack;
  // The product of the extents.
  double cells = 1;

  // If true, a key is the cell's position in the grid. Otherwise it is a hash, which cells may
  // share.
  PYSMOOTH_INLINE bool ranked() const { return cells < 0x1p52; }
};

// `cell_keys` may write up to 7 keys more than asked for.
PYSMOOTH_PER_ISA(void measure_grid(CellGrid& grid);
                 void cell_keys(const CellGrid& grid, const double* x, Index count,
                                std::uint64_t* keys);
                 // The point's cell number along each column, counted from the origin.
                 void cell_numbers(const CellGrid& grid, const double* point, double* numbers);
                 bool same_cell(const CellGrid& grid, const double* a, const double* b);)

}  // namespace pysmooth
