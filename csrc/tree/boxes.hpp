// Distances from queries to points and boxes. For *_simd.cpp files only.
//
// All take the same steps in the same order, and rounding is monotone, so a box's distances bound
// those computed for its points exactly.
#pragma once

#include "runtime/simd.hpp"
#include "tree/space.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The vectors that hold one value for each child of a node or point of a block.
constexpr int kParts = kFan / kLanes;

// From one query per lane to point `i` of a block.
template <int kDim>
PYSMOOTH_INLINE Vec squared_distance(const Vec* at, const double* block, int i, const double* scale,
                                     int dim) {
  Vec sum{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const Vec u = (block[j * kFan + i] - at[j]) * scale[j];
    sum = j ? sum + u * u : u * u;
  }
  return sum;
}

// From one query to the points of a block, one per lane.
template <int kDim>
PYSMOOTH_INLINE Vec squared_distances(const double* at, const double* block, int part,
                                      const double* scale, int dim) {
  Vec sum{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const Vec u = (load(block + j * kFan + part * kLanes) - at[j]) * scale[j];
    sum = j ? sum + u * u : u * u;
  }
  return sum;
}

// The least and greatest squared distance between two boxes.
struct Gap {
  Vec near, far;
};

// From the box [low, high] to the children of a node, one per lane.
template <int kDim>
PYSMOOTH_INLINE Gap gap_to_children(const double* low, const double* high, const double* boxes,
                                    int part, const double* scale, int dim) {
  Gap gap{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const double* side = boxes + j * 2 * kFan + part * kLanes;
    const Vec above = load(side) - high[j], below = low[j] - load(side + kFan);
    const Vec near = max(max(above, below), Vec{}) * scale[j], far = min(above, below) * scale[j];
    gap = j ? Gap{gap.near + near * near, gap.far + far * far} : Gap{near * near, far * far};
  }
  return gap;
}

// The least squared distance from one query per lane to one child of a node.
template <int kDim>
PYSMOOTH_INLINE Vec gap_to_child(const Vec* at, const double* boxes, int child, const double* scale,
                                 int dim) {
  Vec sum{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const double* side = boxes + j * 2 * kFan + child;
    const Vec u = (min(max(at[j], splat(side[0])), splat(side[kFan])) - at[j]) * scale[j];
    sum = j ? sum + u * u : u * u;
  }
  return sum;
}

// Reads the points [first, first + kLanes) of a tree, one per lane; `first` is a multiple of
// kLanes.
PYSMOOTH_INLINE void load_points(const Tree& tree, Index first, Vec* at) {
  const double* block = tree.block(first / kFan) + first % kFan;
  for (int j = 0; j < tree.dim; ++j) at[j] = load(block + j * kFan);
}

// The box around the given lanes.
PYSMOOTH_INLINE void enclose_lanes(const Vec* at, Lanes lanes, int dim, double* low, double* high) {
  for (int j = 0; j < dim; ++j) {
    low[j] = min_lanes(select(lanes, at[j], splat(kInfinity)));
    high[j] = max_lanes(select(lanes, at[j], splat(-kInfinity)));
  }
}

// Visits the tree level by level from the top. `Visitor` has
//   bool begin_level(level, parents, count), which may give up by returning false, and
//   Lanes open(level, first_node, children, gap), which picks among up to kLanes sibling nodes.
// Returns the number of blocks opened, which `blocks()` then lists in order, or -1.
class Descent {
 public:
  template <int kDim, class Visitor>
  PYSMOOTH_INLINE Index run(const Tree& tree, const double* scale, const double* low,
                            const double* high, Visitor& visitor) {
    current_.grow(1);
    current_[0] = 0;
    Index count = 1;
    for (int level = tree.levels - 1; level >= 0; --level) {
      if (!visitor.begin_level(level, current_.data(), count)) return -1;
      next_.grow((count + 1) * kFan);
      Row* out = next_.data();
      const Index last_node = tree.nodes(level) - 1, stride = (kDim ? kDim : tree.dim) * 2 * kFan;
      const double* boxes = tree.boxes_under(level, 0);
      // Measuring and choosing are separate passes, as one would be too long a chain to overlap.
      for (Index start = 0; start < count; start += kBatch) {
        const Row* parents = current_.data() + start;
        const Index batch = lesser(kBatch, count - start);
        Gap gaps[kBatch][kParts];
        for (Index i = 0; i < batch; ++i) {
#pragma GCC unroll 4
          for (int part = 0; part < kParts; ++part) {
            gaps[i][part] = gap_to_children<kDim>(low, high, boxes + parents[i] * stride, part,
                                                  scale, tree.dim);
          }
        }
        for (Index i = 0; i < batch; ++i) {
          const Index parent = parents[i];
          const unsigned children = ~(~1u << lesser<Index>(kFan - 1, last_node - parent * kFan));
          for (int part = 0; part < kParts; ++part) {
            const Index first = parent * kFan + part * kLanes;
            const Lanes present = children >> part * kLanes & kAllLanes;
            out = append_lanes(out, first, visitor.open(level, first, present, gaps[i][part]));
          }
        }
      }
      count = out - next_.data();
      current_.swap(next_);
    }
    return count;
  }
  PYSMOOTH_INLINE const Row* blocks() const { return current_.data(); }

 private:
  static constexpr Index kBatch = 32;
  Buffer<Row> current_, next_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
