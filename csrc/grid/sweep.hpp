// The loop over the series of an array and over their slabs.
#pragma once

#include <functional>
#include <vector>

#include "grid/patch.hpp"

namespace pysmooth {

// Arrays of one shape, whose last axes are a grid's.
struct SeriesArray {
  // One of the other axes.
  struct Across {
    Index size, value_stride, weight_stride, result_stride;
  };

  // Sets the factors of `first`.
  void scale_weights(double largest);
  Index count() const;

  // The first series.
  Bundle first;
  // There is at least one. The last should have the smallest strides.
  std::vector<Across> across;
};

// The shape of the slabs, and the routes that answer their queries.
struct Plan {
  Index lengths[kGridAxes] = {1, 1, 1};
  // Whether the grid route goes first.
  bool convolved = false;
  // If set, this replaces the pending results of one series of a patch.
  std::function<void(const Bundle& one, const Patch& results, Index series, const Run& run)> rest;
};

// Plans the grid route if it is possible and likely to be the quickest. Otherwise the plan's
// `convolved` is false.
Plan plan_convolution(const Grid& grid, Index series);

void sweep(const Grid& grid, const SeriesArray& array, const Plan& plan, const Run& run);

// The slabs that the grid route has answered in full in this process, for tests.
Index slabs_convolved();

}  // namespace pysmooth
