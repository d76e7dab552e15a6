#include "sums/tree_route.hpp"

namespace pysmooth::PYSMOOTH_ISA {

TreeRoute::TreeRoute(const Job& job)
    : job_(job), neighbourhood_(job), direct_(job), sums_(job), frame_(job.dim), at_(job.dim) {}

TreeRoute::~TreeRoute() {
  for (int route = 0; route < kRoutes; ++route) count_served(Route(route), served_[route]);
}

void TreeRoute::serve(const Tile& tile, Lanes lanes, const Tree& order, Index first) {
  load_points(order, first, at_.data());
  const Lanes empty =
      lanes & ~(job_.windows.kernel.uniform() ? at_most(Vec{}, tile.squared_radius)
                                              : below(splat(1e-300), tile.squared_radius));
  if (empty) sums_.finisher->write_empty(tile, empty);
  served_[kDirect] += count_lanes(empty);
  if (lanes & ~empty) attempt(tile, lanes & ~empty, job_.route == kCareful);
}

void TreeRoute::attempt(const Tile& tile, Lanes lanes, bool careful) {
  if (!neighbourhood_.collect(tile, lanes, at_.data(), careful, sums_)) {
    double middle;
    const int axis = neighbourhood_.widest_axis(middle);
    const Lanes lower = lanes & below(at_[axis], splat(middle));
    attempt(tile, lower, careful);
    return attempt(tile, lanes & ~lower, careful);
  }
  if ((work_ += (neighbourhood_.size() + 16) * job_.moment_count) > 1 << 16)
    work_ = 0, checkpoint();
  if (careful) return sum_carefully(tile, lanes);
  direct_.add(tile, at_.data(), nullptr, neighbourhood_.list(), neighbourhood_.size(),
              sums_.moments.sums.data());
  const Lanes doubtful = sums_.finish(tile, lanes);
  served_[neighbourhood_.used_proxies() ? kProxies : kDirect] += count_lanes(lanes & ~doubtful);
  if (doubtful) attempt(tile, doubtful, true);
}

void TreeRoute::sum_carefully(const Tile& tile, Lanes lanes) {
  choose_frame(tile);
  for (int moves = 0;; ++moves) {
    sums_.moments.sums.fill(Vec{});
    direct_.add(tile, at_.data(), &frame_, neighbourhood_.list(), neighbourhood_.size(),
                sums_.moments.sums.data());
    if (job_.output.care.centre != Care::kMean || moves == 3 || !centre_on_mean(lanes)) break;
  }
  sums_.finisher->write_careful(tile, lanes, at_.data(), frame_, sums_.moments.sums.data());
  served_[kCareful] += count_lanes(lanes);
}

void TreeRoute::choose_frame(const Tile& tile) {
  const int dim = job_.dim, columns = job_.columns;
  const Care& care = job_.output.care;
  const Space& space = job_.sample.space;
  for (int j = 0; j < dim; ++j) {
    frame_.centre[j] = at_[j], frame_.unit[j] = splat(job_.scale[j]);
    if (care.centre == Care::kGiven) {
      for_each_lane(tile.lanes, [&](int lane) {
        frame_.centre[j][lane] = care.centres[Index{tile.rows[lane]} * dim + j];
      });
    }
    if (!care.for_slopes) continue;
    // Powers of the offsets must neither overflow nor, under a huge bandwidth, underflow.
    const double extent = greater(space.high[j] - space.low[j], 1e-300);
    frame_.unit[j] =
        max(job_.scale[j] / max(sqrt(tile.squared_radius), splat(1e-150)), splat(1 / extent));
    frame_.unit[j] = min(frame_.unit[j], splat(1e300));
  }
  Vec nearest = splat(kInfinity);
  const Vec closest = select(tile.leave_out, Vec{}, splat(-1));
  for (Index e = 0; e < neighbourhood_.size(); ++e) {
    const Blocks entry = neighbourhood_.list()[e];
    for (Index point = 0; point < entry.count * kFan; ++point) {
      const double* x = entry.coordinates + point / kFan * dim * kFan;
      const double* v = entry.values + point / kFan * columns * kFan + point % kFan;
      bool valued = false;
      for (int c = 0; c < columns && !valued; ++c) valued = v[c * kFan] != 0;
      if (!valued) continue;
      const Vec squared = squared_distance<0>(at_.data(), x, point % kFan, job_.scale, dim);
      const Mask nearer = (squared < nearest) & (squared > closest);
      nearest = nearer ? squared : nearest;
      for (int j = 0; care.centre >= Care::kNearest && j < dim; ++j) {
        frame_.centre[j] = nearer ? splat(x[j * kFan + point % kFan]) : frame_.centre[j];
      }
    }
  }
  if (!job_.windows.kernel.gaussian()) return;
  frame_.nearest = nearest < kInfinity ? nearest : Vec{};
  frame_.log2_factor = select(below(Vec{}, frame_.nearest),
                              kHalfLog2E * frame_.nearest / tile.squared_radius, Vec{});
}

// Returns whether any lane's centre was far enough from its weighted mean to move.
bool TreeRoute::centre_on_mean(Lanes lanes) {
  const double allowed = job_.output.care.off_centre;
  const Vec* moments = sums_.moments.sums.data();
  Lanes moved = 0;
  for (int j = 0; j < job_.dim; ++j) {
    const Vec mean = moments[1 + j] / moments[0];
    const Vec square = moments[job_.monomials.times_variable(1 + j, j)] / moments[0];
    const Vec centre = frame_.centre[j] + mean / frame_.unit[j];
    const Lanes off =
        lanes & below(allowed * square, mean * mean) & below(Vec{}, abs(centre - frame_.centre[j]));
    frame_.centre[j] = select(off, centre, frame_.centre[j]);
    moved |= off;
  }
  return moved != 0;
}

void sum_by_tree(const Job& job, const Tree& order, Index begin, Index end) {
  TreeRoute route(job);
  for (Index first = begin; first < end; first += kLanes) {
    const Tile tile = start_tile(job, &order.rows[first], end - first);
    route.serve(tile, tile.lanes, order, first);
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
