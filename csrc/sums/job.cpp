#include <algorithm>

#include "sums/caches.hpp"
#include "sums/series/spread.hpp"
#include "sums/tree_job.hpp"

namespace pysmooth {

Job::Job(const Sample& sample, const Windows& windows, const Output& output)
    : sample(sample),
      windows(windows),
      output(output),
      route(output.care.always               ? kCareful
            : first_route() == kInterpolated ? kCheapest
                                             : first_route()),
      dim(sample.space.dim),
      columns(sample.columns),
      top_degree(output.layout.top_degree),
      scale(sample.space.scale.data()),
      metric(sample.space.for_distances ? sample.space.metric() : Metric(scale)),
      monomials(output.layout.monomials),
      moment_count(output.layout.count) {}

TreeJob::TreeJob(const Job& job, int order, const Run& run) : Job(job) {
  sorted_ =
      sample.caches->sorted.get(0, [&] { return std::make_shared<SortedValues>(sample, run); });
  sorted = sorted_.get();
  if (order == 0) return;
  proxies_ = sample.caches->proxies.get(
      order, [&] { return std::make_shared<Proxies>(sample.space, *sorted, order); });
  proxies = proxies_.get();
}

int proxy_order(const Job& job) {
  const Kernel kernel = job.windows.kernel;
  // A box's inside may hold places that are farther than any of its points, if lengths bend.
  if (job.route == kDirect || (job.dim > 1 && kernel.one_sided()) || !job.metric.straight())
    return 0;
  return kernel.gaussian() ? kGaussianOrder : kernel.degree() + job.top_degree + 1;
}

// Few queries can each be long, so they too are shared out; the pieces depend on nothing else.
Index queries_per_sum(const Tree& order) {
  return std::clamp<Index>(order.size / 16 / kFan * kFan, order.dim == 1 ? 256 : 32, 2048);
}

void sum_in_order(const Job& plain, const Tree& order, const Run& run) {
  const TreeJob job(plain, proxy_order(plain), run);
  // Among so few points and queries, power sums cost more to set up than they save.
  const bool tiny = job.route == kCheapest && std::max(job.sample.space.size, order.size) <= 128;
  const bool sliding = job.metric.loops(job.dim) == 1 && !job.windows.kernel.gaussian() &&
                       job.route <= kSliding && !tiny;
  const auto serve = sliding ? PYSMOOTH_DISPATCH(sum_by_sliding) : PYSMOOTH_DISPATCH(sum_by_tree);
  parallel_ranges(run, order.size, queries_per_sum(order),
                  [&](Index begin, Index end) { serve(job, order, begin, end); });
}

void sum_in_one_pass(const Sample& sample, const Windows& all, const Output& output,
                     const Run& run) {
  Leftovers unspread;
  const bool spread =
      all.kernel.gaussian() && sum_by_spreading(Job(sample, all, output), run, unspread);
  if (spread && unspread.count == 0) return;
  const Windows windows = spread ? unspread.of(all) : all;
  const Job job(sample, windows, output);
  Leftovers left;
  const bool expanded = windows.kernel.gaussian() && sum_by_series(job, run, left);
  if (expanded && left.count == 0) return;
  const QueryOrder order(sample.space, windows.queries, run,
                         expanded ? Subset{left.rows.data(), left.count} : windows.subset);
  sum_in_order(job, order.tree(), run);
}

}  // namespace pysmooth
