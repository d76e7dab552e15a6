#include "neighbors/reach.hpp"

#include "neighbors/hits.hpp"

namespace pysmooth {

void find_reach(const Census& census, const ReachRequest& request, const Run& run) {
  if (request.queries.count == 0) return;
  census.space.check_range(request.queries);
  const QueryOrder order(census.space, request.queries, run);
  const bool line = census.space.dim == 1;
  const auto serve = line ? PYSMOOTH_DISPATCH(reach_on_line) : PYSMOOTH_DISPATCH(reach_in_space);
  const Index size = order.tree().size;
  const Index piece = line ? 1 << 15 : queries_per_task(order.tree());
  parallel_ranges(run, size, piece, [&](Index begin, Index end) {
    serve(census, request, order.tree(), begin, end);
  });
}

}  // namespace pysmooth
