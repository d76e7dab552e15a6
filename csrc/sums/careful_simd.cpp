#include "sums/careful.hpp"

namespace pysmooth::PYSMOOTH_ISA {

CarefulRoute::CarefulRoute(const Parts& parts)
    : job_(*parts.list[0].job),
      space_(parts.whole.space),
      gathering_(parts),
      sums_(job_),
      frame_(job_.dim),
      moments_(job_.moment_count) {}

CarefulRoute::~CarefulRoute() { count_served(kCareful, served_); }

void CarefulRoute::serve(const Tile& tile, Lanes all, const Vec* at, const OwnFinisher& finisher) {
  gathering_.for_each_group(tile, all, at, [&](Lanes lanes) {
    choose_frame(tile, at);
    for (int moves = 0;; ++moves) {
      sum();
      if (job_.output.care.centre != Care::kMean || moves == 3 || !centre_on_mean(lanes)) break;
    }
    finisher->write_careful(tile, lanes, at, frame_, moments_.data());
  });
  served_ += count_lanes(all);
}

void CarefulRoute::sum() {
  moments_.fill(Vec{}), sums_.start();
  Index blocks = 0;
  gathering_.visit(frame_, [&](const Weighed& block) PYSMOOTH_INLINED {
    sums_.add(block.weights, block.offsets, block.values);
    if (++blocks % kEntriesPerRound == 0) sums_.flush(moments_.data());
  });
  sums_.flush(moments_.data());
}

void CarefulRoute::choose_frame(const Tile& tile, const Vec* at) {
  const int dim = job_.dim;
  const Care& care = job_.output.care;
  const auto extent_of = [&](int j) { return space_.high[j] - space_.low[j]; };
  for (int j = 0; j < dim; ++j) {
    frame_.centre[j] = at[j], frame_.unit[j] = splat(job_.scale[j]);
    if (care.centre == Care::kGiven) {
      for_each_lane(tile.lanes, [&](int lane) {
        frame_.centre[j][lane] = care.centres[Index{tile.rows[lane]} * dim + j];
      });
    }
    if (!care.for_slopes) continue;
    // Powers of the offsets must neither overflow nor, under a huge bandwidth, underflow.
    double extent = extent_of(j);
    if (space_.sphere > 0 && j < 3)
      extent = extent_of(0) + extent_of(1) + extent_of(2) + kEpsilon * space_.sphere;
    if (space_.periods.size() && space_.periods[j] > 0) extent = kInfinity;
    frame_.unit[j] = max(job_.scale[j] / max(sqrt(tile.squared_radius), splat(1e-150)),
                         splat(1 / greater(extent, 1e-300)));
    frame_.unit[j] = min(frame_.unit[j], splat(1e300));
  }
  gathering_.find_nearest(frame_, care.centre >= Care::kNearest);
}

// Returns whether any lane's centre was far enough from its weighted mean to move.
bool CarefulRoute::centre_on_mean(Lanes lanes) {
  const double allowed = job_.output.care.off_centre;
  const Vec* moments = moments_.data();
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

void sum_carefully(const Parts& parts, const Tree& order, Index begin, Index end) {
  const Job& job = *parts.list[0].job;
  CarefulRoute route(parts);
  const OwnFinisher finisher(job.output);
  const Buffer<Vec> at(job.dim);
  for (Index first = begin; first < end; first += kLanes) {
    const Tile tile = start_tile(job, &order.rows[first], end - first);
    const Lanes empty = empty_lanes(tile, job.windows.kernel);
    if (empty) finisher->write_empty(tile, empty);
    load_points(order, first, at.data());
    if (tile.lanes & ~empty) route.serve(tile, tile.lanes & ~empty, at.data(), finisher);
  }
}

}  // namespace pysmooth::PYSMOOTH_ISA
