// Between a caller's strided arrays and the small contiguous patches in which work is done.
#pragma once

#include "grid/grid.hpp"

namespace pysmooth {

// A line of a patch has room for a whole number of the widest strips of vectors.
constexpr Index kWidestStrip = 64;

// An array of real numbers in the machine's byte order. Strides are in bytes.
struct Strided {
  char* data = nullptr;
  // As in NumPy: 'f', 'i', 'u' or 'b'.
  char kind = 'f';
  int item_size = 8;
  Index strides[kGridAxes] = {};
  // From one series to the next.
  Index between = 0;
};

// Some series on one grid. NaN marks a missing value, as does a weight of zero or NaN.
struct Bundle {
  // One of them.
  Bundle only(Index series) const;

  // Weights without data are ones. Results are floats.
  Strided values, weights, results;
  Index count = 1;
  // Two powers of two, whose product scales the weights to at most 1.
  double weight_factors[2] = {1, 1};
  // What the results are multiplied by.
  double result_factor = 1;
};

// A region of some series, as [series][line][position].
class Patch {
 public:
  PYSMOOTH_INLINE Patch() {}
  PYSMOOTH_INLINE ~Patch() {}

  // Discards the contents.
  void resize(const Region& region, Index count);
  void read(const Grid& grid, const Strided& source, const Region& region, Index count);
  // The same, but it only points to lines that need no conversion. They must not be changed then,
  // nor read beyond their ends.
  void view(const Grid& grid, const Strided& source, const Region& region, Index count);
  void write(const Grid& grid, const Strided& target, double factor) const;

  PYSMOOTH_INLINE double* data() const { return data_; }
  PYSMOOTH_INLINE double* line(Index series, Index line) const {
    return data() + (series * region.lines() + line) * line_step;
  }

  Region region;
  Index count = 0, line_step = 0;

 private:
  Buffer<double> storage_;
  double* data_ = nullptr;
};

// A region's values and weights.
struct PatchPair {
  PYSMOOTH_INLINE PatchPair() {}
  PYSMOOTH_INLINE ~PatchPair() {}

  void read(const Grid& grid, const Bundle& bundle, const Region& region);

  // The values may be a view. The weights are scaled, and have a count of 0 if they are all ones.
  Patch values, weights;
};

// Makes room in a buffer whose contents are not needed.
PYSMOOTH_INLINE double* reserve(Buffer<double>& buffer, Index size) {
  if (buffer.size() < size) buffer = Buffer<double>(), buffer = Buffer<double>(size);
  return buffer.data();
}

// In a patch of results, this marks those that are still to be found.
constexpr double kPending = kInfinity;

// Throws std::invalid_argument, to report an infinite value.
[[noreturn]] void refuse_infinity();

}  // namespace pysmooth
