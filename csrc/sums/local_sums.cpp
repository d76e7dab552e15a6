// Sends each query down the cheapest route that can certify its answer.
#include <algorithm>

#include "sums/caches.hpp"
#include "sums/job.hpp"

namespace pysmooth {

Job::Job(const Sample& sample, const Request& request)
    : sample(sample),
      request(request),
      dim(sample.points.dim),
      columns(sample.columns),
      top_degree(std::max(request.first_degree, columns > 1 ? request.other_degree : 0)),
      scale(sample.points.scale.data()),
      monomials(dim, top_degree),
      first_count(monomials.up_to(request.first_degree)),
      other_count(columns > 1 ? monomials.up_to(request.other_degree) : 0),
      moment_count(offset(columns)),
      design(request.coefficients ? Design(sample.points, monomials, request.other_degree)
                                  : Design()),
      output(request.moments ? request.moments : request.coefficients),
      output_width(request.moments ? moment_count
                                   : (columns - 1) * (monomials.up_to(request.order) -
                                                      monomials.up_to(request.order - 1))) {}

Tally local_sums(const Sample& sample, const Request& given, const Run& run) {
  Request request = given;
  if (request.about) request.route = kCareful;
  if (request.queries.count == 0) return {};
  sample.points.check_range(request.queries.at, request.queries.count);
  Job job(sample, request);
  const Kernel kernel = request.kernel;
  // Only the exceptions are written later, which saves a scattered store for each query.
  if (request.degrees) std::fill_n(request.degrees, request.queries.count, job.design.full_degree);
  if (request.log2_factors) std::fill_n(request.log2_factors, request.queries.count, 0);

  Leftovers left;
  const bool expanded = kernel.gaussian() && sum_by_series(job, run, left);
  if (expanded && left.count == 0) return job.tally;

  const auto sorted =
      sample.caches->sorted.get(0, [&] { return std::make_shared<SortedValues>(sample, run); });
  job.sorted = sorted.get();
  std::shared_ptr<const Proxies> proxies;
  if (request.route != kDirect && (job.dim == 1 || !kernel.one_sided())) {
    const int order = kernel.gaussian() ? kGaussianOrder : kernel.degree() + job.top_degree + 1;
    proxies = sample.caches->proxies.get(
        order, [&] { return std::make_shared<Proxies>(sample.points, *sorted, order); });
    job.proxies = proxies.get();
  }
  const bool sliding = job.dim == 1 && !kernel.gaussian() && request.route < kDirect;
  const auto serve = sliding ? PYSMOOTH_DISPATCH(sum_by_sliding) : PYSMOOTH_DISPATCH(sum_by_tree);
  const QueryOrder order(sample.points, request.queries, run, expanded ? left.rows.data() : nullptr,
                         left.count);
  // Few queries can each be long, so they too are shared out; the pieces depend on nothing else.
  const Index size = order.tree().size;
  const Index piece = std::clamp<Index>(size / 16 / kFan * kFan, job.dim == 1 ? 256 : 32, 2048);
  parallel_ranges(run, size, piece,
                  [&](Index begin, Index end) { serve(job, order.tree(), begin, end); });
  return job.tally;
}

}  // namespace pysmooth
