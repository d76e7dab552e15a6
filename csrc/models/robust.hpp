// Cleveland's robustness passes, for one response.
#pragma once

#include <memory>
#include <vector>

#include "finish/polynomials.hpp"
#include "models/responses.hpp"

namespace pysmooth {

// Each pass weighs a row by the biweight of its residual divided by six times the median absolute
// residual. If the residuals are bias and not noise, a local scale replaces the median; see
// models/bias_scale.hpp. A window that a pass leaves without weight keeps its previous value.
class RobustPasses {
 public:
  // Row i's response is y[i * stride]. `before` holds the given `weights`, which are null for
  // ones. `windows` are at the locations. Everything but `y` and `windows` outlives this object.
  RobustPasses(const WindowRule& rule, const Windows& windows, const Sample& before,
               const double* weights, const double* y, int stride, int iterations, const Run& run);

  void solve(const Windows& windows, const Solution& solution, const Run& run) const;
  // As `solve`, by the last pass alone.
  void solve_last(const Windows& windows, const Solution& solution, const Run& run) const;

  int passes() const { return weights_.size(); }
  // Each row's weight after `pass` passes.
  const double* weights(int pass) const {
    return pass ? weights_[pass - 1].data() : given_weights_;
  }

  // Whether the passes stopped because the median residual was zero.
  bool ran_dry = false;
  // The largest number of locations whose windows a single pass left without weight.
  Index most_empty = 0;

 private:
  bool fits_exactly(const double* sizes, double median) const;
  void refit(const Windows& windows, const Run& run);

  const WindowRule& rule_;
  const Sample& before_;
  const double* const given_weights_;
  const Index rows_;
  const Design design_;
  Buffer<double> y_;
  std::vector<Buffer<double>> weights_;
  // Only the last pass keeps its sums, to save memory.
  std::unique_ptr<const Responses> last_;
  // At the locations.
  Buffer<double> fitted_;
  Buffer<std::int8_t> degrees_;
};

}  // namespace pysmooth
