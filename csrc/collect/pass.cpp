#include "collect/pass.hpp"

#include <algorithm>

#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// The polynomial order of the proxies, or 0 for none. A compact kernel adds its own degree and that
// of the terms' products, so that kGaussianOrder remains to approximate the model's function.
int proxy_order(const Pass& pass, Kernel kernel) {
  if (pass.rows || first_route() >= kDirect || (pass.sample.space.dim > 1 && kernel.one_sided()))
    return 0;
  if (kernel.gaussian()) return kGaussianOrder;
  return std::min(kGaussianOrder + kernel.degree() + 2 * pass.design.degree, kMostProxyOrder);
}

void serve_once(const Pass& pass, const Windows& windows, Serve serve, const Run& run) {
  if (windows.count() == 0) return;
  const Sample& sample = pass.sample;
  // No moments are summed, but their degree tells the traversal how far to look.
  const MomentLayout layout(sample.space.dim, sample.columns, std::max(2 * pass.design.degree, 2),
                            0);
  Output output{Output::kMoments, layout, nullptr, 0};
  // Queries are costly, so tasks are small. The exception is a Gaussian on a line: a task's first
  // query can cost as much as the thousands that start from its solution.
  const bool followed = pass.rows && sample.space.dim == 1 && windows.kernel.gaussian();
  const Index most = followed ? kMostRows : 512;
  output.queries_per_task = std::clamp<Index>(windows.count() / 16, 2 * kFan, most) / kFan * kFan;
  gather_windows(sample, windows, output, proxy_order(pass, windows.kernel), run,
                 [&](const auto&... range) { serve(pass, range...); });
}

}  // namespace

RowTable::RowTable(const Locations& locations, const double* values, int columns,
                   const Index* labels)
    : values(values), count(locations.rows), columns(columns), labels(labels) {
  if (labels) label_count = *std::max_element(labels, labels + locations.rows) + 1;
  if (!locations.merged()) return;
  starts = Buffer<Row>(locations.size + 1, 0), members = Buffer<Row>(locations.rows);
  for (Index i = 1; i < locations.size; ++i) starts[i + 1] = starts[i] + locations.counts[i - 1];
  for (Index row = 0; row < locations.rows; ++row)
    members[starts[locations.of_row[row] + 1]++] = row;
}

void serve_windows(const Pass& pass, const Windows& windows, Serve serve, const Run& run) {
  if (!windows.subset.rows) pass.sample.space.check_range(windows.queries);
  serve_once(pass, windows, serve, run);
  if (windows.sizing != Windows::kSpan || !pass.degrees) return;
  SomeWindows tied(windows, [&](Index query) { return pass.degrees[query] == kEmptyWindow; });
  tied.kernel = kUniformKernel;
  serve_once(pass, tied, serve, run);
}

}  // namespace pysmooth
