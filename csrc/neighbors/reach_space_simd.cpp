// The reach in several columns: by lists for a small k, and by shells for a large one.
#include "neighbors/reach.hpp"
#include "neighbors/shell.hpp"
#include "neighbors/sorted_lists.hpp"
#include "neighbors/tile_search.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// Shells thicken with the dimension, so lists stay cheaper for longer (bench row C1k).
PYSMOOTH_INLINE Index longest_list(int dim) { return kLanes * (dim < 4 ? 12 * dim : 64); }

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
void reach_by_lists(const Census& census, const ReachRequest& request, const Tree& order,
                    Index begin, Index end) {
  const Index length = lesser(request.k + request.exclude_location, census.tree.size);
  TileSearch<kDim> search(census.points, census.tree);
  SortedLists<double, kMerged> lists(length, census.of_point.data());
  for (Index first = begin; first < end; first += kLanes) {
    const Lanes lanes = search.load_tile(order, first, end);
    const Vec ranks = from_lanes([&](int lane) {
      return static_cast<double>(request.rank(census, order.rows[first + lane]));
    });
    Vec reach = splat(request.at_least);
    Quorum quorum{reach, ranks, census.of_point.data()};
    if (request.at_least > 0) search.run(lanes, quorum);
    if (const Lanes sparse = lanes & below(Vec{}, quorum.missing)) {
      lists.clear();
      search.run(sparse, lists);
      Vec found = lists.bound, missing = ranks;
      for (Index place = 0; kMerged && place < length; missing -= lists.label(place++)) {
        found = missing > 0 ? lists.squared(place) : found;
      }
      reach = select(sparse, found, reach);
    }
    for_each_lane(lanes,
                  [&](int lane) { request.squared[order.rows[first + lane]] = reach[lane]; });
  }
}

}  // namespace

void reach_in_space(const Census& census, const ReachRequest& request, const Tree& order,
                    Index begin, Index end) {
  with_dim(order.dim, [&]<int kDim> {
    if constexpr (kDim != 1) {
      if (request.k <= longest_list(order.dim)) {
        const auto serve = census.merged ? reach_by_lists<kDim, true> : reach_by_lists<kDim, false>;
        return serve(census, request, order, begin, end);
      }
      Shell<kDim> shell(census, request.at_least);
      for (Index i = begin; i < end; ++i) {
        request.squared[order.rows[i]] =
            shell.squared_reach(order, i, request.rank(census, order.rows[i]));
      }
    }
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA
