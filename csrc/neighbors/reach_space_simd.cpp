// The distance to the k-th nearest row, in several columns. Cheap tests show that most queries have
// enough rows within the floor, `at_least`. The rest are searched with sorted lists for a small k,
// and by shells for a large one.
#include "neighbors/reach.hpp"
#include "neighbors/shell.hpp"
#include "neighbors/sorted_lists.hpp"
#include "neighbors/tile_search.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// The largest k for sorted lists. It grows with the dimension, because shells get thicker (bench
// row C1k).
PYSMOOTH_INLINE Index longest_list(int dim) { return lesser(24 * dim - 12, 200); }

// Looks for one node that has enough rows and lies wholly within the floor of every query in a
// tile.
template <int kDim>
class Witness {
 public:
  Witness(const Census& census, double at_least)
      : census_(census), at_least_(at_least), box_(2 * census.tree.dim) {}

  PYSMOOTH_INLINE bool vouches(const Vec* at, Lanes lanes, double rank) {
    const Tree& tree = census_.tree;
    enclose_lanes(at, lanes, tree.dim, &box_[0], &box_[tree.dim]);
    // The parent that served the last tile usually serves again.
    int nearest;
    if (level_ >= 0 && serves(rank, nearest)) return true;
    for (level_ = tree.levels - 1, parent_ = 0; level_ >= 0; --level_) {
      if (serves(rank, nearest)) return true;
      if (nearest < 0) break;
      parent_ = parent_ * kFan + nearest;
    }
    level_ = -1;
    return false;
  }

 private:
  // Whether a child of the present parent is such a node. If not, `nearest` gets the nearest child
  // that has enough rows, or -1.
  PYSMOOTH_INLINE bool serves(double rank, int& nearest) const {
    const Tree& tree = census_.tree;
    double least = kInfinity;
    nearest = -1;
    for (int part = 0; part < kParts; ++part) {
      const Gap gap =
          gap_to_children<kDim>(&box_[0], &box_[tree.dim], tree.boxes_under(level_, parent_), part,
                                census_.space.metric(), tree.dim);
      const Index first = tree.node_number(level_, parent_ * kFan + part * kLanes);
      const Lanes enough = at_most(splat(rank), load(&census_.of_node[first]));
      if (enough & at_most(gap.far, splat(at_least_))) return true;
      const Vec near = select(enough, gap.near, splat(kInfinity));
      if (min_lanes(near) >= least) continue;
      least = min_lanes(near);
      nearest = part * kLanes + __builtin_ctz(at_most(near, splat(least)));
    }
    return false;
  }

  const Census& census_;
  const double at_least_;
  Buffer<double> box_;
  int level_ = -1;
  Index parent_ = 0;
};

// A collector that retires a lane once enough rows lie within its bound.
struct Quorum {
  PYSMOOTH_INLINE void add(Lanes lanes, Vec, Index position) {
    missing -= select(lanes, splat(rows[position]), Vec{});
    bound = missing > 0 ? bound : splat(-1);
  }
  Vec bound, missing;
  const double* rows;
};

template <int kDim, bool kMerged>
void reach_by_tiles(const Census& census, const ReachRequest& request, const Tree& order,
                    Index begin, Index end) {
  const bool listing = request.k <= longest_list(order.dim);
  // Counting costs much less than listing, for each row.
  const bool counting = request.at_least > 0 && request.k <= 4 * longest_list(order.dim);
  const Index length = listing ? lesser(request.k + request.exclude_location, census.tree.size) : 0;
  TileSearch<kDim> search(census.space, census.tree);
  Witness<kDim> witness(census, request.at_least);
  SortedLists<double, kMerged> lists(length, census.of_point.data());
  Shell<kDim> shell(census, request.at_least);
  for (Index first = begin; first < end; first += kLanes) {
    const Lanes lanes = search.load_tile(order, first, end);
    const Row* queries = &order.rows[first];
    const Vec ranks = from_lanes(
        [&](int lane) { return static_cast<double>(request.rank(census, queries[lane])); });
    Vec reach = splat(request.at_least);
    Lanes sparse = lanes;
    if (request.at_least > 0 && witness.vouches(search.tile(), lanes, max_lanes(ranks))) {
      sparse = 0;
    } else if (counting) {
      Quorum quorum{reach, ranks, census.of_point.data()};
      search.run(lanes, quorum);
      sparse &= below(Vec{}, quorum.missing);
    }
    if (sparse && listing) {
      lists.clear();
      search.run(sparse, lists);
      Vec found = lists.bound, missing = ranks;
      for (Index place = 0; kMerged && place < length; missing -= lists.label(place++)) {
        found = missing > 0 ? lists.squared(place) : found;
      }
      reach = select(sparse, found, reach);
    }
    for_each_lane(lanes, [&](int lane) {
      request.squared[queries[lane]] = !listing && sparse >> lane & 1
                                           ? shell.squared_reach(order, first + lane, ranks[lane])
                                           : reach[lane];
    });
  }
}

}  // namespace

void reach_in_space(const Census& census, const ReachRequest& request, const Tree& order,
                    Index begin, Index end) {
  with_dim(census.space.metric().loops(order.dim), [&]<int kDim> {
    if constexpr (kDim != 1) {
      const auto serve = census.counts ? reach_by_tiles<kDim, true> : reach_by_tiles<kDim, false>;
      serve(census, request, order, begin, end);
    }
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA
