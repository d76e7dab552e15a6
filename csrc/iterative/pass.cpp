#include "iterative/pass.hpp"

#include <algorithm>

#include "finish/moments.hpp"
#include "sums/caches.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// A compact kernel's polynomial and the terms take up some of a proxy's order, and a Gaussian's
// worth is left for the model's own function.
int proxy_order(Kernel kernel, int degree) {
  if (kernel.gaussian()) return kGaussianOrder;
  return std::min(kGaussianOrder + kernel.degree() + 2 * degree, kMostProxyOrder);
}

void serve_once(const Pass& pass, const Windows& windows, Serve serve, const Run& run) {
  if (windows.count() == 0) return;
  const Sample& sample = pass.sample;
  // No moments are summed, but their degree tells the traversal how far to look.
  const MomentLayout layout(sample.space.dim, sample.columns, std::max(2 * pass.design.degree, 2),
                            0);
  MomentOutput output{{Output::kMoments, layout, nullptr, 0}, sample.factors.data(), false};
  output.care.for_slopes = true;
  Job job(sample, windows, output);
  const auto sorted =
      sample.caches->sorted.get(0, [&] { return std::make_shared<SortedValues>(sample, run); });
  job.sorted = sorted.get();
  std::shared_ptr<const Proxies> proxies;
  if (!pass.rows && job.route < kDirect && (job.dim == 1 || !windows.kernel.one_sided())) {
    const int order = proxy_order(windows.kernel, pass.design.degree);
    proxies = sample.caches->proxies.get(
        order, [&] { return std::make_shared<Proxies>(sample.space, *sorted, order); });
    job.proxies = proxies.get();
  }
  const QueryOrder order(sample.space, windows.queries, run, windows.subset);
  const Index size = order.tree().size;
  const Index piece = std::clamp<Index>(size / 16 / kFan * kFan, 2 * kFan, 512);
  parallel_ranges(run, size, piece,
                  [&](Index begin, Index end) { serve(pass, job, order.tree(), begin, end); });
}

}  // namespace

RowTable::RowTable(const Locations& locations, const double* values, int columns,
                   const Index* labels)
    : values(values), columns(columns), labels(labels) {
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
  if (windows.sizing != Windows::kSpan) return;
  SomeWindows tied(windows, [&](Index query) { return pass.degrees[query] == kEmptyWindow; });
  tied.kernel = kUniformKernel;
  serve_once(pass, tied, serve, run);
}

}  // namespace pysmooth
