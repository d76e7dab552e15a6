// How many rows each point and each node of a tree stands for.
#pragma once

#include "grid/points.hpp"

namespace pysmooth {

class Census {
 public:
  // Point i stands for `counts[i]` rows, or for one if that is null. `points` outlives this object.
  Census(const Points& points, const Index* counts, const Run& run);

  // With one column: every row's coordinate, in order.
  PYSMOOTH_INLINE const double* line() const {
    return merged ? repeated_.data() : tree.coordinates.data();
  }

  const Points& points;
  const Tree& tree;
  // Whether `counts` was given.
  const bool merged;
  Index rows = 0;
  // With several columns: in the tree's order, with zeros to fill the last block; by node number.
  Buffer<double> of_point, of_node;

 private:
  Buffer<double> repeated_;
};

}  // namespace pysmooth
