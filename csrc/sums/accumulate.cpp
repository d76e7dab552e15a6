#include "sums/accumulate.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "sums/caches.hpp"
#include "sums/job.hpp"

namespace pysmooth {
namespace {

// Fewer queries than this do not repay a pass of their own.
constexpr Index kLeastStep = 2000;

void sum_in_one_pass(const Sample& sample, const Windows& windows, const Output& output,
                     const Run& run) {
  Job job(sample, windows, output);
  const Kernel kernel = windows.kernel;
  Leftovers left;
  const bool expanded = kernel.gaussian() && sum_by_series(job, run, left);
  if (expanded && left.count == 0) return;

  const auto sorted =
      sample.caches->sorted.get(0, [&] { return std::make_shared<SortedValues>(sample, run); });
  job.sorted = sorted.get();
  std::shared_ptr<const Proxies> proxies;
  if (job.route != kDirect && (job.dim == 1 || !kernel.one_sided())) {
    const int order = kernel.gaussian() ? kGaussianOrder : kernel.degree() + job.top_degree + 1;
    proxies = sample.caches->proxies.get(
        order, [&] { return std::make_shared<Proxies>(sample.space, *sorted, order); });
    job.proxies = proxies.get();
  }
  const bool sliding = job.dim == 1 && !kernel.gaussian() && job.route <= kSliding;
  const auto serve = sliding ? PYSMOOTH_DISPATCH(sum_by_sliding) : PYSMOOTH_DISPATCH(sum_by_tree);
  const QueryOrder order(sample.space, windows.queries, run,
                         expanded ? Subset{left.rows.data(), left.count} : windows.subset);
  // Few queries can each be long, so they too are shared out; the pieces depend on nothing else.
  const Index size = order.tree().size;
  const Index piece = std::clamp<Index>(size / 16 / kFan * kFan, job.dim == 1 ? 256 : 32, 2048);
  parallel_ranges(run, size, piece,
                  [&](Index begin, Index end) { serve(job, order.tree(), begin, end); });
}

// Neighbours with very different radii cannot share work, which makes a mixed pass far slower.
template <class Pass>
void for_each_step(const Windows& windows, const Pass& pass) {
  if (windows.sizing != Windows::kStepped || windows.count() < kLeastStep) return pass(windows);
  HashTable radii;
  std::vector<std::vector<Row>> steps;
  for (Index i = 0; i < windows.count(); ++i) {
    const Index query = windows.query(i);
    const Index step = radii.insert(std::bit_cast<std::uint64_t>(windows.squared_radii[query]));
    steps.resize(radii.size());
    steps[step].push_back(query);
  }
  Windows some = windows;
  some.sizing = Windows::kCommon;
  std::vector<Row> rest;
  for (const std::vector<Row>& step : steps) {
    if (std::ssize(step) < kLeastStep) {
      rest.insert(rest.end(), step.begin(), step.end());
      continue;
    }
    some.squared_radius = windows.squared_radii[step[0]], some.squared_radii = nullptr;
    some.subset = {step.data(), std::ssize(step)};
    pass(some);
  }
  some.squared_radius = windows.squared_radius, some.squared_radii = windows.squared_radii;
  some.subset = {rest.data(), std::ssize(rest)};
  if (!rest.empty()) pass(some);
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
      monomials(output.layout.monomials),
      moment_count(output.layout.count) {}

void accumulate(const Sample& sample, const Windows& windows, const Output& output,
                const Run& run) {
  if (windows.count() == 0) return;
  // A subset is a second look at queries that have been checked.
  if (!windows.subset.rows) sample.space.check_range(windows.queries);
  for_each_step(windows, [&](const Windows& some) { sum_in_one_pass(sample, some, output, run); });
}

void accumulate(const Sample& sample, const Windows& windows, const Output& output,
                const Interpolation& interpolation, const Run& run) {
  if (!windows.subset.rows && windows.sizing == Windows::kStepped)
    sample.space.check_range(windows.queries);
  for_each_step(windows, [&](const Windows& some) {
    Leftovers left;
    const bool served = interpolate(sample.space, some, interpolation, run, left);
    accumulate(sample, served ? left.of(some) : some, output, run);
  });
}

}  // namespace pysmooth
