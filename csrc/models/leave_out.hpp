// Local polynomials at the locations, from the other rows, in windows of any size.
#pragma once

#include "models/leverage_limit.hpp"

namespace pysmooth {

class LeaveOut {
 public:
  // What is held out at each location.
  enum Unit {
    kLocation,
    // A lone row is left out of its sums. Where several tie, all stay in, and the caller takes out
    // each in turn through the leverage.
    kRow,
  };

  // The arrays are by location, and everything given outlives this object. No squared radius below
  // `least` will be asked for. `least_response` is as in Output.
  LeaveOut(const Locations& locations, const Space& space, Model model, const double* weights,
           const double* y, int responses, Unit unit, double least, double least_response,
           const Run& run);

  // Where results go, for the `chosen` locations or, if that is null, for all.
  struct Results {
    const Index* chosen;
    Index count;
    // [location][response], and for kRow the leverage of a row of weight 1 that stayed in, or 0.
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
  // Of each location's `min_neighbors` other rows, and the largest of those.
  Buffer<double> reach_;
  double longest_reach_ = 0;
};

}  // namespace pysmooth
