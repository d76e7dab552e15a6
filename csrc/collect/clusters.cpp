#include "collect/clusters.hpp"

#include <algorithm>
#include <cmath>

#include "sums/interpolant.hpp"
#include "sums/some_windows.hpp"

namespace pysmooth {
namespace {

// Fewer queries than this do not repay putting the rows in order.
constexpr Index kLeastQueries = 32;
// A sandwich with fewer degrees of freedom is close to where it is capped or refused.
constexpr double kLeastFreedom = 1;
// The most numbers that are held for the queries of a CopiedWindows.
constexpr Index kMostNumbers = 1 << 23;
// Interpolating one cluster costs a query about as much as visiting 50 rows, and a window holds
// only some of the rows. So that needs this many rows for each cluster, and at most this many
// results.
constexpr Index kLeastRowsPerCluster = 200, kLeastRowsIfForced = 10, kMostResults = 2000;

bool has_few_clusters(const RowTable& table, int sandwiches) {
  const Index least = first_route() == kInterpolated ? kLeastRowsIfForced : kLeastRowsPerCluster;
  return table.label_count * least <= table.count &&
         2 * table.label_count * sandwiches <= kMostResults;
}

// Of `count` scores and shares, which alternate and lie `stride` apart.
double total_share(const double* sums, Index count, Index stride) {
  double total = 0;
  for (Index e = 1; e < count; e += 2) total += sums[e * stride];
  return total;
}

}  // namespace

ClusterRows::ClusterRows(const RowTable& table, const Tree& tree, const double* last_column)
    : tree(tree),
      places(tree.size),
      starts(tree.rows.size() + 1, table.count),
      values(table.count * table.columns),
      labels(table.count) {
  const bool merged = table.starts.size() > 0;
  Row next = 0;
  for (Index point = 0; point < tree.size; ++point) {
    const Row location = tree.rows[point];
    const Row count = merged ? table.starts[location + 1] - table.starts[location] : 1;
    places[location] = point, starts[point] = next;
    for (Row i = 0; i < count; ++i, ++next) {
      const Index row = merged ? table.members[table.starts[location] + i] : location;
      double* const out = &values[Index{next} * table.columns];
      std::copy_n(table.values + row * table.columns, table.columns, out);
      if (last_column) out[table.columns - 1] = last_column[row];
      labels[next] = table.labels[row];
    }
  }
}

bool repays_cluster_pass(Index queries) {
  return first_route() == kCheapest ? queries >= kLeastQueries : first_route() != kCareful;
}

void sum_clusters(const ClusterPass& pass, const Windows& windows, Serve serve, const Run& run) {
  const SomeWindows known(windows, [&](Index query) { return !pass.refused[query]; });
  serve_windows(pass, known, serve, run);
}

SandwichResults::SandwichResults(const RowTable& table, int sandwiches)
    : by_cluster(has_few_clusters(table, sandwiches)),
      sandwiches(sandwiches),
      each(by_cluster ? 2 * table.label_count : 2),
      width(each * sandwiches) {}

void SandwichResults::write_node(const double* variances, const double* freedoms,
                                 const double* clusters, double* values, Accuracy accuracy,
                                 Index place) const {
  for (int k = 0; k < sandwiches; ++k) {
    const double sandwich[] = {variances[k], 1 / (1 + freedoms[k])};
    // A standard error has half the relative error of its square. The second error moves a limit by
    // a few standard errors times as much, and those shrink as the root of the degrees of freedom.
    const double of_whole[] = {4 * variances[k], std::sqrt(freedoms[k])};
    // The clusters' errors are unrelated, so together they count little more than the largest.
    const double of_cluster[] = {2 * std::sqrt(variances[k]),
                                 2 * (by_cluster ? total_share(clusters + k * each, each, 1) : 1)};
    for (Index e = 0; e < each; ++e, ++place) {
      values[place] = by_cluster ? clusters[k * each + e] : sandwich[e];
      if (!(freedoms[k] > kLeastFreedom)) continue;
      accuracy.allowed[place] = kTolerance * (by_cluster ? of_cluster : of_whole)[e % 2];
      // The nodes are summed from their rows, and the test of convergence sees their rounding.
      accuracy.errors[place] = 0;
    }
  }
}

void SandwichResults::restore(double* results, Index count) const {
  constexpr Index kBatch = Interpolation::kBatch;
  for (int k = 0; k < sandwiches; ++k) {
    double *const variances = results + 2 * k * kBatch, *const freedoms = variances + kBatch;
    for (Index i = 0; i < count; ++i) {
      if (!by_cluster) {
        freedoms[i] = 1 / freedoms[i] - 1;
        continue;
      }
      SandwichSums<double> sums;
      const double unit = 1 / total_share(results + k * each * kBatch + i, each, kBatch);
      for (Index e = k * each; e < (k + 1) * each; e += 2)
        sums.add_cluster(results[e * kBatch + i], results[(e + 1) * kBatch + i] * unit);
      variances[i] = sums.variance, freedoms[i] = sums.freedom();
    }
  }
}

CopiedWindows::CopiedWindows(const Space& space, const Windows& all, Index first, Index width)
    : Windows(all) {
  const Index count = std::min(all.count() - first, ceil_div(kMostNumbers, width));
  const auto copy = [&](const double* from, Index columns) {
    Buffer<double> copies(count * columns);
    for (Index i = 0; i < count; ++i)
      std::copy_n(from + all.query(first + i) * columns, columns, &copies[i * columns]);
    return copies;
  };
  at_ = copy(all.queries.at, space.dim);
  if (space.categories) codes_ = copy(all.queries.codes, space.categories);
  if (all.squared_radii) radii_ = copy(all.squared_radii, 1), squared_radii = radii_.data();
  queries = {at_.data(), count, all.queries.own && !subset.rows && count == all.count(),
             codes_.data()};
  subset = {};
}

}  // namespace pysmooth
