// Widens the windows in which a fit would be unstable.
//
// `min_neighbors` can be met by a tight cluster on one side, whose noise a line then extrapolates.
// That shows in v, the leverage that a row of mean weight would have at the query. Let g be the
// value of v in an infinite window. A window grows until v <= 1 + 2 g, which can always be met
// because v falls as it grows. The result is continuous in the query wherever the fit's rank is
// constant.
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
  // Like `fit_polynomials`, but first widens the windows that are over the limit.
  void solve(HeldWindows& windows, const Solution& solution, const Run& run,
             FitOptions options = {}) const;
  // Widens the windows without returning a fit.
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
