// A penalised cubic spline through points on a line: the pilot that a window is chosen to imitate.
//
// There are several priors. They differ in the derivative that they penalise, in whether they adapt
// to the spacing of the points, and in their strength. The pilot is the mean of their fits,
// weighted by marginal likelihood (Wood 2011). Its equations are banded, so a small pilot takes
// about as long as a few kernel fits.
#pragma once

#include <vector>

#include "runtime/memory.hpp"

namespace pysmooth {

// The fewest points from which a pilot is fitted.
constexpr Index kFewestPoints = 3;

struct LinePoints {
  // `x` rises strictly, null weights are ones, and `y` has one value in every `stride`.
  const double *x, *weights, *y;
  Index count, stride = 1;
  // The weighted sum of squares of tied rows about their points, and its degrees of freedom.
  double within = 0, within_freedom = 0;
  // Whether tied rows may share an effect, so that their scatter may understate the noise.
  bool ties_share = false;
};

// Cubic B-splines on rising breakpoints from 0 to 1.
class CubicBasis {
 public:
  CubicBasis() = default;
  explicit CubicBasis(std::vector<double> places);

  Index intervals() const { return std::ssize(breaks) - 1; }
  // The j-th knot, where each end counts four times.
  double knot(Index j) const;
  // The four splines of an interval, as polynomials in a coordinate that runs from 0 to 1 across
  // it. The layout is [spline][power].
  const double* polynomials(Index interval) const { return &polynomials_[16 * interval]; }

  std::vector<double> breaks;

 private:
  std::vector<double> polynomials_;
};

class Pilot {
 public:
  // The noise at a point of weight 1 has a variance of at least `least`, or exactly that if
  // `known`. If `least` is 0, the variance may also change along the line.
  Pilot(LinePoints points, double least, bool known);

  // Evaluates at places within the range of the points. It is fastest if they ascend.
  void evaluate(const double* at, Index count, double* values, Index stride = 1) const;

  // The variance of the noise at a point of weight 1, and the fit's degrees of freedom.
  double dispersion = 0, freedom = 1;
  // The same variance for a row of mean weight.
  double noise() const { return dispersion / mean_weight_; }

 private:
  void fit(const LinePoints& points, double least, bool known);

  // Maps x to the pilot's own coordinate, which starts at 0 and shortens the longest gaps.
  double place(double x) const;

  // For each stretch between such gaps: its start and end in x, and its start in that coordinate.
  std::vector<double> starts_, ends_, places_;
  double extent_, mean_weight_ = 1, level_ = 0, slope_ = 0;
  CubicBasis basis_;
  std::vector<double> coefficients_;
};

}  // namespace pysmooth
