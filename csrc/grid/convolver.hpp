// The grid route: a slab's moments as convolutions along one axis after another.
#pragma once

#include "grid/patch.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

// Each task has its own. It keeps what the slabs of different series have in common.
class Convolver {
 public:
  PYSMOOTH_INLINE Convolver() {}
  virtual ~Convolver();

  // Fills `results`, whose region is the slab. Where it cannot certify a result it writes kPending,
  // and it returns a bit for each series that has one. On several axes, `largest` bounds the size
  // of the values that lie beyond the grid's `near` limit.
  virtual unsigned smooth(const Bundle& bundle, double largest, Patch& results) = 0;
};

// On several axes the kernel must be the Gaussian. `largest_size` is of one series, and passes over
// NaN.
PYSMOOTH_PER_ISA(Convolver* new_convolver(const Grid& grid);
                 double largest_size(const Patch& patch);)

}  // namespace pysmooth
