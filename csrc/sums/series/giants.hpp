// The few values that dwarf the rest of their column. In a series their errors would swamp the
// others' sums far around, so it leaves them out, and each query adds them directly.
#pragma once

#include "sums/sample.hpp"

namespace pysmooth {

struct Cells;

struct Giants {
  Giants() = default;
  // Finds the giants. If there are too many, it takes none.
  explicit Giants(const Sample& sample);

  // Sets their values among the binned points to zero.
  void remove_from(Cells& cells) const;

  // Of kFan points each, laid out as in the tree.
  Index blocks = 0;
  Buffer<double> coordinates, values;
  // For each column, the size above which a value is a giant.
  Buffer<double> limits;
};

}  // namespace pysmooth
