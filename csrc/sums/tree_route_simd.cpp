#include "sums/tree_route.hpp"

namespace pysmooth::PYSMOOTH_ISA {

TreeRoute::TreeRoute(const Job& job)
    : job_(job), neighbourhood_(job), direct_(job), sums_(job), at_(job.dim), part_{&job} {}

TreeRoute::~TreeRoute() {
  delete careful_;
  for (int route = 0; route < kRoutes; ++route) count_served(Route(route), served_[route]);
}

void TreeRoute::serve(const Tile& tile, Lanes lanes, const Tree& order, Index first) {
  load_points(order, first, at_.data());
  const Lanes empty = lanes & empty_lanes(tile, job_.windows.kernel);
  if (empty) sums_.finisher->write_empty(tile, empty);
  served_[kDirect] += count_lanes(empty);
  if (!(lanes &= ~empty)) return;
  job_.route == kCareful ? fall_back(tile, lanes) : attempt(tile, lanes);
}

void TreeRoute::attempt(const Tile& tile, Lanes lanes) {
  if (!neighbourhood_.collect(tile, lanes, at_.data(), false, sums_)) {
    const Lanes lower = neighbourhood_.lower_lanes(lanes, at_.data());
    attempt(tile, lower);
    return attempt(tile, lanes & ~lower);
  }
  if ((work_ += (neighbourhood_.size() + 16) * job_.moment_count) > 1 << 16)
    work_ = 0, checkpoint();
  direct_.add(tile, at_.data(), neighbourhood_.list(), neighbourhood_.size(),
              sums_.moments.sums.data());
  const Lanes doubtful = sums_.finish(tile, lanes);
  served_[neighbourhood_.used_proxies() ? kProxies : kDirect] += count_lanes(lanes & ~doubtful);
  if (doubtful) fall_back(tile, doubtful);
}

void TreeRoute::fall_back(const Tile& tile, Lanes lanes) {
  if (std::uint8_t* const refused = job_.output.refused)
    return for_each_lane(lanes, [&](int lane) { refused[tile.rows[lane]] = true; });
  if (!careful_) careful_ = new CarefulRoute({job_.sample, &part_, 1});
  careful_->serve(tile, lanes, at_.data(), sums_.finisher);
}

void sum_by_tree(const Job& job, const Tree& order, Index begin, Index end) {
  TreeRoute route(job);
  for (Index first = begin; first < end; first += kLanes) {
    const Tile tile = start_tile(job, &order.rows[first], end - first);
    route.serve(tile, tile.lanes, order, first);
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
