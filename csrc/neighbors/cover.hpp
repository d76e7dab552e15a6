// The greedy packing: in order of rows, each point that no chosen one has within its radius.
#pragma once

#include "runtime/dispatch.hpp"
#include "tree/space.hpp"

namespace pysmooth {

// Returns how many points were chosen. `chosen` needs room for all.
PYSMOOTH_PER_ISA(Index pack_greedily(const Space& space, double squared_radius, Index* chosen,
                                     const Run& run);)

}  // namespace pysmooth
