// Degeneracies that hold throughout a space, found once so that no window has to find them again.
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

  // The axes' distinct values in order. Those of axis j begin at starts[j].
  Buffer<double> levels;
  Buffer<Index> starts;
  // For an axis whose levels repeat, the smallest step between two of them, times the scale.
  // Otherwise 0.
  Buffer<double> gaps;
  // Whether an axis is constant, or a linear function of the earlier axes to within rounding.
  Buffer<bool> dependent;
  // An axis's offsets have at least the rounding error of a number of this size.
  Buffer<double> grain;
  // On a sphere, the first three axes are north, east and up, and this is the index of "up". That
  // axis is flat by construction, so dropping its terms does not lower a polynomial's degree.
  // Otherwise -1.
  int up = -1;
};

}  // namespace pysmooth
