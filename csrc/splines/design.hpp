// The model matrix of a penalised spline, and the passes over its rows.
//
// The matrix is never stored. Each pass evaluates the basis functions for a tile of rows, and uses
// them while they are in the cache. Column 0 is the response and column 1 the intercept, so one
// matrix of cross-products holds all that a least-squares problem needs. Every sum is taken in an
// order that depends on the sizes alone, and without fused operations, so its bits are the same on
// any number of threads and on every instruction set.
#pragma once

#include "runtime/dispatch.hpp"
#include "runtime/parallel.hpp"

namespace pysmooth::splines {

// The functions of one column of x.
struct Basis {
  enum Kind { kAbsent, kLine, kLevels, kSpline };

  int kind;
  int column;
  // The number of functions. A spline has three more than it has intervals.
  Index width;
  // A line or a spline is evaluated at x * scale - shift.
  double scale, shift;
  // A spline's ascending knots. They bound width - 1 pieces, of which the outer two are unbounded.
  const double* knots;
  // For each piece: the inverse of its length, and its four functions as [power][function]. They
  // are polynomials in the distance from the piece's knot, divided by that length.
  const double *inverse_lengths, *polynomials;
  // Whether the knots are evenly spaced, so that all the bounded pieces have the same polynomials.
  bool even;
};

// The columns of one term: the functions of `inner`, times those of `outer` if it is present. With
// `outer`, the index of `inner` runs fastest. `inner` must then be a spline, or a line if `outer`
// is levels. A row with a negative level has only zeros.
struct Block {
  Basis inner, outer;
};

struct Design {
  // [row][column].
  const double* x;
  Index rows;
  int columns;
  // They follow the response and the intercept, in this order.
  const Block* blocks;
  int block_count;
  Index width;
};

// Linear combinations of rows, such as the sums over clusters or a filtered series. Combination c
// adds factors[e] times the row rows[e], for e from starts[c] up to starts[c + 1].
struct Combinations {
  Index count;
  const Index *starts, *rows;
  const double* factors;
};

// In all of these, null weights are ones and a null response is zeros.

// Writes the weighted sums of the columns' products, [column][column].
void cross_products(const Design& design, const double* response, const double* weights,
                    double* out, const Run& run);
// The same for combinations of rows, without weights.
void cross_products(const Design& design, const double* response, const Combinations& combinations,
                    double* out, const Run& run);
// Writes each column's sum of products with `values`, and then the sums of those products' squares.
void column_sums(const Design& design, const double* values, double* out, const Run& run);
// Writes each row's product with the coefficients.
void multiply(const Design& design, const double* coefficients, double* out, const Run& run);
// Writes each row's quadratic form in a symmetric matrix.
void quadratic_forms(const Design& design, const double* matrix, double* out, const Run& run);
// The same for combinations of rows.
void quadratic_forms(const Design& design, const double* matrix, const Combinations& combinations,
                     double* out, const Run& run);
// Writes the combinations themselves, [combination][column].
void dense_rows(const Design& design, const Combinations& combinations, double* out,
                const Run& run);

// The loops below take four columns at a time, so their vectors and matrices are padded with zeros.
PYSMOOTH_INLINE Index padded_width(const Design& design) { return (design.width + 6) / 4 * 4; }

}  // namespace pysmooth::splines

namespace pysmooth {

// Each works on the rows or combinations from `begin` up to `end`. Sums are added to `out`, and of
// a symmetric result only the upper triangle is valid.
PYSMOOTH_PER_ISA(namespace splines {
  using pysmooth::splines::Combinations;
  using pysmooth::splines::Design;

  void add_products(const Design& design, const double* response, const double* weights,
                    Index begin, Index end, double* out);
  void add_combined_products(const Design& design, const double* response,
                             const Combinations& combinations, Index begin, Index end, double* out);
  void add_column_sums(const Design& design, const double* values, Index begin, Index end,
                       double* out);
  void multiply_rows(const Design& design, const double* coefficients, Index begin, Index end,
                     double* out);
  void row_forms(const Design& design, const double* matrix, Index begin, Index end, double* out);
  void combined_forms(const Design& design, const double* matrix, const Combinations& combinations,
                      Index begin, Index end, double* out);
  void write_combinations(const Design& design, const Combinations& combinations, Index begin,
                          Index end, double* out);
})

}  // namespace pysmooth
