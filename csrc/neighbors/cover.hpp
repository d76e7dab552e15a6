// The greedy packing: in order of rows, each point that no chosen one has within its radius.
#pragma once

#include "grid/points.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

// Returns how many points were chosen. `chosen` needs room for all.
PYSMOOTH_PER_ISA(Index pack_greedily(const Points& points, double squared_radius, Index* chosen,
                                     const Run& run);)

PYSMOOTH_INLINE Index find_cover(const Points& points, double squared_radius, Index* chosen,
                                 const Run& run) {
  return PYSMOOTH_DISPATCH(pack_greedily)(points, squared_radius, chosen, run);
}

}  // namespace pysmooth
