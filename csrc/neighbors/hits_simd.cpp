#include "neighbors/hits.hpp"

#include "neighbors/sorted_lists.hpp"
#include "neighbors/tile_search.hpp"

namespace pysmooth::PYSMOOTH_ISA {
namespace {

// A collector that keeps everything within its bounds.
struct Gatherer {
  PYSMOOTH_INLINE void add(Lanes lanes, Vec squared, Index position) {
    if (++calls > room) {
      for (Buffer<Hit>& some : hits) some.grow(2 * calls);
      room = 2 * calls;
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      hits[lane][counts[lane]] = {squared[lane], rows[position]};
      counts[lane] += lanes >> lane & 1;
    }
  }
  Vec bound;
  const Row* rows;
  Buffer<Hit> hits[kLanes];
  Index counts[kLanes], calls = 0, room = 0;
};

}  // namespace

void list_nearest(const Space& space, const Tree& tree, const Tree& order, Index begin, Index end,
                  Index k, HitSink& sink) {
  with_dim(space.metric().loops(tree.dim), [&]<int kDim> {
    TileSearch<kDim> search(space, tree);
    SortedLists<Row> lists(k, tree.rows.data());
    Buffer<Hit> hits(k);
    for (Index first = begin; first < end; first += kLanes) {
      const Lanes lanes = search.load_tile(order, first, end);
      for_each_lane(lanes, [&](int lane) { sink.expect(order.rows[first + lane]); });
      lists.clear();
      search.run(lanes, lists);
      for_each_lane(lanes, [&](int lane) {
        for (Index place = 0; place < k; ++place) {
          hits[place] = {lists.squared(place)[lane], static_cast<Index>(lists.label(place)[lane])};
        }
        sink.take(order.rows[first + lane], hits.data(), k);
      });
    }
  });
}

void list_within(const Space& space, const Tree& tree, const Tree& order, Index begin, Index end,
                 const double* squared_radii, HitSink& sink) {
  with_dim(space.metric().loops(tree.dim), [&]<int kDim> {
    TileSearch<kDim> search(space, tree);
    Gatherer gatherer;
    gatherer.rows = tree.rows.data();
    Buffer<Hit> sorted;
    Buffer<Row> scratch;
    for (Index first = begin; first < end; first += kLanes) {
      const Lanes lanes = search.load_tile(order, first, end);
      for_each_lane(lanes, [&](int lane) { sink.expect(order.rows[first + lane]); });
      gatherer.bound =
          from_lanes([&](int lane) { return squared_radii[order.rows[first + lane]]; });
      gatherer.calls = 0;
      for (Index& count : gatherer.counts) count = 0;
      search.run(lanes, gatherer);
      for_each_lane(lanes, [&](int lane) {
        const Index count = gatherer.counts[lane];
        if (count > 4096) checkpoint();
        sorted.grow(count);
        sort_hits(gatherer.hits[lane].data(), count, sorted.data(), scratch);
        sink.take(order.rows[first + lane], sorted.data(), count);
      });
    }
  });
}

}  // namespace pysmooth::PYSMOOTH_ISA
