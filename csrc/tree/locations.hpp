// Rows grouped by their place, so that tied data is visited once for each distinct location.
#pragma once

#include "runtime/parallel.hpp"

namespace pysmooth {

// Locations are numbered in order of their first rows.
class Locations {
 public:
  // Grouping costs a pass of hashing, so kIfCommon does it only where a fixed sample shows ties.
  enum Merging { kIfCommon, kAlways, kNever };

  // `row_x` is row-major, and outlives this object.
  Locations(const double* row_x, Index rows, int dim, Merging merging, const Run& run);

  // Whether any rows were merged. If not, each row is a location, and `of_row` and `counts` are
  // empty.
  bool merged() const { return size < rows; }

  // Adds up the rows' values, [row][width], by location.
  void total(const double* values, Index width, double* totals) const;

  // Gives each row its location's entry, in place: `values` has room for all rows.
  template <class T>
  void spread(T* values, Index width) const {
    // A row's location number is at most its row number, so going backwards overwrites nothing that
    // is still needed.
    for (Index row = rows - 1; merged() && row > 0; --row) {
      for (Index i = 0; i < width; ++i) values[row * width + i] = values[of_row[row] * width + i];
    }
  }

  const Index rows;
  const int dim;
  const double* x;
  Index size;
  // Each row's location, and each location's number of rows.
  Buffer<Index> of_row, counts;

 private:
  Buffer<double> distinct_;
};

// Each location's total weight and weighted mean responses. Without ties, those are the rows' own.
class Pooled {
 public:
  // Null weights are ones, here and below. The arrays outlive this object.
  Pooled(const Locations& locations, const double* row_weights, const double* row_y, int responses);

  const double *weights, *y;
  const int responses;

 private:
  Buffer<double> totals_, means_;
};

}  // namespace pysmooth
