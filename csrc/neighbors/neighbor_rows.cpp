#include "neighbors/neighbor_rows.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "neighbors/hits.hpp"

namespace pysmooth {
namespace {

class RowWriter final : public HitSink {
 public:
  RowWriter(const NeighborRequest& request, const Space& space)
      : request_(request), space_(space), unit_(1 / space.scale[0]) {}

  void expect(Index query) const override {
    if (request_.offsets) return __builtin_prefetch(request_.offsets + query);
    const Index first = query * request_.k, size = std::min<Index>(request_.k, 32);
    for (Index i = 0; i < size + 7; i += 8) {
      const Index place = first + std::min(i, size - 1);
      __builtin_prefetch(request_.distances + place, 1),
          __builtin_prefetch(request_.rows + place, 1);
    }
  }

  void take(Index query, const Hit* hits, Index count) override {
    const Index first = request_.offsets ? request_.offsets[query] : query * request_.k;
    const Index wanted = request_.offsets ? request_.offsets[query + 1] - first : request_.k;
    double* const distances = request_.distances + first;
    Index* const rows = request_.rows + first;
    const Norm norm = space_.norm;
    Index written = 0;
    if (!request_.members) {
      for (const Index size = std::min(count, wanted); written < size; ++written) {
        distances[written] = distance_of(norm, hits[written].squared, unit_);
        rows[written] = hits[written].point;
      }
    }
    for (Index i = 0, end; request_.members && i < count && written < wanted; i = end) {
      for (end = i + 1; end < count && hits[end].squared == hits[i].squared;) ++end;
      const Index added = write_tied(hits + i, end - i, rows + written, wanted - written);
      std::fill_n(distances + written, added, distance_of(norm, hits[i].squared, unit_));
      written += added;
    }
    if (space_.sphere > 0 && space_.dim == 3) to_arcs(query, hits, written, distances);
    if (written < wanted) throw std::logic_error("a search found fewer rows than were counted");
  }

 private:
  void to_arcs(Index query, const Hit* hit, Index count, double* chords) const {
    const double radius = space_.sphere, *at = request_.queries.at + 3 * query;
    for (Index i = 0; i < count; ++i) {
      if (chords[i] < 1.9 * radius) {
        chords[i] = arc_of(chords[i], radius);
        continue;
      }
      // Near the antipode the chord hardly changes with the arc. The point's chord to the antipode
      // supplies the lost digits.
      while (std::sqrt(hit->squared) * unit_ < chords[i]) ++hit;
      const double* x = space_.x + 3 * hit->point;
      const double rest = std::hypot(x[0] + at[0], x[1] + at[1], x[2] + at[2]);
      chords[i] = std::max(2 * radius * std::atan2(chords[i], rest), i ? chords[i - 1] : 0);
    }
  }

  // Writes the lowest rows of equally distant points, and returns how many.
  Index write_tied(const Hit* hits, Index count, Index* rows, Index room) {
    tied_.clear();
    // Each of the i earlier points has a row before all of this point's, so at most room - i of
    // those can be needed.
    for (Index i = 0; i < std::min(count, room); ++i) {
      const Index* start = request_.starts + hits[i].point;
      const Index* members = request_.members + start[0];
      const Index size = std::min(start[1] - start[0], room - i);
      if (count == 1) return std::copy_n(members, size, rows) - rows;
      tied_.insert(tied_.end(), members, members + size);
    }
    const Index size = std::min<Index>(tied_.size(), room);
    std::nth_element(tied_.begin(), tied_.begin() + size, tied_.end());
    std::sort(rows, std::copy_n(tied_.begin(), size, rows));
    return size;
  }

  const NeighborRequest& request_;
  const Space& space_;
  const double unit_;
  std::vector<Index> tied_;
};

}  // namespace

void drop_own_rows(Index queries, Index k, double* distances, Index* rows) {
  for (Index query = 0, to = 0; query < queries; ++query) {
    for (Index from = query * (k + 1); to < (query + 1) * k; ++from, ++to) {
      from += rows[from] == query;
      distances[to] = distances[from], rows[to] = rows[from];
    }
  }
}

void find_neighbors(const Space& space, const NeighborRequest& request, const Run& run) {
  if (request.queries.count == 0) return;
  space.check_range(request.queries);
  const Tree& tree = space.tree(run);
  const QueryOrder queries(space, request.queries, run);
  const Tree& order = queries.tree();
  parallel_ranges(run, order.size, queries_per_task(order), [&](Index begin, Index end) {
    RowWriter writer(request, space);
    if (request.squared_radii) {
      PYSMOOTH_DISPATCH(list_within)(space, tree, order, begin, end, request.squared_radii, writer);
    } else {
      const Index k = std::min(request.k, space.size);
      PYSMOOTH_DISPATCH(list_nearest)(space, tree, order, begin, end, k, writer);
    }
  });
}

}  // namespace pysmooth
