// The output of a pass over one part of each window; see sums/parts.hpp. Its finisher, in
// finish/part_simd.cpp, adds up the parts.
#pragma once

#include "sums/accumulate.hpp"

namespace pysmooth {

// From moments along the sphere's three axes to moments north and east, one factor at a time.
struct Rotation {
  // A value is a moment of the input or, past those, the result of a step.
  struct Step {
    int direction;
    Row values[3];
  };

  explicit Rotation(const MomentLayout& layout);

  Index inputs;
  Buffer<Step> steps;
  // By monomial: its value, or -1 if it is 0; and the steps needed up to it.
  Buffer<Row> results, steps_until;
};

// The parts that are summed ahead of each query's main one. A query's are consecutive.
struct Carried {
  // The numbers stored for a part: its moments and then three for each column. Those are the error
  // bounds of its lowest and of its highest moments, and its floor.
  PYSMOOTH_INLINE static Index width(const MomentLayout& layout) {
    return layout.count + 3 * layout.columns;
  }

  Index count = 0;
  const Row* queries = nullptr;
  // By part, and [part][axis].
  const double *factors = nullptr, *shifts = nullptr;
  double* sums = nullptr;
  // By query: its first part, or -1. Null if there are none.
  const Row* first = nullptr;
};

struct PartOutput : Output {
  const Output& whole;
  const Sample& sample;
  const Windows& windows;
  Carried carried;
  // For each query of the pass, the number of its carried part. Null in the pass of the main parts.
  const Row* parts = nullptr;
  // The main parts' factor.
  double factor = 1;
  // In squared radii: a Gaussian's images beyond this were left out.
  double cut = 0;
  const Rotation* rotation = nullptr;
};

}  // namespace pysmooth
