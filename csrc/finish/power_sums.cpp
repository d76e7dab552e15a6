#include "finish/power_sums.hpp"

#include "sums/some_windows.hpp"

namespace pysmooth {

void sum_powers(const Sample& sample, const Windows& windows, const Equivalent& equivalent,
                int degree, Powers powers, double* sums, const Run& run) {
  const int dim = sample.space.dim, raised_degree = powers.polynomial * degree;
  const MomentLayout layout(dim, sample.columns, raised_degree, raised_degree);
  const Design squaring(dim, degree, 0), again(dim, powers.polynomial == 4 ? 2 * degree : 0, 0);
  PowerSumOutput output{{Output::kPowerSums, layout, sums, sample.columns},
                        equivalent,
                        powers,
                        windows.queries.at,
                        sample.factors.data(),
                        &squaring,
                        &again};
  output.care.centre = Care::kGiven, output.care.centres = equivalent.centres;

  // A power of a kernel is another kernel: of a higher exponent, or a narrower Gaussian.
  Windows raised = windows;
  raised.kernel.exponent *= powers.kernel;
  Buffer<double> radii;
  if (windows.kernel.gaussian()) {
    raised.squared_radius /= powers.kernel;
    if (windows.squared_radii) {
      radii = Buffer<double>(windows.queries.count);
      for (Index i = 0; i < radii.size(); ++i) radii[i] = windows.squared_radii[i] / powers.kernel;
      raised.squared_radii = radii.data();
    }
  }
  accumulate(sample, raised, output, run);
  if (windows.sizing != Windows::kSpan) return;
  SomeWindows tied(windows, [&](Index query) { return equivalent.tied[query]; });
  tied.kernel = kUniformKernel;
  accumulate(sample, tied, output, run);
}

void weigh_on_line(const Space& space, const Windows& windows, const Equivalent& equivalent,
                   int degree, const double* x, Index places, double* weights) {
  PYSMOOTH_DISPATCH(weigh_places)(space, windows, equivalent, degree, x, places, weights);
}

}  // namespace pysmooth
