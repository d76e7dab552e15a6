// Widens the windows in which a fit would swing.
//
// `min_neighbors` can be met by a tight cluster on one side, whose noise a line then extrapolates.
// That shows in v, the leverage that a row of mean weight would have at the query. With g for its
// value in an infinite window, a window grows until v <= 1 + 2 g. Since v falls as it grows, that
// can always be met, and the result is continuous in the query wherever the rank of the fit is.
#pragma once

#include "finish/polynomials.hpp"
#include "models/window_rule.hpp"

namespace pysmooth {

class LeverageLimit {
 public:
  // All three outlive this object. The limit is in force only with `min_neighbors`. The `precision`
  // is how close log(v / limit) must come to 0, or the ends of a bracket to each other where v
  // jumps.
  LeverageLimit(const WindowRule& rule, const Sample& sample, const Design& design,
                double precision = 1e-11);

  // Whether any of these windows could be over the limit.
  bool may_widen(const Windows& windows) const;
  // As `fit_polynomials`, in the windows as it leaves them.
  void solve(HeldWindows& windows, const Solution& solution, const Run& run,
             FitOptions options = {}) const;
  // Only widens them.
  void widen(HeldWindows& windows, const Run& run) const;

 private:
  struct Totals;

  Buffer<double> at_infinity(const Windows& windows, const Run& run) const;
  Buffer<double> at_infinity_in_parts(const Windows& windows, const Run& run) const;

  const Sample& sample_;
  const Design& design_;
  const double precision_;
  const bool in_force_;
  double mean_weight_ = 1, least_weight_ = 1;
  Cached<Totals> totals_;
};

}  // namespace pysmooth
