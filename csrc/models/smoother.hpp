// The compiled local polynomial fit: its points, sums, window rule, design and robustness passes.
#pragma once

#include <memory>
#include <vector>

#include "models/robust.hpp"
#include "models/window_sizer.hpp"

namespace pysmooth {

// Queries are rows of `at` in the coordinates of x, with one result each. Several threads may ask
// at once.
class Smoother : public WindowSizer {
 public:
  // `y` is [row][response], and null weights mean ones. All arguments must outlive this object.
  Smoother(const Locations& locations, const Space& space, Model model, WindowSize size,
           const double* weights, const double* y, int responses, int iterations, const Run& run);

  // Writes the derivatives of order 0, 1 or 2, as [query][response] with one more [axis] for each
  // order. On the sphere the axes are north, east and "up", which is NaN. A result is also NaN
  // where its term was dropped or no point has weight. `degrees` is as in Solution.
  void evaluate(Where where, int order, double* derivatives, std::int8_t* degrees,
                const Run& run) const;
  // The leverage of a row of weight 1 at each query. It uses the weights of the last of `passes`,
  // or the given weights if that is null.
  void leverages(Where where, const RobustPasses* passes, double* leverages, const Run& run) const;

  // Each response has its own passes. Call this only if there were iterations.
  const RobustPasses& passes(int response) const { return *passes_[response]; }

 private:
  HeldWindows first_windows(Where where, const Run& run) const;
  void solve(HeldWindows& windows, const Solution& solution, const Run& run) const;
  void differentiate(int order, const double* coefficients, double* derivatives,
                     double* scratch) const;

  std::vector<std::unique_ptr<const RobustPasses>> passes_;
};

}  // namespace pysmooth
