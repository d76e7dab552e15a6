#include "fit/summary.hpp"

#include <algorithm>

namespace pysmooth {

void solve_summary(const Summary& summary, double* estimates, const Run& run) {
  // The solver takes its terms and scale factors from a sample. In this one every column varies
  // and every factor is 1, so the rank rule alone drops terms.
  Buffer<double> corners(2 * summary.dim, 1), values(2 * summary.responses, 1);
  std::fill_n(corners.data(), summary.dim, 0);
  const Points points(corners.data(), 2, summary.dim, &corners[summary.dim]);
  const Sample sample(points, true, nullptr, values.data(), summary.responses);
  Request request;
  request.first_degree = 2 * summary.degree, request.other_degree = summary.degree;
  request.coefficients = estimates;
  const Job job(sample, request);
  parallel_ranges(run, summary.queries.count, 256, [&](Index begin, Index end) {
    PYSMOOTH_DISPATCH(finish_summary)(job, summary, begin, end);
  });
}

}  // namespace pysmooth
