#include <algorithm>
#include <cmath>
#include <vector>

#include "sums/caches.hpp"
#include "sums/series/spread.hpp"
#include "sums/tree_job.hpp"

namespace pysmooth {
namespace {

// In bandwidths: beside a query's own point, one that lies farther than this has no weight.
constexpr double kFarthestWeight = 60;
// With at most kFewQueries queries and at least kManyPoints points, it pays to find the points near
// the queries in one pass.
constexpr Index kFewQueries = 256, kManyPoints = 1 << 14;

struct Range {
  double low, high;
};

// The points that lie near these queries along the first axis, unless they are many. The queries
// must be at points that they do not leave out.
std::vector<Row> points_near(const Sample& sample, const Windows& windows) {
  const Space& space = sample.space;
  std::vector<Range> ranges;
  for (Index i = 0; i < windows.count(); ++i) {
    const Index query = windows.query(i);
    // If the query's own point has no weight, the nearest point with weight matters at any
    // distance.
    if (sample.value(query, 0) == 0) return {};
    const double at = windows.queries.at[query * space.dim];
    const double radius = std::sqrt(std::max(windows.squared_radius_of(query), 0.0));
    const double reach = kFarthestWeight * radius / space.scale[0];
    ranges.push_back({at - reach, at + reach});
  }
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.low < b.low; });
  // The ends of the ranges, once those that overlap are merged.
  std::vector<double> lows, highs;
  for (const auto& [low, high] : ranges) {
    if (highs.empty() || low > highs.back()) lows.push_back(low), highs.push_back(high);
    highs.back() = std::max(highs.back(), high);
  }
  lows.push_back(kInfinity);
  std::vector<Row> points;
  // Most points lie in the same gap between ranges as the one before.
  double gap_low = 0, gap_high = 0;
  for (Index i = 0; i < space.size; ++i) {
    const double x = space.x[i * space.dim];
    if (gap_low < x && x < gap_high) continue;
    const Index next = std::lower_bound(highs.begin(), highs.end(), x) - highs.begin();
    if (x < lows[next]) {
      gap_low = next ? highs[next - 1] : -kInfinity, gap_high = lows[next];
      continue;
    }
    points.push_back(i);
    if (std::ssize(points) > space.size / 8) return {};
  }
  return points;
}

}  // namespace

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
  // Unless the metric is straight, a proxy inside a box can be farther away than all its points.
  if (job.route == kDirect || (job.dim > 1 && kernel.one_sided()) || !job.metric.straight())
    return 0;
  return kernel.gaussian() ? kGaussianOrder : kernel.degree() + job.top_degree + 1;
}

// Even a few queries can take long, so small jobs are divided too. The size of a task does not
// depend on the number of threads.
Index queries_per_sum(const Tree& order) {
  return std::clamp<Index>(order.size / 16 / kFan * kFan, order.dim == 1 ? 256 : 32, 2048);
}

void sum_in_order(const Job& plain, const Tree& order, const Run& run) {
  // Among so few points and queries, proxies and power sums cost more to set up than they save.
  const bool tiny =
      plain.route == kCheapest && std::max(plain.sample.space.size, order.size) <= 128;
  const TreeJob job(plain, tiny ? 0 : proxy_order(plain), run);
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
  // A few isolated rows must not cost the sort of all the others.
  if (expanded && left.count <= kFewQueries && sample.space.size >= kManyPoints &&
      windows.queries.own && !windows.leave_out && !sample.space.has_parts()) {
    if (const std::vector<Row> points = points_near(sample, left.of(windows)); !points.empty()) {
      const Space space(sample.space, points.data(), std::ssize(points));
      const Sample near(sample, space, points.data(), nullptr);
      return sum_in_order(Job(near, windows, output), order.tree(), run);
    }
  }
  sum_in_order(job, order.tree(), run);
}

}  // namespace pysmooth
