// A matrix with a row for each row of the data, made of bases that stand side by side.
#pragma once

#include <vector>

#include "runtime/parallel.hpp"

namespace pysmooth {

// Columns of which each row has the same number of entries: all of a polynomial's, one of a
// category's, or four of a cubic spline's.
struct Basis {
  Index column(int entry, Index row) const {
    return first + steps[entry] + (starts ? starts[row] : 0);
  }

  Index first;
  int entries;
  // [entry][row].
  const double* values;
  // By entry; and by row, or null for zeros.
  const Index *steps, *starts;
};

// Null weights are ones.
struct Bases {
  // Writes the weighted sums of the columns' products, [column][column].
  void cross(const double* weights, double* products, const Run& run) const;
  // Adds each column's weighted sum of products with `y`.
  void project(const double* y, const double* weights, double* sums) const;
  // Adds `factor` times the columns' combination to each row.
  void combine(const double* coefficients, double factor, double* out) const;
  // Writes each row's quadratic form in a symmetric matrix.
  void forms(const double* matrix, double* out, const Run& run) const;

  std::vector<Basis> list;
  Index rows = 0, width = 0;
};

}  // namespace pysmooth
