#include "finish/moments.hpp"

namespace pysmooth {

namespace {

MomentOutput output_of(const Sample& sample, const MomentLayout& layout, double* moments) {
  return {
      {Output::kMoments, layout, moments, layout.count}, sample.factors.data(), sample.weighted};
}

// For moments of degree 0.
class InterpolatedSums final : public Interpolation {
 public:
  InterpolatedSums(const Sample& sample, const Output& output, const Run& run)
      : Interpolation(output.width), sample_(sample), output_(output), run_(run) {}

  void solve(const Windows& nodes, double* values, Accuracy accuracy) const override {
    MomentOutput output = output_of(sample_, output_.layout, values);
    output.accuracy = accuracy, output.least_response = output_.least_response;
    accumulate(sample_, nodes, output, run_);
  }

  void write(const Windows& windows, Index first, Index count, double* results) const override {
    for (Index c = 0; c < width; ++c)
      write_batch(windows, first, count, results + c * kBatch, output_.values + c, width);
  }

 private:
  const Sample& sample_;
  const Output& output_;
  const Run& run_;
};

}  // namespace

void sum_moments(const Sample& sample, const Windows& windows, int degree, double* moments,
                 double* log2_factors, const Run& run, double least) {
  for (Index i = 0; log2_factors && i < windows.count(); ++i) log2_factors[windows.query(i)] = 0;
  const MomentLayout layout(sample.space.dim, sample.columns, degree, degree);
  MomentOutput output = output_of(sample, layout, moments);
  output.log2_factors = log2_factors;
  if (sample.columns == 1) output.least_response = least;
  if (degree > 0 || windows.leave_out) return accumulate(sample, windows, output, run);
  accumulate(sample, windows, output, InterpolatedSums(sample, output, run), run);
}

}  // namespace pysmooth
