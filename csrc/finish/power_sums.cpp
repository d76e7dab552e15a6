#include "finish/power_sums.hpp"

#include <cmath>
#include <functional>

#include "finish/copies.hpp"
#include "sums/images.hpp"
#include "sums/patches.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// The sums are analytic in the query wherever the fit has all its terms.
class InterpolatedPowers final : public Interpolation {
 public:
  InterpolatedPowers(const Sample& fitted, const Sample& sample, int degree, Powers powers,
                     double* sums, const Run& run)
      : Interpolation(sample.columns),
        fitted_(fitted),
        sample_(sample),
        design_(fitted.space, degree, fitted.columns - 1),
        powers_(powers),
        sums_(sums),
        run_(run) {}

  // Returns the fits' degrees.
  Buffer<std::int8_t> sum(const Windows& windows, double* sums) const {
    const Index count = windows.queries.count;
    const Buffer<double> estimates(count * (fitted_.columns - 1)), factors(count);
    const Buffer<double> polynomials(count * design_.layout.other_count),
        centres(count * fitted_.space.dim);
    const Buffer<std::uint8_t> tied(count);
    Buffer<std::int8_t> degrees(count);
    const Equivalent equivalent{polynomials.data(), centres.data(), factors.data(), tied.data()};
    fit_polynomials(fitted_, design_, windows,
                    {0, estimates.data(), degrees.data(), nullptr, equivalent}, run_);
    sum_powers(sample_, windows, equivalent, design_.degree, powers_, sums, run_);
    return degrees;
  }

  // The routes give no error bound for these sums, but any noise in them shows in the interpolant's
  // highest terms.
  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override {
    const Buffer<std::int8_t> degrees = sum(nodes, values);
    for (Index i = 0; i < nodes.count() * width; ++i) {
      if (degrees[i / width] != design_.full_degree || !std::isfinite(values[i])) continue;
      // A standard error has half the relative error of its square.
      accuracy.errors[i] = 0, accuracy.allowed[i] = 2 * kTolerance * values[i];
    }
  }

  void write(const Windows& windows, Index first, Index count, double* results) const override {
    for (Index c = 0; c < width; ++c)
      write_batch(windows, first, count, results + c * kBatch, sums_ + c, width);
  }

 private:
  const Sample &fitted_, &sample_;
  const Design design_;
  const Powers powers_;
  double* const sums_;
  const Run& run_;
};

}  // namespace

Windows raised_windows(const Windows& windows, int power, Buffer<double>& radii) {
  Windows raised = windows;
  raised.kernel.exponent *= power, raised.lambda_power = power;
  if (!windows.kernel.gaussian()) return raised;
  raised.squared_radius /= power;
  if (windows.squared_radii) {
    radii = Buffer<double>(windows.queries.count);
    for (Index i = 0; i < radii.size(); ++i) radii[i] = windows.squared_radii[i] / power;
    raised.squared_radii = radii.data();
  }
  return raised;
}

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

  Buffer<double> radii;
  const Windows raised = raised_windows(windows, powers.kernel, radii);
  const auto sum = [&](const Windows& some, const Windows& given) {
    if (sample.space.periods.size() == 0) return accumulate(sample, some, output, run);
    const auto overlap = [&](Index query) {
      return copies_overlap(sample.space, given.kernel, given.squared_radius_of(query));
    };
    accumulate(sample, SomeWindows(some, std::not_fn(overlap)), output, run);
    // Gathering as for slopes reaches far enough to include points whose copies lie half a period
    // nearer.
    Output far = output;
    far.care.for_slopes = true;
    gather_windows(
        sample, SomeWindows(some, overlap), far, given.kernel.gaussian() ? kGaussianOrder : 0, run,
        [&](const Parts& parts, const Tree& order, Index begin, Index end) {
          PYSMOOTH_DISPATCH(sum_powers_of_copies)(parts, given, output, order, begin, end);
        });
  };
  sample.space.check_range(windows.queries);
  sum(raised, windows);
  if (windows.sizing != Windows::kSpan) return;
  SomeWindows tied(windows, [&](Index query) { return equivalent.tied[query]; });
  tied.kernel = kUniformKernel, tied.lambda_power = powers.kernel;
  sum(tied, tied);
}

void fit_and_sum_powers(const Sample& fitted, const Sample& sample, const Windows& windows,
                        int degree, Powers powers, double* sums, const Run& run) {
  const InterpolatedPowers model(fitted, sample, degree, powers, sums, run);
  const Remainder rest(sample.space, windows, model, run);
  if (rest.count() > 0) model.sum(rest, sums);
}

void weigh_on_line(const Space& space, const Windows& windows, const Equivalent& equivalent,
                   int degree, const double* x, Index places, double* weights) {
  PYSMOOTH_DISPATCH(weigh_places)(space, windows, equivalent, degree, x, places, weights);
}

}  // namespace pysmooth
