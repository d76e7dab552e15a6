#include "finish/moments.hpp"

namespace pysmooth {

void sum_moments(const Sample& sample, const Windows& windows, int degree, double* moments,
                 double* log2_factors, const Run& run) {
  for (Index i = 0; log2_factors && i < windows.count(); ++i) log2_factors[windows.query(i)] = 0;
  const MomentLayout layout(sample.space.dim, sample.columns, degree, degree);
  const MomentOutput output{{Output::kMoments, layout, moments, layout.count},
                            sample.factors.data(),
                            sample.weighted,
                            log2_factors};
  accumulate(sample, windows, output, run);
}

}  // namespace pysmooth
