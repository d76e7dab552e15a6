#include "api/point_index.hpp"

#include <algorithm>
#include <stdexcept>

#include "finish/moments.hpp"
#include "tree/matrix.hpp"

namespace pysmooth {
namespace {

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

Run run_on(int workers) {
  require(workers >= 1, "workers must be at least 1");
  return {std::min(workers, 1024)};
}

Buffer<double> checked_copy(const double* x, Index size, int dim) {
  require(x && size >= 1 && dim >= 1, "x must have at least one row and one column");
  require(size <= kMostRows, "x must have at most 2,000,000,000 rows");
  Buffer<double> copy(size * dim);
  require(all_finite(x, size * dim, copy.data()), "x must not hold NaN or infinity");
  return copy;
}

Norm checked_norm(int metric) {
  require(metric >= kEuclidean && metric <= kCosine, "metric must be a pysmooth.Metric");
  return static_cast<Norm>(metric);
}

Buffer<double> checked_totals(const Locations& locations, const double* values) {
  Buffer<double> totals(locations.size);
  locations.total(values ? values : Buffer<double>(locations.rows, 1).data(), 1, totals.data());
  require(all_finite(totals.data(), totals.size()),
          "values, and their sum at each location, must be finite");
  return totals;
}

}  // namespace

PointIndex::PointIndex(const double* x, const double* values, Index size, int dim, int metric)
    : x_(checked_copy(x, size, dim)),
      finder_(x_.data(), size, dim, Run(), {.norm = checked_norm(metric)}),
      totals_(checked_totals(finder_.locations, values)),
      sample_(finder_.space, false, nullptr, totals_.data(), 1) {
  // Callers expect the tree to be built here, and not by their first query.
  finder_.space.tree(Run());
}

Queries PointIndex::check_queries(const double* at, Index queries, const void* output) const {
  require(queries >= 0, "m must not be negative");
  require(queries == 0 || (at && output), "at and the outputs must not be NULL");
  require(all_finite(at, queries * finder_.space.dim), "at must not hold NaN or infinity");
  return {at, queries};
}

void PointIndex::count(const double* at, Index queries, double radius, Index* counts,
                       int workers) const {
  require(radius >= 0, "radius must not be negative or NaN");
  finder_.count(check_queries(at, queries, counts), {&radius, true}, counts, run_on(workers));
}

void PointIndex::nearest(const double* at, Index queries, Index k, double* distances, Index* rows,
                         int workers) const {
  require(k >= 1 && k <= finder_.locations.rows, "k must be from 1 to the number of rows");
  finder_.nearest(check_queries(at, queries, distances ? rows : nullptr), k, distances, rows,
                  run_on(workers));
}

void PointIndex::kernel_sum(const double* at, Index queries, double bandwidth, int kernel,
                            double* sums, int workers) const {
  require(finder_.space.norm == kEuclidean, "kernel_sum needs an index with the Euclidean metric");
  require(kernel >= 0 && kernel < kKernelCount, "kernel must be a pysmooth.Kernel");
  require(bandwidth > 0 && bandwidth < kInfinity, "bandwidth must be positive and finite");
  const Windows windows{.kernel = kKernels[kernel].kernel,
                        .queries = check_queries(at, queries, sums),
                        .squared_radius = finder_.space.squared(bandwidth)};
  // The index uses one scale for all bandwidths. The fast routes take powers of the scaled offsets,
  // which would overflow or underflow outside this range.
  require(windows.squared_radius > 1e-280 && windows.squared_radius < 1e280,
          "bandwidth is too far from the scale of x: its square would leave the floats");
  sum_moments(sample_, windows, 0, sums, nullptr, run_on(workers));
}

}  // namespace pysmooth
