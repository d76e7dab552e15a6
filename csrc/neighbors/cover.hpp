// A greedy packing. It goes through the points in row order, and chooses each one that is not
// within the radius of a point already chosen.
#pragma once

#include "runtime/dispatch.hpp"
#include "tree/space.hpp"

namespace pysmooth {

// Returns how many points were chosen. `chosen` needs room for all.
PYSMOOTH_PER_ISA(Index pack_greedily(const Space& space, double squared_radius, Index* chosen,
                                     const Run& run);)

}  // namespace pysmooth
