// Local polynomials at the locations, from the other rows, in windows of any size.
#pragma once

#include "models/leverage_limit.hpp"

namespace pysmooth {

class LeaveOut {
 public:
  // What is held out at each location.
  enum Unit {
    kLocation,
    // A row that is alone at its location is left out of the sums. Tied rows all stay in, and the
    // caller removes each in turn by means of the leverage.
    kRow,
  };

  // The arrays are by location, and all arguments must outlive this object. `least` is the smallest
  // squared radius that will be requested. `least_response` is as in Output.
  LeaveOut(const Locations& locations, const Space& space, Model model, const double* weights,
           const double* y, int responses, Unit unit, double least, double least_response,
           const Run& run);

  // Where results go, for the `chosen` locations or, if that is null, for all.
  struct Results {
    const Index* chosen;
    Index count;
    // `predictions` is [location][response]. With kRow, `leverages` is that of a row of weight 1
    // where the rows stayed in, and otherwise 0.
    double *predictions, *leverages;
  };
  void at_radius(double squared_radius, const Results& results, const Run& run) const;
  void at_span(double span, const Results& results, const Run& run) const;
  // Below this squared radius `min_neighbors` widens every window, so all give the same results.
  double narrowest() const;

 private:
  HeldWindows windows_at(const Index* chosen, Index count) const;
  Buffer<double> reach(const Windows& windows, Index k, double at_least, const Run& run) const;
  void solve(HeldWindows& windows, const Results& results, const Run& run) const;

  const WindowRule rule_;
  const Sample sample_;
  const Design design_;
  const LeverageLimit limit_;
  const Unit unit_;
  const double least_response_;
  // The squared distance from each location that takes in `min_neighbors` other rows, and its
  // maximum.
  Buffer<double> reach_;
  double longest_reach_ = 0;
};

}  // namespace pysmooth
