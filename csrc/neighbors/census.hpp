// How many rows each point and each node of a tree stands for.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

class Census {
 public:
  // Point i stands for `counts[i]` rows, or for one if that is null. Both outlive this object.
  Census(const Space& space, const Index* counts, const Run& run);

  // With one column: every row's coordinate, in order.
  PYSMOOTH_INLINE const double* line() const {
    return counts ? repeated_.data() : tree.coordinates.data();
  }

  const Space& space;
  const Tree& tree;
  const Index* const counts;
  Index rows = 0;
  // The counts, with several columns. `of_point` is in the tree's order, and padded with zeros to a
  // whole block. `of_node` is by node number.
  Buffer<double> of_point, of_node;

 private:
  Buffer<double> repeated_;
};

}  // namespace pysmooth
