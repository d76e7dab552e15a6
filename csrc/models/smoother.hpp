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
  // `y` is [row][response], and null weights are ones. Everything given outlives this object.
  Smoother(const Locations& locations, const Space& space, Model model, WindowSize size,
           const double* weights, const double* y, int responses, int iterations, const Run& run);

  // Writes the derivatives of an order up to 2, [query][response][axis]... (on the sphere
  // north, east and an "up" of NaN), with NaN where a term
  // was dropped or no point has weight. `degrees` is as in Solution.
  void evaluate(Where where, int order, double* derivatives, std::int8_t* degrees,
                const Run& run) const;
  // The leverage of a row of weight 1 at each query: under the given weights if `passes` is null,
  // and otherwise under those of their last pass.
  void leverages(Where where, const RobustPasses* passes, double* leverages, const Run& run) const;

  // Each response has its own outliers. There are none of these without iterations.
  const RobustPasses& passes(int response) const { return *passes_[response]; }

 private:
  HeldWindows first_windows(Where where, const Run& run) const;
  void solve(HeldWindows& windows, const Solution& solution, const Run& run) const;
  void differentiate(int order, const double* coefficients, double* derivatives,
                     double* scratch) const;

  std::vector<std::unique_ptr<const RobustPasses>> passes_;
};

}  // namespace pysmooth
