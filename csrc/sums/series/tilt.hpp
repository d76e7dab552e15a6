// The tilted route: the series for windows whose weight lies far from their queries.
//
// Under steep weights, a sum rests on points several bandwidths away. The series' errors are
// relative to the kernel's peak, and would swamp it. But for a point x, a query a and any shift s,
// all in bandwidths,
//
//   K(x - a) = exp(s^2 / 2 - s x) K(x - (a + s)) exp(s a).
//
// So the values are multiplied by the first factor, which is called tilting them, and are summed at
// a + s. With s pointing to the window's centre of mass, that is an ordinary sum. Its moments are
// then multiplied by the last factor, and moved back to the query by the binomial theorem. A shift
// is a whole number of cells, so that it moves the queries without rounding.
#pragma once

#include "sums/series/lattice.hpp"

namespace pysmooth {

constexpr int kMostTiltedAxes = 2;

// Bounds on one column's true sums at the queries of one cell.
struct Surroundings {
  // What the cells beyond the series' reach may add, as `Moments::errors`.
  double omitted;
  // At q bandwidths from the cell's centre, the sum of K |value| is at least
  // floor * exp(pull q - q^2 / 2).
  double floor, pull[kMostTiltedAxes];
};

// What a group of query cells shares. The shift may be zero.
struct Tilt {
  // What the shift adds to a key.
  PYSMOOTH_INLINE CellKey key_shift(const Lattice& lattice) const {
    CellKey total = 0;
    for (int j = 0; j < lattice.dim; ++j) total += steps[j] * lattice.stride(j);
    return total;
  }
  // In bandwidths.
  PYSMOOTH_INLINE double shift(const Lattice& lattice, int axis) const {
    return 2 * steps[axis] * lattice.half_width[axis];
  }
  // The factors at the centre of a cell of points, and of a cell of queries.
  double source_factor(const Lattice& lattice, CellKey cell) const;
  double query_factor(const Lattice& lattice, CellKey cell) const;

  // The shift, in cells.
  Index steps[kMostTiltedAxes] = {};
  // Positions in the factors are measured from this query cell, so that they do not overflow.
  CellKey anchor = 0;
  // [query cell][column].
  const Surroundings* surroundings = nullptr;
};

// Copies the points of cell `from` of `plain` to cell `to` of `tilted`, and tilts their values.
PYSMOOTH_PER_ISA(void tilt_cell(const Lattice& lattice, const Tilt& tilt, int columns,
                                const Cells& plain, Index from, const Cells& tilted, Index to);)

}  // namespace pysmooth
