// What is degenerate about a space's axes everywhere, so that no window has to find it out anew.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

struct Axes {
  // With nothing known about them.
  explicit Axes(int dim) : starts(dim + 1, 0), gaps(dim, 0), dependent(dim, false), grain(dim, 0) {}
  explicit Axes(const Space& space);

  void lie_on_sphere(double radius) { grain[0] = grain[1] = 8 * radius, dependent[up = 2] = true; }

  // The number of distinct values, or 0 if they are many.
  PYSMOOTH_INLINE Index level_count(int axis) const { return starts[axis + 1] - starts[axis]; }
  PYSMOOTH_INLINE bool is_level(int axis, double value) const {
    Index low = starts[axis];
    for (Index high = starts[axis + 1]; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (value < levels[middle] ? high : low) = middle;
    }
    return levels[low] == value;
  }

  // Each axis's distinct values in order, from its start.
  Buffer<double> levels;
  Buffer<Index> starts;
  // Where the levels repeat: the least step between two, times the scale. Otherwise 0.
  Buffer<double> gaps;
  // Whether an axis is constant or, but for rounding, a linear function of those before it.
  Buffer<bool> dependent;
  // Offsets are rounded as numbers of at least this size are.
  Buffer<double> grain;
  // On a sphere the first three axes are north, east and up, and this is the last, which is flat
  // by construction and so no loss to a polynomial. Otherwise -1.
  int up = -1;
};

}  // namespace pysmooth
