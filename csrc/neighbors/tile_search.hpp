// The depth-first search for a tile of queries, one per lane. For *_simd.cpp files only.
//
// What is found goes to a collector, which has
//   Vec bound, each lane's greatest squared distance of interest, which may shrink, and
//   void add(lanes, squared, position), for a point of the tree within those lanes' bounds.
#pragma once

#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {

template <int kDim>
class TileSearch {
 public:
  TileSearch(const Space& space, const Tree& tree)
      : tree_(tree), metric_(space.metric()), at_(tree.dim), by_lane_(kLanes * tree.dim) {}

  // Takes the queries from `first` up to `end` or a whole tile, and returns their lanes.
  PYSMOOTH_INLINE Lanes load_tile(const Tree& order, Index first, Index end) {
    load_points(order, first, at_.data());
    for (int j = 0; j < dim(); ++j) {
      for (int lane = 0; lane < kLanes; ++lane) by_lane_[lane * dim() + j] = at_[j][lane];
    }
    return first_lanes(end - first);
  }
  PYSMOOTH_INLINE const Vec* tile() const { return at_.data(); }

  template <class Collector>
  PYSMOOTH_INLINE void run(Lanes lanes, Collector& collector) {
    visit(tree_.levels - 1, 0, lanes, true, collector);
  }

 private:
  PYSMOOTH_INLINE int dim() const { return kDim ? kDim : tree_.dim; }
  PYSMOOTH_INLINE const double* query(int lane) const { return &by_lane_[lane * dim()]; }

  // While `homing`, each lane enters its own nearest child before any other, which tightens its
  // bound early. Otherwise queries that are far apart would search each other's surroundings with
  // loose bounds.
  template <class Collector>
  void visit(int level, Index parent, Lanes lanes, bool homing, Collector& collector) {
    if (++visits_ % 4096 == 0) checkpoint();
    // Each child's squared distance from each lane, or NaN if that lane is not to visit it.
    Vec gaps[kFan], totals[kParts];
    unsigned wanted = 0;
    const double* boxes = tree_.boxes_under(level, parent);
    for (int part = 0; part < kParts; ++part) {
      Vec* rows = gaps + part * kLanes;
      Vec total{};
      Lanes reached = 0;
      for (int lane = 0; lane < kLanes; ++lane) rows[lane] = splat(kNaN);
      for_each_lane(lanes, [&](int lane) {
        rows[lane] =
            gap_to_children<kDim>(query(lane), query(lane), boxes, part, metric_, dim()).near;
        reached |= at_most(rows[lane], splat(collector.bound[lane]));
        total += rows[lane];
      });
      transpose(rows);
      totals[part] = total;
      wanted |= reached << part * kLanes;
    }
    wanted &= tree_.children(level, parent);

    if (homing && level > 0) {
      Vec nearest = collector.bound;
      for (const Vec& gap : gaps) nearest = min(gap, nearest);
      Lanes homeless = lanes;
      for_each_lane(wanted, [&](int child) {
        const Lanes home = homeless & at_most(gaps[child], nearest);
        if (!home) return;
        visit(level - 1, parent * kFan + child, home, true, collector);
        homeless &= ~home, gaps[child] = select(home, splat(kNaN), gaps[child]);
      });
      wanted = 0;
      for (int child = 0; child < kFan; ++child) {
        wanted |= (at_most(gaps[child], collector.bound) != 0) << child;
      }
      wanted &= tree_.children(level, parent);
    }

    int by_distance[kFan], count = 0;
    for_each_lane(wanted, [&](int child) {
      const Vec own = splat(totals[child / kLanes][child % kLanes]);
      unsigned nearer = 0, tied = 0;
      for (int part = 0; part < kParts; ++part) {
        nearer |= below(totals[part], own) << part * kLanes;
        tied |= at_most(totals[part], own) << part * kLanes;
      }
      by_distance[__builtin_popcount(wanted & (nearer | (tied & ((1u << child) - 1))))] = child;
      ++count;
    });
    for (int i = 0; i < count; ++i) {
      const Lanes near = at_most(gaps[by_distance[i]], collector.bound);
      const Index node = parent * kFan + by_distance[i];
      if (near)
        level ? visit(level - 1, node, near, false, collector) : scan(node, near, collector);
    }
  }

  template <class Collector>
  PYSMOOTH_INLINE void scan(Index number, Lanes lanes, Collector& collector) {
    const double* block = tree_.block(number);
    unsigned points = (1u << lesser<Index>(kFan, tree_.size - number * kFan)) - 1;
    if (kDim == 0) {
      // In many columns few lanes come to any one block, and few of its points are near them.
      unsigned near = 0;
      for_each_lane(lanes, [&](int lane) {
        for (int part = 0; part < kParts; ++part) {
          const Vec squared = squared_distances<kDim>(query(lane), block, part, metric_, dim());
          near |= at_most(squared, splat(collector.bound[lane])) << part * kLanes;
        }
      });
      points &= near;
    }
    Vec squared[kFan];
    unsigned hits = 0;
    for_each_lane(points, [&](int i) {
      squared[i] = squared_distance<kDim>(at_.data(), block, i, metric_, dim());
      hits |= ((lanes & at_most(squared[i], collector.bound)) != 0) << i;
    });
    for_each_lane(hits, [&](int i) {
      collector.add(lanes & at_most(squared[i], collector.bound), squared[i], number * kFan + i);
    });
  }

  const Tree& tree_;
  const Metric metric_;
  // The tile by column, and by query.
  Buffer<Vec> at_;
  Buffer<double> by_lane_;
  unsigned visits_ = 0;
};

}  // namespace pysmooth::PYSMOOTH_ISA
