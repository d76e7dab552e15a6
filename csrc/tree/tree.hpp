// The tree: points ordered so that any aligned run of 8, 64, 512, ... lies close together.
//
// Each such run is a node with a tight box. Nodes follow counts, not lengths, so memory is O(n)
// whatever the range, and neither a cluster nor an outlier makes the tree deeper. With one column
// the points are exactly sorted.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Points in a block, and children of a node.
constexpr int kFan = 8;
constexpr int kMostLevels = 11;

PYSMOOTH_INLINE constexpr Index points_per_node(int level) { return Index{kFan} << 3 * level; }

// The nodes of level 0 are the blocks. The children of node k are the nodes 8k to 8k + 7 of the
// level below, and those of the top level count as the children of a parent 0.
struct Tree {
  // Indexes the given rows of the row-major matrix `x`, or its first `size` if `subset` is null.
  // Column j counts `scale[j]` times when the widest is chosen.
  Tree(const double* x, const Row* subset, Index size, int dim, const double* scale,
       const Run& run);

  PYSMOOTH_INLINE Index nodes(int level) const {
    return (size + points_per_node(level) - 1) >> 3 * (level + 1);
  }
  // A number for every node of every level, in which siblings are consecutive.
  PYSMOOTH_INLINE Index node_number(int level, Index node) const {
    return first_parent[level] * kFan + node;
  }
  PYSMOOTH_INLINE Index node_numbers() const { return first_parent[levels] * kFan; }
  // One bit for each child that exists.
  PYSMOOTH_INLINE unsigned children(int level, Index parent) const {
    return (1u << lesser<Index>(kFan, nodes(level) - parent * kFan)) - 1;
  }
  // [axis][point]. The last block is filled up with copies of the last point.
  PYSMOOTH_INLINE const double* block(Index number) const {
    return coordinates.data() + number * dim * kFan;
  }
  PYSMOOTH_INLINE double coordinate(Index point, int axis) const {
    return block(point / kFan)[axis * kFan + point % kFan];
  }
  // [axis][low, high][child].
  PYSMOOTH_INLINE double* boxes_under(int level, Index parent) const {
    return boxes.data() + (first_parent[level] + parent) * dim * 2 * kFan;
  }
  PYSMOOTH_INLINE double low(int level, Index node, int axis) const {
    return boxes_under(level, node / kFan)[axis * 2 * kFan + node % kFan];
  }
  PYSMOOTH_INLINE double high(int level, Index node, int axis) const {
    return boxes_under(level, node / kFan)[(axis * 2 + 1) * kFan + node % kFan];
  }

  Index size;
  int dim;
  int levels = 0;
  Index first_parent[kMostLevels + 1] = {};
  Buffer<double> coordinates, boxes;
  // Each point's row in `x`, filled up like the last block.
  Buffer<Row> rows;
};

// Fills `totals`, indexed by node number, with each node's sum, given the blocks' sums.
void add_up_levels(const Tree& tree, double* totals);

}  // namespace pysmooth
