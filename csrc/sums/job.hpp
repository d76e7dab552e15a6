// A request with the tables that all of its tasks share.
#pragma once

#include "fit/design.hpp"
#include "runtime/dispatch.hpp"
#include "sums/monomials.hpp"
#include "sums/proxies.hpp"
#include "sums/request.hpp"
#include "sums/sample.hpp"

namespace pysmooth {

// Chebyshev points per axis in an approximation of the Gaussian.
constexpr int kGaussianOrder = 16;

struct Job {
  Job(const Sample& sample, const Request& request);

  PYSMOOTH_INLINE int degree(int column) const {
    return column ? request.other_degree : request.first_degree;
  }
  // Where a column's moments start among a query's.
  PYSMOOTH_INLINE Index offset(int column) const {
    return column ? first_count + (column - 1) * other_count : 0;
  }
  PYSMOOTH_INLINE void count(Route route, Index queries) const {
    __atomic_fetch_add(&tally.served[route], queries, __ATOMIC_RELAXED);
  }

  const Sample& sample;
  const Request& request;
  const int dim, columns, top_degree;
  const double* const scale;
  const Monomials monomials;
  const Index first_count, other_count, moment_count;
  // Empty unless a polynomial is fitted.
  const Design design;
  // The moments or the coefficients, and how many of them a query has.
  double* const output;
  const Index output_width;
  // Set once a query needs the tree.
  const SortedValues* sorted = nullptr;
  const Proxies* proxies = nullptr;
  mutable Tally tally;
};

// Both answer the queries [begin, end) of `order`; the second needs one column and a compact
// kernel.
PYSMOOTH_PER_ISA(void sum_by_tree(const Job& job, const Tree& order, Index begin, Index end);
                 void sum_by_sliding(const Job& job, const Tree& order, Index begin, Index end);)

}  // namespace pysmooth
