// Barrodale and Roberts' simplex method for a weighted check loss. For *_simd.cpp files only.
//
// A vertex is a polynomial through as many points as it has terms, and those points are its basis.
// A step releases one of them, and follows that edge past other points for as long as the loss
// falls. Residuals are updated and not recomputed, so rounding acts like one small change of the
// responses.
#pragma once

#include "collect/window.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Simplex {
 public:
  enum Outcome {
    kSolved,
    // The loss still falls beyond every given point. Only a point that was left out could stop it.
    kUnbounded,
    kStalled,
  };

  explicit Simplex(int most_terms);

  // Makes room for a problem, which the caller then fills in.
  void resize(int terms, Index size);
  PYSMOOTH_INLINE double* weights() const { return columns_[0]; }
  // The residuals from the starting polynomial. None may be 0, and no two should tie. After
  // solving, those of the basis are 0.
  PYSMOOTH_INLINE double* residuals() const { return columns_[1]; }
  // The values of term t, for t >= 1. Term 0 is all ones.
  PYSMOOTH_INLINE double* term(int t) const { return columns_[3 + t]; }
  // One entry per term. `query` is its value at the query. `above` and `below` are its weighted
  // sums over the left-out points on each side of the fit. `magnitudes` is that of its absolute
  // value over all points.
  Buffer<double> query, above, below, magnitudes;

  // Adds to the basis a point that lies on the starting polynomial, unless the basis already spans
  // it.
  void adopt(Index point);
  // Among equal losses it ends at the lowest value at the query. `complete` says that no point was
  // left out.
  Outcome solve(double level, bool complete);
  // After `solve`: the smallest slope of the loss along any edge, relative to the size of its
  // summands.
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
  const Crossing* search_edge(int edge, double sign, double need);
  void list_crossings(double farthest);
  const Crossing* pass_crossings(double need);
  void move(const Crossing& stop);
  void exchange(int edge, Index point);
  double value_at(const double* beta, Index point) const;
  PYSMOOTH_INLINE double* changes() const { return columns_[2]; }
  // The polynomial that is 1 at one point of the basis and 0 at the others.
  PYSMOOTH_INLINE double* edge(int k) const { return &edges_[k * terms_]; }

  int terms_ = 0;
  Index size_ = 0, padded_ = 0, crossing_count_ = 0;
  Columns columns_;
  Buffer<double> edges_, gradient_, scratch_;
  Buffer<Row> points_;
  Buffer<Crossing> crossings_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
