// One query's weighted points with the terms of its polynomial, and sums over them. For *_simd.cpp
// files only. Lanes are points here, so that each query can take its own number of steps.
#pragma once

#include "collect/pass.hpp"
#include "finish/normal_equations.hpp"

namespace pysmooth::PYSMOOTH_ISA {

// Arrays of equal length, with room for a vector past their end.
class Columns {
 public:
  // Discards the contents.
  PYSMOOTH_INLINE void resize(int columns, Index size) {
    // An odd number of cache lines keeps the columns out of each other's cache sets.
    stride_ = ((ceil_div(size, kFan) + 1) | 1) * kFan;
    if (storage_.size() < columns * stride_) storage_ = Buffer<double>(columns * stride_ * 5 / 4);
  }
  PYSMOOTH_INLINE double* operator[](Index column) const {
    return storage_.data() + column * stride_;
  }
  PYSMOOTH_INLINE void swap(Columns& other) {
    const Index stride = stride_;
    storage_.swap(other.storage_), stride_ = other.stride_, other.stride_ = stride;
  }

 private:
  Buffer<double> storage_;
  Index stride_ = 0;
};

// The variance of a sum over clusters, and Satterthwaite's degrees of freedom for it.
struct Sandwich {
  double variance, freedom;
};

// A term is a monomial of (offset - centre) * unit, where the offset is from the query in the
// space's scale. The centre is the heaviest point, so that its ties add exactly 0 to every slope.
class Window {
 public:
  explicit Window(const Pass& pass);

  PYSMOOTH_INLINE int degree_of(int term) const {
    return design.layout.monomials.degree[design.monomial[term]];
  }
  // The terms up to a degree come first.
  int terms_up_to(int degree) const;

  // Computes the terms from `offsets`.
  void make_terms();

  // Evaluates the polynomial of the first `count` terms at one vector of points, starting at point
  // i. `at_query` evaluates the whole polynomial at the query.
  PYSMOOTH_INLINE Vec polynomial(const double* beta, int count, Index i) const {
    Vec sum = splat(beta[0]);
    for (int t = 1; t < count; ++t) sum = fma(splat(beta[t]), load(terms[t] + i), sum);
    return sum;
  }
  double at_query(const double* beta) const;
  // Evaluates it at every point.
  void evaluate(const double* beta, int count, double* out) const;
  // Rewrites it in the monomials of the offsets from the query, in the space's scale.
  void about_query(const double* beta, int count, double* out) const;
  // The polynomial's derivative at the query along an axis, in the space's scale.
  double slope(const double* beta, int axis);

  // The sum of weight times each of the first `count` terms.
  void project(const double* weights, int count, double* sums) const;
  // Writes into `moments` the weighted sums of the products of the first `count` terms.
  void cross(const double* weights, int count);
  // Applies the rank rule to `moments`, which must be of all terms, and sets `kept`.
  void find_rank();
  // The highest degree that has all its terms among the first `count`.
  int full_degree(int count) const;
  // Solves the normal equations in `moments` for those of the first `count` terms that are kept,
  // and overwrites `right`. Returns the smallest ratio of a pivot to its term's sum of squares.
  double solve(int count, double* right);
  // The least pivot of the last solve, as a share of the total weight.
  double least_pivot = 0;

  // Adds to `own` the terms of one copy, on a cycle, of a row at the query.
  void add_own(const double* offset, double weight);
  // Adds up `parts` over the copies of each row, and returns the sum of the squared totals.
  double squares_by_row(const double* parts);
  // The cluster-robust variance of the sum of scores[i] * z(i), where z is a polynomial whose sum
  // under `weights` is 1.
  Sandwich sandwich(const double* z, int count, const double* scores, const double* weights);

  // Warm starts. `remember` stores a polynomial, and `recall` re-expands it about the present
  // window's centre. `recall` returns false if that centre has moved by more than `farthest` units.
  void remember(const double* beta, Index slot = 0);
  bool recall(double* beta, Index slot = 0, double farthest = 4);
  PYSMOOTH_INLINE void forget(Index slot = 0) { *memory(slot) = 0; }

  const Design& design;
  const int dim;
  // `padded` is a whole number of vectors. The points past `size` have zeros everywhere.
  Index size = 0, padded = 0;
  // Column 0 holds the kernel weights, and the values follow. Values that come from the sample are
  // already multiplied by the kernel weight.
  Columns values;
  // Term 0 is all ones, and is not stored.
  Columns offsets, terms;
  // Whether a row may be here several times, as a copy on a cycle or in several parts.
  const bool repeats;
  // Each point's row. It is filled only if the pass lists rows, and they may repeat or have labels.
  Buffer<Row> rows;
  // One entry per axis. `place` is the query's coordinate, and `reach` the farthest point's
  // distance from the centre. Offsets that differ by less than `blur` differ only by rounding.
  Buffer<double> place, centre, unit, reach, blur;
  // `query` holds the terms at the query. `own` is their weighted sum over all copies of a row that
  // lies at the query.
  Buffer<double> query, own;
  double radius = 0;
  // Laid out for NormalEquations, and alike in every lane.
  Buffer<Vec> moments;
  Buffer<bool> kept;

 private:
  template <int kSize>
  void cross_few(const double* weights);
  void cross_many(const double* weights, int count);
  void cross_surface(const double* weights);
  template <int kLow, int kHigh>
  void sum_surface(const double* weights, double* sums) const;
  void move_centre(double* beta, int axis, double shift) const;
  template <int kSize>
  double solve_sized(int count, double* right);
  // A slot holds a flag for being in use, then the coefficients, the centre and the units.
  double* memory(Index slot);

  const RowTable* const table_;
  // Whether the design is a quadratic on two axes, as a surface's intervals need. It has loops of
  // its own.
  const bool surface_;
  Buffer<Vec> scratch_;
  Buffer<double> slopes_, by_label_, by_row_;
  Buffer<double> memories_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
