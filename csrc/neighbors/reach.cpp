#include "neighbors/reach.hpp"

#include <algorithm>

namespace pysmooth {

void find_reach(const Census& census, const ReachRequest& request, const Run& run) {
  if (request.queries.count == 0) return;
  census.points.check_range(request.queries.at, request.queries.count);
  const QueryOrder order(census.points, request.queries, run);
  const bool line = census.points.dim == 1;
  const auto serve = line ? PYSMOOTH_DISPATCH(reach_on_line) : PYSMOOTH_DISPATCH(reach_in_space);
  const Index size = order.tree().size;
  const Index piece = line ? 1 << 15 : std::clamp<Index>(size / 16 / kFan * kFan, kFan, 1024);
  parallel_ranges(run, size, piece, [&](Index begin, Index end) {
    serve(census, request, order.tree(), begin, end);
  });
}

}  // namespace pysmooth
