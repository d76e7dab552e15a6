// Newton's method on one window's likelihood. For *_simd.cpp files only.
#pragma once

#include "collect/window.hpp"
#include "iterative/likelihood.hpp"

namespace pysmooth::PYSMOOTH_ISA {

class Newton {
 public:
  enum Outcome { kConverged, kTooSteep, kSeparated, kFailed };
  struct Limits {
    int passes;
    // The smallest allowed ratio of a pivot to its term's sum of squares.
    double pivot;
    // The most that `steepness` may reach; infinite if the window holds no proxies.
    double steepness;
  };

  // It has converged once a step moves the link by less than `tolerance`. What remains after that
  // step is of the order of its square.
  Newton(Window& window, Family family, double tolerance);

  // Updates `beta` in those of the first `count` terms that are kept. Afterwards the window's
  // moments are those of the curvature before the last step. With kSeparated, `beta` separates the
  // outcomes.
  Outcome maximise(int count, Limits limits);
  // A bound on the polynomial's slope along any axis near the centre, in the space's scale.
  double steepness() const;

  // Sets `scores` and `weights`, the curvatures, at these coefficients.
  void differentiate(const double* at, int count);
  // Sets `weights` to the information at `beta`: of the points, or of the given sizes.
  void inform(int count, const double* sizes = nullptr);
  PYSMOOTH_INLINE void make_room() { columns_.resize(2, window_.padded); }
  PYSMOOTH_INLINE double* scores() const { return columns_[0]; }
  PYSMOOTH_INLINE double* weights() const { return columns_[1]; }

  Buffer<double> beta;

 private:
  double length(const double* change, int count) const;

  Window& window_;
  const Family family_;
  const double tolerance_;
  Columns columns_;
  Buffer<double> gradient_, step_, trial_;
};

}  // namespace pysmooth::PYSMOOTH_ISA
