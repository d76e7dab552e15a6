// The searches that list points: the k nearest, and all within a radius.
#pragma once

#include "runtime/dispatch.hpp"
#include "tree/space.hpp"

namespace pysmooth {

struct Hit {
  double squared;
  // The row of `Space::x`.
  Index point;
};

// Receives a query's hits, by distance and then by point. Each task has one of its own.
class HitSink {
 public:
  // Announces that this query is being searched, so that the sink can prefetch its outputs.
  virtual void expect(Index query) const = 0;
  virtual void take(Index query, const Hit* hits, Index count) = 0;

 protected:
  ~HitSink() = default;
};

// Writes the hits to `sorted`, by distance and then by point.
void sort_hits(const Hit* hits, Index count, Hit* sorted, Buffer<Row>& scratch);

// Each serves the queries [begin, end) of `order`. There are at least k points, and one squared
// radius for each query.
PYSMOOTH_PER_ISA(void list_nearest(const Space& space, const Tree& tree, const Tree& order,
                                   Index begin, Index end, Index k, HitSink& sink);
                 void list_within(const Space& space, const Tree& tree, const Tree& order,
                                  Index begin, Index end, const double* squared_radii,
                                  HitSink& sink);)

// The number of queries in a task. Even a few queries are split up, since each may be slow.
PYSMOOTH_INLINE Index queries_per_task(const Tree& order) {
  return lesser<Index>(ceil_div(order.size, 16 * kFan) * kFan, 1024);
}

}  // namespace pysmooth
