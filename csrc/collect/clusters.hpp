// Sandwich variances for fits that are known already, from one pass over each window's rows.
//
// A fit is given as polynomials in the offsets from its query, so a tile of queries can share each
// row. The clusters' shares of a fit add up to 1. If those that a pass finds do not, the fit rests
// on rows that it dropped, or its polynomials lost digits. The query is then refused, and is left
// to a model's own Window.
#pragma once

#include "collect/pass.hpp"
#include "sums/output.hpp"

namespace pysmooth {

// The sums behind a sandwich, for one query or a vector of them.
template <class Number>
struct SandwichSums {
  // A cluster's squared score is divided by 1 minus its leverage, but by no less than this.
  static constexpr double kLeastLeft = 0.05;

  PYSMOOTH_INLINE void add_cluster(Number score, Number share) {
    const Number square = share * share;
    variance += score * score / greater(1 - greater(share, -share), Number{} + kLeastLeft);
    second += square, fourth += square * square;
  }
  // Satterthwaite's degrees of freedom.
  PYSMOOTH_INLINE Number freedom() const { return second * second / fourth - 1; }

  Number variance{}, second{}, fourth{};
};

// A table's rows in the order of the tree, so that a window's lie together in memory.
struct ClusterRows {
  // The table must have labels. `last_column` replaces the table's last, unless it is null.
  ClusterRows(const RowTable& table, const Tree& tree, const double* last_column);

  const Tree& tree;
  // Each location's place in the tree, and the first row of each place.
  Buffer<Row> places, starts;
  // [row][column], and each row's label.
  Buffer<double> values;
  Buffer<Row> labels;
};

// The sample's first two columns say which points matter.
struct ClusterPass : Pass {
  const ClusterRows& ordered;
  // [query][width], as the model lays them out.
  const double* polynomials;
  Index width;
  // Each query has this many sandwiches. The two results are [query][sandwich].
  int sandwiches;
  double *variances, *freedoms;
  // By query. A query that is flagged already is skipped.
  std::uint8_t* refused;
  // If not null, it gets each cluster's score and share, [query][sandwich][label][2]. It must start
  // as zeros. The shares are not divided by their total, whose complex zeros would hinder
  // interpolation.
  double* by_cluster = nullptr;
};

// Whether a ClusterPass is worth its set-up for so many queries.
bool repays_cluster_pass(Index queries);
void sum_clusters(const ClusterPass& pass, const Windows& windows, Serve serve, const Run& run);

// How a query's sandwiches become the results of an Interpolation.
//
// Each is its variance and the inverse of one more than its degrees of freedom. Those have narrow
// features, and a kink wherever a cluster's share changes its sign. So if the clusters are few,
// the results are each one's score and share, as ClusterPass lays them out. A sandwich's shares
// need only be proportional to the true ones.
class SandwichResults {
 public:
  SandwichResults(const RowTable& table, int sandwiches);

  // Takes one node's outputs of a ClusterPass, and writes the results from `place` on.
  void write_node(const double* variances, const double* freedoms, const double* clusters,
                  double* values, Accuracy accuracy, Index place) const;
  // Turns a batch of results into each sandwich's variance and degrees of freedom, in place.
  void restore(double* results, Index count) const;

  const bool by_cluster;
  const int sandwiches;
  // The results for one sandwich, and for all.
  const Index each, width;
};

// A copy of as many queries, from the `first` on, as have room for `width` numbers each.
class CopiedWindows : public Windows {
 public:
  CopiedWindows(const Space& space, const Windows& all, Index first, Index width);

 private:
  Buffer<double> at_, codes_, radii_;
};

}  // namespace pysmooth
