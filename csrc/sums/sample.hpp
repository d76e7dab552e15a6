// The columns of values that kernel weights multiply.
#pragma once

#include "tree/space.hpp"

namespace pysmooth {

// With `weighted`, column 0 is the weights and the others are weights times values; without, the
// columns are the values. Each is scaled by a power of two so that no sum overflows.
class Sample {
 public:
  // `weights` may be null for ones. `values` is row-major. Both outlive this object.
  Sample(const Space& space, bool weighted, const double* weights, const double* values,
         int value_columns);
  // The given points of another sample, or all if that is null, each times its multiplier. They
  // are the points of `space`, and keep their factors.
  Sample(const Sample& whole, const Space& space, const Row* points, const double* multipliers);
  ~Sample();
  Sample(const Sample&) = delete;

  PYSMOOTH_INLINE double value(Index row, int column) const {
    const double weight = weights_ ? weights_[row] * factors[0] : 1;
    if (column < weighted) return weight;
    return weight * (values_[row * (columns - weighted) + column - weighted] * factors[column]);
  }

  // 1 if column 0 is all ones, else 0.
  PYSMOOTH_INLINE int unit_columns() const { return weighted && !weights_; }
  // As `value`, for several rows. Its loops only load, so their cache misses overlap.
  void gather(const Row* rows, Index count, int column, double* out) const;
  // The same for consecutive rows.
  void copy(Index first, Index count, int column, double* out) const;

  const Space& space;
  const bool weighted;
  const int columns;
  Buffer<double> factors;

  struct Caches;
  Caches* caches = nullptr;

 private:
  const double* weights_;
  const double* values_;
  Buffer<double> own_weights_, own_values_;
};

// A sample's values in the order of its tree.
struct SortedValues {
  SortedValues(const Sample& sample, const Run& run);

  // [column][point], with zeros past the last point.
  PYSMOOTH_INLINE const double* block(Index number) const {
    return values.data() + number * columns * kFan;
  }
  PYSMOOTH_INLINE Index column_stride() const { return 2 * tree.node_numbers(); }
  // Each node's sum of values, and of absolute values.
  PYSMOOTH_INLINE double* totals(int column, int level) const {
    return sums.data() + column * column_stride() + tree.node_number(level, 0);
  }
  PYSMOOTH_INLINE double* magnitudes(int column, int level) const {
    return totals(column, level) + tree.node_numbers();
  }

  const Tree& tree;
  const int columns;
  Buffer<double> values, sums;
};

// Consecutive blocks of points, or of their proxies.
struct Blocks {
  const double* coordinates;
  const double* values;
  Index count;
};

}  // namespace pysmooth
