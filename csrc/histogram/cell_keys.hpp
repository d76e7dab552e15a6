// From points to keys of the cells of a regular grid.
#pragma once

#include "runtime/dispatch.hpp"

namespace pysmooth {

// One column's cells. A value x is in cell floor((x - origin) / side), or in the next if only
// rounding keeps it from that one's edge. The data span [low, high].
struct Axis {
  double origin, side, low, high;
  // For a binned grid: the number of cells.
  double bins;
};

// What decides how far rounding can move a value from an edge. Both are in cells.
struct Slack {
  // The size of the numbers that meet at the origin, and the most that is ever put down to
  // rounding.
  double size, most;
};

// The key of a point beyond the data's cells.
constexpr std::uint64_t kOutside = UINT64_MAX;

struct CellGrid {
  const Axis* axes;
  int dim;
  // Whether cells are instead NumPy's: between the edges i * side + origin, and the last closed.
  bool binned;
  // Each column's first cell with data, and how many there are up to the last.
  Buffer<double> first, extent;
  Buffer<Slack> slack;
  // The product of the extents.
  double cells = 1;

  // If so, a key is the cell's rank. Otherwise it is a digest, which cells may share.
  PYSMOOTH_INLINE bool ranked() const { return cells < 0x1p52; }
};

// `cell_keys` may write up to 7 keys more than asked for.
PYSMOOTH_PER_ISA(void measure_grid(CellGrid& grid);
                 void cell_keys(const CellGrid& grid, const double* x, Index count,
                                std::uint64_t* keys);
                 // Along each column, counted from the origin.
                 void cell_numbers(const CellGrid& grid, const double* point, double* numbers);
                 bool same_cell(const CellGrid& grid, const double* a, const double* b);)

}  // namespace pysmooth
