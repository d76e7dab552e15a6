#include "neighbors/cover.hpp"

#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// For Descent: opens the nodes that meet a ball.
struct Ball {
  PYSMOOTH_INLINE bool begin_level(int, const Row*, Index) const { return true; }
  PYSMOOTH_INLINE Lanes open(int, Index, Lanes children, const Gap& gap) const {
    return children & at_most(gap.near, squared_radius);
  }
  Vec squared_radius;
};

}  // namespace

Index pack_greedily(const Space& space, double squared_radius, Index* chosen, const Run& run) {
  constexpr std::uint8_t kWholeBlock = (1 << kFan) - 1;
  const Tree& tree = space.tree(run);
  const Metric metric = space.metric();
  Buffer<Row> positions(tree.size);
  for (Index i = 0; i < tree.size; ++i) positions[tree.rows[i]] = i;
  // One bit for each point of a block.
  Buffer<std::uint8_t> covered(tree.nodes(0), 0);
  Descent descent;
  const Ball ball{splat(squared_radius)};
  Index count = 0;
  with_dim(metric.loops(tree.dim), [&]<int kDim> {
    parallel_ranges(run.serial(), tree.size, 64, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        if (covered[positions[row] / kFan] >> positions[row] % kFan & 1) continue;
        chosen[count++] = row;
        const double* at = space.x + row * tree.dim;
        const Index blocks = descent.run<kDim>(tree, metric, at, at, ball);
        if (blocks > 1024) checkpoint();
        for (Index i = 0; i < blocks; ++i) {
          const Index block = descent.blocks()[i];
          for (int part = 0; part < kParts && covered[block] != kWholeBlock; ++part) {
            const Vec squared =
                squared_distances<kDim>(at, tree.block(block), part, metric, tree.dim);
            covered[block] |= at_most(squared, ball.squared_radius) << part * kLanes;
          }
        }
      }
    });
  });
  return count;
}

}  // namespace pysmooth::PYSMOOTH_ISA
