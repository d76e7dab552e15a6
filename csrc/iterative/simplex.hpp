// Barrodale and Roberts' simplex method for a weighted check loss. For *_simd.cpp files only.
//
// A vertex is a polynomial through as many points, its basis, as it has terms. An edge frees one of
// them, and is followed past as many others as the loss falls. Residuals are updated rather than
// found anew, so that rounding amounts to one small change of the responses.
#pragma once

#include "collect/window.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Simplex {
 public:
  enum Outcome {
    kSolved,
    // An edge falls past all the points, which only those left out can stop.
    kUnbounded,
    kStalled,
  };

  explicit Simplex(int most_terms);

  // Makes room for a problem, which the caller then fills in.
  void resize(int terms, Index size);
  PYSMOOTH_INLINE double* weights() const { return columns_[0]; }
  // From the polynomial to start at. None is 0, and no two should tie; in the end those of the
  // basis are 0.
  PYSMOOTH_INLINE double* residuals() const { return columns_[1]; }
  // From term 1 on, for term 0 is all ones.
  PYSMOOTH_INLINE double* term(int t) const { return columns_[3 + t]; }
  // By term: its value at the query; its weighted sums over the points left out above and below
  // the fit; and that of its size over all points.
  Buffer<double> query, above, below, magnitudes;

  // Puts a point on the starting polynomial into the basis, if it is not in its span.
  void adopt(Index point);
  // Among equal losses it ends at the lowest value at the query. `complete` says that no point was
  // left out.
  Outcome solve(double level, bool complete);
  // After that: the least slope of the loss along any edge, as a share of the sums behind it.
  double least_rise = 0;

  // The points of the basis, and the polynomial through given values at them.
  Buffer<Row> basis;
  void interpolate(const double* values, double* beta);

 private:
  struct Crossing {
    double distance, gain;
    Row point;
  };

  void sum_gradient(double level);
  Index list_crossings(int edge, double sign);
  const Crossing* pass_crossings(Index count, double need);
  void move(const Crossing& stop);
  void exchange(int edge, Index point);
  double value_at(const double* beta, Index point) const;
  PYSMOOTH_INLINE double* changes() const { return columns_[2]; }
  // The polynomial that is 1 at one point of the basis and 0 at the others.
  PYSMOOTH_INLINE double* edge(int k) const { return &edges_[k * terms_]; }

  int terms_ = 0;
  Index size_ = 0, padded_ = 0;
  Columns columns_;
  Buffer<double> edges_, gradient_, scratch_;
  Buffer<Row> points_;
  Buffer<Crossing> crossings_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
