#include "api/point_index.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "grid/duplicates.hpp"
#include "neighbors/neighbor_rows.hpp"
#include "neighbors/reach.hpp"
#include "sums/request.hpp"

namespace pysmooth {
namespace {

// In the order of pysmooth_kernel.
constexpr Kernel kKernels[] = {{0, 0}, {1, 0}, {1, 1}, {2, 1}, {2, 2}, {2, 3}, {3, 3}};
constexpr Kernel kUniform = kKernels[1];
// Beyond this k, find_neighbors is faster when it is told each query's reach.
constexpr Index kLongestList = 64;

void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

bool all_finite(const double* values, Index size) {
  return std::all_of(values, values + size, [](double value) { return std::isfinite(value); });
}

Run run_on(int workers) {
  require(workers >= 1, "workers must be at least 1");
  return {std::min(workers, 1024)};
}

// A power of two, which moves no ball's edge: 1 unless squared distances would leave the floats.
double choose_scale(const double* x, Index size, int dim) {
  Buffer<double> low(dim), high(dim);
  column_bounds(x, size, dim, low.data(), high.data());
  double extent = 0;
  for (int j = 0; j < dim; ++j) extent = std::max(extent, high[j] / 2 - low[j] / 2);
  if (extent > 1e120) return std::ldexp(1.0, 400 - std::ilogb(extent));
  return extent > 0 && extent < 1e-60 ? std::ldexp(1.0, std::min(-std::ilogb(extent), 1020)) : 1;
}

}  // namespace

PointIndex::PointIndex(const double* x, const double* values, Index size, int dim) {
  require(x && size >= 1 && dim >= 1, "x must have at least one row and one column");
  require(size <= INT32_MAX - kFan, "x must have at most 2,147,483,639 rows");
  require(all_finite(x, size * dim), "x must not hold NaN or infinity");
  const Run run;
  Buffer<Index> location(size), first_row(size);
  Index locations = size;
  if (repeats_often(x, size, dim)) {
    locations = group_rows(x, size, dim, location.data(), first_row.data(), run);
    starts_ = Buffer<Index>(locations + 1), members_ = Buffer<Index>(size);
    list_members(location.data(), size, locations, starts_.data(), members_.data());
  } else {
    for (auto* rows : {location.data(), first_row.data()}) std::iota(rows, rows + size, 0);
  }
  x_ = Buffer<double>(locations * dim);
  for (Index i = 0; i < locations; ++i) std::copy_n(x + first_row[i] * dim, dim, &x_[i * dim]);
  Buffer<Index> counts(locations, 0);
  totals_ = Buffer<double>(locations, 0);
  for (Index row = 0; row < size; ++row) {
    ++counts[location[row]], totals_[location[row]] += values ? values[row] : 1;
  }
  require(all_finite(totals_.data(), locations),
          "values, and their sum at each location, must be finite");
  if (members_.size()) {
    weights_ = Buffer<double>(locations);
    std::copy_n(counts.data(), locations, weights_.data());
  }
  const Buffer<double> scale(dim, choose_scale(x_.data(), locations, dim));
  points_.emplace(x_.data(), locations, dim, scale.data());
  census_.emplace(*points_, members_.size() ? counts.data() : nullptr, run);
  counter_.emplace(*points_, true, weights_.data(), nullptr, 0);
  adder_.emplace(*points_, false, nullptr, totals_.data(), 1);
}

Queries PointIndex::check_queries(const double* at, Index queries, const void* output) const {
  require(queries >= 0, "m must not be negative");
  require(queries == 0 || (at && output), "at and the outputs must not be NULL");
  require(all_finite(at, queries * points_->dim), "at must not hold NaN or infinity");
  return {at, queries};
}

double PointIndex::squared(double length) const {
  const double scaled = length * points_->scale[0];
  return scaled * scaled;
}

void PointIndex::count(const double* at, Index queries, double radius, Index* counts,
                       int workers) const {
  require(radius >= 0, "radius must not be negative or NaN");
  Request request;
  request.kernel = kUniform, request.queries = check_queries(at, queries, counts);
  request.squared_radius = std::min(squared(radius), 1e307);
  const Buffer<double> totals(queries);
  request.moments = totals.data();
  local_sums(*counter_, request, run_on(workers));
  for (Index q = 0; q < queries; ++q) counts[q] = std::llround(totals[q]);
}

void PointIndex::nearest(const double* at, Index queries, Index k, double* distances, Index* rows,
                         int workers) const {
  require(k >= 1 && k <= census_->rows, "k must be from 1 to the number of rows");
  const Run run = run_on(workers);
  NeighborRequest request;
  request.queries = check_queries(at, queries, distances ? rows : nullptr);
  request.starts = starts_.data(), request.members = members_.data();
  request.k = k, request.distances = distances, request.rows = rows;
  Buffer<double> squared_radii;
  if (k > kLongestList) {
    squared_radii = Buffer<double>(queries);
    ReachRequest reach;
    reach.queries = request.queries, reach.k = k, reach.squared = squared_radii.data();
    find_reach(*census_, reach, run);
    request.squared_radii = squared_radii.data();
  }
  find_neighbors(*points_, request, run);
}

void PointIndex::kernel_sum(const double* at, Index queries, double bandwidth, int kernel,
                            double* sums, int workers) const {
  require(kernel >= 0 && kernel < std::ssize(kKernels), "kernel must be a pysmooth.Kernel");
  require(bandwidth > 0 && bandwidth < kInfinity, "bandwidth must be positive and finite");
  Request request;
  request.kernel = kKernels[kernel], request.queries = check_queries(at, queries, sums);
  request.squared_radius = squared(bandwidth), request.moments = sums;
  // The index has one scale for all bandwidths, and the fast routes take powers of offsets in it.
  require(request.squared_radius > 1e-280 && request.squared_radius < 1e280,
          "bandwidth is too far from the scale of x: its square would leave the floats");
  local_sums(*adder_, request, run_on(workers));
}

}  // namespace pysmooth
