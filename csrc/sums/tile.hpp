// What every route does with a tile: start it, and hand its moments on. For *_simd.cpp files only.
#pragma once

#include "sums/finisher.hpp"
#include "sums/job.hpp"
#include "tree/boxes.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The lanes whose radius leaves no point any weight.
PYSMOOTH_INLINE Lanes empty_lanes(const Tile& tile, Kernel kernel) {
  return tile.lanes & ~(kernel.uniform() ? at_most(Vec{}, tile.squared_radius)
                                         : below(splat(1e-300), tile.squared_radius));
}

// Takes the first `count` of `rows`, up to kLanes.
PYSMOOTH_INLINE Tile start_tile(const Job& job, const Row* rows, Index count) {
  const Windows& windows = job.windows;
  // Rows are scattered, and a store that misses the cache holds up all those behind it.
  constexpr int kAhead = 16;
  if (count >= kAhead + kLanes) {
    for (int i = kAhead; i < kAhead + kLanes; ++i)
      __builtin_prefetch(job.output.values + rows[i] * job.output.width, 1);
  }
  const auto row = [&](int lane) { return rows[lane < count ? lane : 0]; };
  Tile tile{rows, first_lanes(count), 0,
            windows.squared_radii
                ? from_lanes([&](int lane) { return windows.squared_radii[row(lane)]; })
                : splat(windows.squared_radius)};
  for (int lane = 0; windows.leave_out && lane < kLanes; ++lane) {
    tile.leave_out |= (windows.leave_out[row(lane)] != 0) << lane;
  }
  return tile;
}

// A route's sums over all points, with bounds that hold for every lane and often for many tiles.
struct Tally {
  PYSMOOTH_INLINE explicit Tally(const Job& job)
      : moments(job.output.layout), error(job.columns), floor(job.columns) {
    moments.compact = !job.windows.kernel.gaussian();
  }

  // The route sets the moments' sums and growth, and the others for each column.
  Moments moments;
  Buffer<double> error, floor;
};

class Accumulator : public Tally {
 public:
  PYSMOOTH_INLINE explicit Accumulator(const Job& job)
      : Tally(job), finisher(job.output), job_(job) {}

  // Takes out the points that leave themselves out. Returns the lanes that the finisher refuses.
  // If each lane has its own floors or errors, they stand in for the tally's.
  PYSMOOTH_INLINE Lanes finish(const Tile& tile, Lanes lanes, const Vec* own_floors = nullptr,
                               const Vec* own_errors = nullptr) {
    const Index* own_points = job_.windows.own_points;
    for (int c = 0; c < job_.columns; ++c) {
      Vec& total = moments.sums[job_.offset(c)];
      Vec errors = own_errors ? own_errors[c] : splat(error[c]);
      Vec floors = own_floors ? own_floors[c] : splat(floor[c]);
      if (const Lanes leaving = tile.leave_out & lanes) {
        const Vec own = from_lanes([&](int lane) {
          if (!(leaving >> lane & 1)) return 0.0;
          const Index row = tile.rows[lane];
          return job_.sample.value(own_points ? own_points[row] : row, c);
        });
        total -= own, floors -= abs(own), errors += kRounding * abs(own);
      }
      moments.errors[c] = errors, moments.floors[c] = max(floors, abs(total) - errors);
    }
    return finisher->certify(tile, lanes, moments);
  }

  const OwnFinisher finisher;

 private:
  const Job& job_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
