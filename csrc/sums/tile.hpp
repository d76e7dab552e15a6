// Nearby queries, one per vector lane, and their sums. For *_simd.cpp files only.
#pragma once

#include "grid/boxes.hpp"
#include "sums/job.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// The relative error allowed for in a directly summed moment: its terms' own, and the sum's.
constexpr double kRounding = 32 * kEpsilon;

struct Tile {
  // Takes the first `count` of `rows`, up to kLanes.
  PYSMOOTH_INLINE void start(const Job& job, const Row* query_rows, Index count) {
    const Request& request = job.request;
    rows = query_rows, lanes = first_lanes(count), leave_out = 0;
    // Rows are scattered, and a store that misses the cache holds up all those behind it.
    constexpr int kAhead = 16;
    if (count >= kAhead + kLanes) {
      for (int i = kAhead; i < kAhead + kLanes; ++i)
        __builtin_prefetch(job.output + rows[i] * job.output_width, 1);
    }
    const auto row = [&](int lane) { return rows[lane < count ? lane : 0]; };
    squared_radius = request.squared_radii
                         ? from_lanes([&](int lane) { return request.squared_radii[row(lane)]; })
                         : splat(request.squared_radius);
    for (int lane = 0; request.leave_out && lane < kLanes; ++lane) {
      leave_out |= (request.leave_out[row(lane)] != 0) << lane;
    }
  }

  const Row* rows;
  Lanes lanes, leave_out;
  Vec squared_radius;
};

struct Sums {
  PYSMOOTH_INLINE explicit Sums(const Job& job)
      : moments(job.moment_count), error(job.columns), floor(job.columns) {}

  Buffer<Vec> moments;
  // Beyond kRounding, a moment of degree k in column c is off by at most error[c] * growth^k.
  // floor[c] is a lower bound on the sum of K |value|. All three hold for every lane.
  Buffer<double> error, floor;
  double growth = 0;
};

// The careful route's coordinates: monomials are of (x - centre) * unit, and Gaussian weights are
// relative to that at the squared distance `nearest`.
struct Frame {
  PYSMOOTH_INLINE explicit Frame(int dim) : centre(dim), unit(dim) {}

  Buffer<Vec> centre, unit;
  Vec nearest;
};

}  // namespace pysmooth::PYSMOOTH_ISA
