// A set of points with its metric, and the tree over it once something needs one.
#pragma once

#include "grid/tree.hpp"

namespace pysmooth {

// Whether no value is infinite or NaN. Unless `copy` is null, it gets the values in the same pass.
bool all_finite(const double* values, Index count, double* copy);

// The lowest and highest value in each column of a row-major matrix without NaN.
void column_bounds(const double* x, Index size, int dim, double* low, double* high);

// Squared distances are the sum over columns of ((x - a) * scale)^2, added in order and unfused.
// Where the scale is a power of two, that decides a ball's edge as the unscaled coordinates would.
class Points {
 public:
  // `x` is row-major, finite, not empty, and outlives this object.
  Points(const double* x, Index size, int dim, const double* scale);
  ~Points();
  Points(const Points&) = delete;

  const Tree& tree(const Run& run) const;
  // Writes the rows in the tree's order, which for one column is a stable sort.
  void order(Index* rows, const Run& run) const;
  // Throws std::invalid_argument if a squared distance to these queries could overflow.
  void check_range(const double* at, Index count) const;

  const double* const x;
  const Index size;
  const int dim;
  Buffer<double> scale, low, high;

 private:
  struct Caches;
  Caches* caches_ = nullptr;
};

// Where to evaluate: the rows of `at`, or the points themselves if that is null.
struct Queries {
  const double* at = nullptr;
  Index count = 0;
};

// The queries in an order that keeps neighbours together.
class QueryOrder {
 public:
  // `subset` lists `count` of the queries, or is null for all.
  QueryOrder(const Points& points, Queries queries, const Run& run, const Row* subset = nullptr,
             Index count = 0);
  ~QueryOrder();
  QueryOrder(const QueryOrder&) = delete;
  PYSMOOTH_INLINE const Tree& tree() const { return *tree_; }

 private:
  const Tree* tree_;
  bool owned_;
};

}  // namespace pysmooth
