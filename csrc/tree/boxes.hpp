// Distances from queries to points and boxes. For *_simd.cpp files only.
//
// All take the same steps in the same order, and rounding is monotone, so a box's distances bound
// those computed for its points exactly.
#pragma once

#include "runtime/simd.hpp"
#include "tree/space.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The number of vectors needed to hold one value for each child of a node, or each point of a
// block.
constexpr int kParts = kFan / kLanes;

// The least of a length measured from a query's copies, which are a period apart. Points and
// queries lie within one period, so three copies are enough.
template <class Length>
PYSMOOTH_INLINE Vec nearest_copy(double period, const Length& from_shifted) {
  return min(from_shifted(0.0), min(from_shifted(period), from_shifted(-period)));
}

// Adds up the squares of `along(axis)`, which is not yet scaled.
template <int kDim, class Along>
PYSMOOTH_INLINE Vec sum_squares(const Metric& metric, int dim, const Along& along) {
  Vec sum{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const Vec u = along(j) * metric.scale[j];
    sum = j ? sum + u * u : u * u;
    if (kDim > 0 || j != 2 || metric.arc_radius == 0) continue;
    const Vec chord = sqrt(sum);
    sum = from_lanes([&](int lane) { return arc_of(chord[lane], metric.arc_radius); });
    sum *= sum;
  }
  return sum;
}

// The squared Manhattan or Chebyshev norm of the offsets `along(axis)`.
template <class Along>
PYSMOOTH_INLINE Vec square_sizes(const Metric& metric, int dim, const Along& along) {
  Vec total{};
  for (int j = 0; j < dim; ++j) {
    const Vec u = abs(along(j) * metric.scale[j]);
    total = metric.norm == kChebyshev ? max(total, u) : total + u;
  }
  return total * total;
}

// The squared length of `offset(axis, shift)`, which is from the query moved by `shift`. Adding
// -0.0 changes no number, so it compiles to nothing.
template <int kDim, class Offset>
PYSMOOTH_INLINE Vec measure(const Metric& metric, int dim, const Offset& offset) {
  if (kDim > 0 || metric.straight()) {
    return sum_squares<kDim>(Metric(metric.scale), dim,
                             [&](int j) PYSMOOTH_INLINED { return offset(j, -0.0); });
  }
  const auto along = [&](int j) PYSMOOTH_INLINED {
    if (!metric.periods || metric.periods[j] == 0) return offset(j, -0.0);
    return nearest_copy(metric.periods[j],
                        [&](double shift) PYSMOOTH_INLINED { return abs(offset(j, shift)); });
  };
  if (metric.norm == kManhattan || metric.norm == kChebyshev)
    return square_sizes(metric, dim, along);
  const Vec sum = sum_squares<0>(metric, dim, along);
  // As `round_cosine`.
  return metric.norm == kCosine ? (Vec)(((Bits)sum + (kCosineNoise + 1) / 2) & ~kCosineNoise) : sum;
}

// From one query per lane to point `i` of a block.
template <int kDim>
PYSMOOTH_INLINE Vec squared_distance(const Vec* at, const double* block, int i,
                                     const Metric& metric, int dim) {
  return measure<kDim>(metric, dim, [&](int j, double shift) PYSMOOTH_INLINED {
    return block[j * kFan + i] - (at[j] + shift);
  });
}

// From one query to the points of a block, one per lane.
template <int kDim>
PYSMOOTH_INLINE Vec squared_distances(const double* at, const double* block, int part,
                                      const Metric& metric, int dim) {
  return measure<kDim>(metric, dim, [&](int j, double shift) PYSMOOTH_INLINED {
    return load(block + j * kFan + part * kLanes) - (at[j] + shift);
  });
}

// The least and greatest squared distance between two boxes.
struct Gap {
  Vec near, far;
};

// From the box [low, high] to the children of a node, one per lane.
template <int kDim>
PYSMOOTH_INLINE Gap gap_to_children(const double* low, const double* high, const double* boxes,
                                    int part, const Metric& metric, int dim) {
  const auto above = [&](int j, double shift) PYSMOOTH_INLINED {
    return load(boxes + j * 2 * kFan + part * kLanes) - (high[j] + shift);
  };
  const auto below = [&](int j, double shift) PYSMOOTH_INLINED {
    return (low[j] + shift) - load(boxes + (j * 2 + 1) * kFan + part * kLanes);
  };
  if (kDim == 0 && !metric.straight()) {
    return {measure<0>(metric, dim,
                       [&](int j, double s)
                           PYSMOOTH_INLINED { return max(max(above(j, s), below(j, s)), Vec{}); }),
            measure<0>(metric, dim, [&](int j, double s) PYSMOOTH_INLINED {
              return min(above(j, s), below(j, s));
            })};
  }
  Gap gap{};
  for (int j = 0; j < (kDim ? kDim : dim); ++j) {
    const Vec over = above(j, -0.0), under = below(j, -0.0);
    const Vec near = max(max(over, under), Vec{}) * metric.scale[j],
              far = min(over, under) * metric.scale[j];
    gap = j ? Gap{gap.near + near * near, gap.far + far * far} : Gap{near * near, far * far};
  }
  return gap;
}

// The least squared distance from one query per lane to one child of a node.
template <int kDim>
PYSMOOTH_INLINE Vec gap_to_child(const Vec* at, const double* boxes, int child,
                                 const Metric& metric, int dim) {
  return measure<kDim>(metric, dim, [&](int j, double shift) PYSMOOTH_INLINED {
    const double* side = boxes + j * 2 * kFan + child;
    const Vec from = at[j] + shift;
    return min(max(from, splat(side[0])), splat(side[kFan])) - from;
  });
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
  PYSMOOTH_INLINE Index run(const Tree& tree, const Metric metric, const double* low,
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
      // Distances and choices are separate loops. In one loop, the dependency chain would be too
      // long for iterations to overlap.
      for (Index start = 0; start < count; start += kBatch) {
        const Row* parents = current_.data() + start;
        const Index batch = lesser(kBatch, count - start);
        Gap gaps[kBatch][kParts];
        for (Index i = 0; i < batch; ++i) {
#pragma GCC unroll 4
          for (int part = 0; part < kParts; ++part) {
            gaps[i][part] = gap_to_children<kDim>(low, high, boxes + parents[i] * stride, part,
                                                  metric, tree.dim);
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
