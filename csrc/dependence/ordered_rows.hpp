// Variances of local fits whose rows depend on each other.
//
// A variance needs the product of the weights w = K * P for each dependent pair of rows, and
// moments cannot give that. So a query visits nearby rows one by one, in an order that keeps
// dependent rows together.
#pragma once

#include "finish/polynomials.hpp"
#include "runtime/dispatch.hpp"

namespace pysmooth {

// Local fits of one degree, with the weights that they give the points.
struct EquivalentKernels {
  Windows windows;
  Equivalent equivalent;
  int degree;
};

// For one cluster, let s be the sum of w * value over its rows, and h its share of the sum of (w *
// weight)^2. A query's results are the sum over clusters of (s / (1 - h))^2 for each column, and
// then the sum of h^2.
struct ClusterSums {
  // Each row's cluster. A cluster's rows are consecutive.
  const Index* clusters;
  // [row][its weight, then the columns].
  const double* values;
  int columns;
  // Each query's sum of (w * weight)^2.
  const double* norms;
  double* results;
};

// A query's results are the sums over all pairs of rows i and j of
// w[i] * size[i] * w[j] * size[j] * rho(|steps[i] - steps[j]|), for each column.
struct SeriesSums {
  // From lag 2 on, rho(k) = first * rho(k - 1) + second * rho(k - 2).
  struct Recursion {
    double first, second, at_lag_one;
  };

  // Each row's place in time, in ascending order.
  const Index* steps;
  // `sizes` is [row][column], and there is one recursion for each column.
  const double* sizes;
  const Recursion* recursions;
  int columns;
  double* results;
};

// Nearby queries, and in ascending order the rows that may have weight at any of them.
struct Visit {
  const Space& space;
  const double *x, *codes;
  const EquivalentKernels& kernels;
  const Monomials& monomials;
  const Row *queries, *rows;
  Index query_count, row_count;
};

class OrderedRows {
 public:
  // `x` is on the axes of the space, and `codes` is null without categories. All must outlive this
  // object. A Gaussian is cut off no sooner than its weight has fallen by exp(-reach^2 / 2).
  OrderedRows(const Space& space, const double* x, const double* codes, Index count, double reach,
              const Run& run);

  void sum(const EquivalentKernels& kernels, const ClusterSums& sums, const Run& run) const;
  void sum(const EquivalentKernels& kernels, const SeriesSums& sums, const Run& run) const;

 private:
  template <class Body>
  void visit(const EquivalentKernels& kernels, const Run& run, const Body& body) const;

  const Space& space_;
  const double *x_, *codes_;
  const double reach_;
  const Tree tree_;
};

PYSMOOTH_PER_ISA(void add_clusters(const Visit& visit, const ClusterSums& sums);
                 void add_series(const Visit& visit, const SeriesSums& sums);)

}  // namespace pysmooth
